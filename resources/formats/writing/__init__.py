"""Writes rows to files. Outside text stays text in each format, and no number is rounded."""
