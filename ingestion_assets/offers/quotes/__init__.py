"""Prices a buyer's list: reads it, finds each line's product, and chooses a supplier."""
