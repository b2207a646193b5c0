"""Runs on other machines, through Celery: the launcher, and the application that `ingest worker` runs."""
