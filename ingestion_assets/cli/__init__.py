"""The `ingest` command."""

from ingestion_assets.name_clash import refuse_name_clash

refuse_name_clash()
