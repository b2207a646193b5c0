"""Marking codes: the importer and the workers, in plain Python, and the Dagster definitions that run them."""
