"""Searching recordings for typed keywords and for spoken examples, with no enrolment."""
