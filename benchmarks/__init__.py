"""Benchmarks. Each checks the data that it stored, and exits with 1 if that is wrong or a target is missed."""
