"""Proposes a source's block from a sample of its data, for `ingest add`."""
