"""Hands the cursor store to the sweeps' assets."""

import dagster as dg

from resources.cursors.store import CursorStore
from resources.database.resource import IngestDatabase


class CursorResource(dg.ConfigurableResource[CursorStore]):
    """Gets, saves, deletes and locks the cursors in `ingest.incremental_sync_cursor`."""

    database: IngestDatabase

    def create_resource(self, context: dg.InitResourceContext) -> CursorStore:
        return CursorStore(self.database.engine)
