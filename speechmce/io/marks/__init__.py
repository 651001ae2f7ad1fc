"""Time marks: a reader for each format, and finding the marks of a recording."""
