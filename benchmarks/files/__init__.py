"""Benchmarks of price lists that are files."""
