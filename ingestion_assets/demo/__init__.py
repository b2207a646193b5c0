"""Simulated suppliers, and a config that sweeps them."""
