"""Benchmarks of the marking codes: `python -m benchmarks.codes [name] [--codes N]`."""
