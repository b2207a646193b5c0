"""The `ingest` command."""

import sys

from ingestion_assets.name_clash import describe_name_clash

if _clash := describe_name_clash():
    sys.exit(f"Error: {_clash}")
