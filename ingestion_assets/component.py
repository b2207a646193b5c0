"""The Dagster Component, for a project made by `create-dagster`."""

import os
from pathlib import Path

import dagster as dg
from pydantic import Field

from ingestion_assets.definitions import build_definitions


class SupplierIngestion(dg.Component, dg.Model, dg.Resolvable):
    """Keeps PostgreSQL true to the suppliers and the marking registry that an `ingest.yaml` declares.

    It gives the project that file's assets, checks, jobs, schedules and sensors, and the resource `ingest_database`.
    """

    config: str | None = Field(
        None,
        description="The config file. A relative path is sought beside defs.yaml, then at the project's root. "
        "By default, INGEST_CONFIG or ingest.yaml.",
        examples=["ingest.yaml"],
    )

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        name = Path(self.config or os.environ.get("INGEST_CONFIG") or "ingest.yaml").expanduser()
        beside = context.path / name
        return build_definitions(beside if beside.exists() else context.project_root / name)
