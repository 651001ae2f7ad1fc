"""Discriminants: each scores patterns, gives its gradient, and has a conventional start."""
