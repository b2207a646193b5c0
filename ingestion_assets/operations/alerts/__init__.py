"""Tells people when a problem opens and when it ends."""
