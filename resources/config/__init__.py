"""Loads `ingest.yaml`, and explains its mistakes. A source's own settings live in its folder."""
