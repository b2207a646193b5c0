"""Watches Dagster and PostgreSQL from outside both."""
