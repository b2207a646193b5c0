"""Runs on dagster-celery's workers. It needs the `celery` extra."""
