"""Isolated words: a front end, a model and its labels, trained and used as one."""
