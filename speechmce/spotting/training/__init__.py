"""Training spotters: the data, a conventional start, MSPE, and thresholds."""
