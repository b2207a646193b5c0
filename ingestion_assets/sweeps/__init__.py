"""The page loop, in plain Python, and the Dagster definitions that run it."""
