"""Turns bytes into records, and picks values out of them. It knows no transport."""
