"""The process that watches Dagster and PostgreSQL from outside both, and serves what it sees."""
