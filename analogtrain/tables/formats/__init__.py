"""The kinds of file that a table may come in."""
