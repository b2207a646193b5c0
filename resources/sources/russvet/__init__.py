"""Russvet."""
