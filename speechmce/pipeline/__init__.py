"""Recipes: resumable stages, their results and their reports."""
