"""Hands the product's database to Dagster's assets, checks, schedules and sensors, ours and the user's."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from pydantic import Field, PrivateAttr
from sqlalchemy import Engine

from resources.database.engine import open_database
from resources.settings.environment import Environment


class IngestDatabase(dg.ConfigurableResource["IngestDatabase"]):
    """The PostgreSQL database that holds the schema `ingest`, started and migrated as needed."""

    # Not the database's URL, which may hold a password and would be shown in the UI.
    config_path: str | None = Field(None, description="The config whose environment says where the database is.")
    _engine: Engine = PrivateAttr()

    @property
    def engine(self) -> Engine:
        """A SQLAlchemy engine on psycopg 3, open for as long as the run or the tick."""
        return self._engine

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["IngestDatabase"]:
        with open_database(Environment.load(self.config_path)) as self._engine:
            yield self
