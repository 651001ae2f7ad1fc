"""Strings of words: training from transcripts, alignment and recognition, over one search."""
