"""Paths that users' `dagster.yaml` and Compose files name. The code is in `resources.runtime`."""
