"""The command line: parse, call the library, print.

Commands import the library when they run, so that `--help` starts at once.
"""
