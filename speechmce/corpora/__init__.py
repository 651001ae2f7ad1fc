"""One module for each corpus. Its docstring is the corpus's card."""
