"""Where outputs may go: the guard against losing a file, and the files of results."""
