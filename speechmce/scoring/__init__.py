"""Counting errors. Nothing here knows a model."""
