"""Sweeps: speed beside dlt, use of a rate limit, memory and disk. Run `python -m benchmarks.sweeps --help`."""
