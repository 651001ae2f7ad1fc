"""A reader for each format of time marks. Each gives `Entry`s and notes its faults."""
