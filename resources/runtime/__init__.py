"""How Dagster itself is set up: its storage, Celery, and every use of its private API."""
