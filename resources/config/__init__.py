"""The environment and `ingest.yaml`."""
