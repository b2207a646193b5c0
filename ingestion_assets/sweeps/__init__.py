"""The page loop, and when a sweep is complete. Only `defs` imports Dagster."""
