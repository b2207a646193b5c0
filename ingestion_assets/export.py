"""Saves a view as a file, as it is now or as it was. Rows are streamed, so any view takes the same memory."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, date, datetime, time, timedelta
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader
from sqlalchemy import (
    ColumnElement,
    Connection,
    Engine,
    FromClause,
    Select,
    column,
    literal_column,
    null,
    or_,
    select,
    table,
)
from sqlalchemy.exc import DataError, InternalError, NotSupportedError, ProgrammingError

from ingestion_assets.offers.history import OFFER_VIEWS, recall_offers
from resources.config.loader import Config
from resources.database.engine import describe_database_error
from resources.database.queries import query
from resources.database.reader import list_views
from resources.errors import ConfigError
from resources.files.local import replacing
from resources.formats.writers import SheetColumn, Table, write_csv, write_json_lines, write_workbook
from resources.redaction import printable

_HISTORIES = {
    "products": "product_history",
    "prices": "price_history",
    "price_breaks": "price_break_history",
    "stock": "stock_history",
    "marking_codes": "marking_code_history",
}

Types = dict[str, str]
Chunks = Iterator[Sequence[Sequence[Any]]]

_CHUNK_ROWS = 10_000
_ARROW_TYPES = {
    "numeric": pa.decimal128(38, 18),
    "double precision": pa.float64(),
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "bigint": pa.int64(),
    "date": pa.date32(),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
}


def export_view(engine: Engine, view: str, file: Path, where: Sequence[str], moment: datetime | None) -> int:
    """Returns how many rows it wrote."""
    write = _WRITERS.get(file.suffix.lower())
    if write is None:
        raise ConfigError(f"{file} has no format that can be written. End it in .csv, .xlsx, .parquet or .jsonl.")
    with engine.connect() as connection:
        views = list_views(connection, view)
        types = views[view]
        rows = _recall(connection, view, views, moment) if moment else table(view, *map(column, types), schema="ingest")
        statement = select(rows).where(*(literal_column(f"({condition}\n)") for condition in where))
        counts: list[int] = []
        with replacing(file) as draft, _explain_conditions(view, types) if where else nullcontext():
            write(_read_chunks(connection, statement, counts.append), types, draft)
    return sum(counts)


def read_moment(text: str, config: Config | None) -> datetime:
    """A date alone is the end of that day. A moment that has not come is now."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ConfigError(
            f"--as-of `{text}` is not a time. Write it like 2026-03-01, 2026-03-01T09:00 or 2026-03-01T09:00+03:00."
        ) from None
    with suppress(ValueError):
        moment = datetime.combine(date.fromisoformat(text.strip()), time.max)
    zone = moment.tzinfo or (config.timezone if config else UTC)
    now = datetime.now(zone)
    moment = min(moment.replace(tzinfo=zone), now)
    if config and (days := config.operations.settings.retention.history_days) and moment < now - timedelta(days):
        raise ConfigError(
            f"History is kept for {days:g} days (retention.history_days), so rows of {moment:%Y-%m-%d} may be gone. "
            "Choose a later time, or restore a backup."
        )
    return moment


def _recall(connection: Connection, view: str, views: Mapping[str, Collection[str]], moment: datetime) -> FromClause:
    """The view's rows at that moment, under its own name and columns. A column that has no history is null."""
    if view in OFFER_VIEWS:
        recall_offers(connection, moment)
        return table(view, *map(column, views[view]), schema="pg_temp")
    with_spans = [name for name, columns in views.items() if "valid_from" in columns]
    name = _HISTORIES.get(view, view)
    if name not in with_spans:
        raise ConfigError(
            f"`{view}` has no past. --as-of is for {', '.join([*_HISTORIES, *OFFER_VIEWS, *with_spans])}."
        )
    history = table(name, *map(column, views[name]), schema="ingest").c
    values: dict[str, ColumnElement[Any]] = {"changed_at": history.valid_from, **dict(history.items())}
    return (
        select(*(values.get(title, null()).label(title) for title in views[view]))
        .where(history.valid_from <= moment, or_(history.valid_to.is_(None), history.valid_to > moment))
        .subquery(view)
    )


@contextmanager
def _explain_conditions(view: str, types: Types) -> Iterator[None]:
    try:
        yield
    except (DataError, InternalError, NotSupportedError, ProgrammingError) as error:
        raise ConfigError(
            f"--where was refused: {printable(describe_database_error(error))}. Write one SQL condition, with text in "
            f"single quotes, like --where \"source = 'acme'\". The columns of `{view}` are {', '.join(types)}."
        ) from None


def _read_chunks(connection: Connection, statement: Select[Any], count: Callable[[int], None]) -> Chunks:
    # JSON stays as PostgreSQL wrote it: parsing it would round its numbers.
    session: Any = connection.connection.driver_connection
    set_json_loads(lambda raw: raw if isinstance(raw, str) else raw.decode(), session)
    session.adapters.register_loader("int8multirange", TextLoader)
    connection.execute(query("database/begin_export"))
    for rows in connection.execute(statement.execution_options(yield_per=_CHUNK_ROWS)).partitions(_CHUNK_ROWS):
        count(len(rows))
        yield rows


def _write_csv(chunks: Chunks, types: Types, path: Path) -> None:
    write_csv(path, list(types), chain.from_iterable(chunks))


def _write_json_lines(chunks: Chunks, types: Types, path: Path) -> None:
    holding_json = [name for name, sql_type in types.items() if sql_type in ("json", "jsonb")]
    write_json_lines(path, list(types), chain.from_iterable(chunks), holding_json)


def _write_parquet(chunks: Chunks, types: Types, path: Path) -> None:
    schema = pa.schema({name: _ARROW_TYPES.get(sql_type, pa.string()) for name, sql_type in types.items()})
    with pq.ParquetWriter(path, schema) as writer:
        for chunk in chunks:
            frame = pd.DataFrame(chunk, columns=list(types), dtype=object)
            writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False))


def _write_xlsx(chunks: Chunks, types: Types, path: Path) -> None:
    write_workbook(path, Table("Sheet1", [SheetColumn(name) for name in types], chain.from_iterable(chunks)))


_WRITERS = {
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
}
