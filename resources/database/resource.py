"""Hands the product's database to Dagster's assets, checks, schedules and sensors, ours and the user's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import dagster as dg
from pydantic import Field, PrivateAttr
from sqlalchemy import Engine, Text, cast, column, select, table, text

from resources.database.engine import open_database
from resources.database.reader import list_views
from resources.formats.json import DECODER
from resources.settings.environment import Environment

if TYPE_CHECKING:
    import pandas as pd

# Left to itself, pandas turns a column of integers into floats if one is null.
_DTYPES = {
    "smallint": "Int64",
    "integer": "Int64",
    "bigint": "Int64",
    "double precision": "Float64",
    "boolean": "boolean",
    "text": "string",
    "timestamp with time zone": "datetime64[us, UTC]",
}


class IngestDatabase(dg.ConfigurableResource["IngestDatabase"]):
    """The PostgreSQL database that holds the schema `ingest`, started and migrated as needed."""

    # Not the database's URL, which may hold a password and would be shown in the UI.
    config_path: str | None = Field(None, description="The config whose environment says where the database is.")
    _engine: Engine = PrivateAttr()

    @property
    def engine(self) -> Engine:
        """A SQLAlchemy engine on psycopg 3, open for as long as the run or the tick."""
        return self._engine

    def read_frame(self, view: str, where: str | None = None, **parameters: Any) -> "pd.DataFrame":
        """A view's rows, as in `read_frame("prices", "source = :source", source="acme")`.

        Money and quantities are exact `Decimal`s, in `attributes` too. What is unknown is null.
        """
        import pandas as pd  # It would add half a second to every run.

        view = view.lower().removeprefix("ingest.")
        with self._engine.connect() as connection:
            types = list_views(connection, view)[view]
            as_json = [name for name, sql_type in types.items() if sql_type in ("json", "jsonb")]
            columns = (cast(column(name), Text) if name in as_json else column(name) for name in types)
            statement = select(*columns).select_from(table(view, schema="ingest")).where(text(where or "true"))
            frame = pd.DataFrame(connection.execute(statement, parameters).all(), columns=list(types), dtype=object)
        for name in as_json:
            frame[name] = frame[name].map(DECODER.decode, na_action="ignore")
        return frame.astype({name: _DTYPES[sql_type] for name, sql_type in types.items() if sql_type in _DTYPES})

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["IngestDatabase"]:
        with open_database(Environment.load(self.config_path)) as self._engine:
            yield self
