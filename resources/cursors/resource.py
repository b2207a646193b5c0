"""Hands the cursor store to Dagster's assets, checks, schedules and sensors."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from pydantic import Field

from resources.cursors.store import CursorStore
from resources.database.engine import open_database
from resources.settings.environment import Environment


class CursorResource(dg.ConfigurableResource[CursorStore]):
    """Gets, saves, deletes and locks the cursors in `ingest.incremental_sync_cursor`."""

    # Not the database's URL, which may hold a password and would be shown in the UI.
    config_path: str = Field(description="The config whose environment says where the database is.")

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[CursorStore]:
        with open_database(Environment.load(self.config_path)) as engine:
            yield CursorStore(engine)
