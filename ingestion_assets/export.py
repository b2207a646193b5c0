"""Saves a view as a file, as it is now or as it was. Rows are streamed, so any view takes the same memory."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Engine,
    FromClause,
    Select,
    Text,
    case,
    cast,
    column,
    func,
    literal_column,
    null,
    or_,
    select,
    table,
)
from sqlalchemy.exc import DataError, InternalError, NotSupportedError, ProgrammingError

from ingestion_assets.offers.history import COMPARED_VIEWS, OFFER_VIEWS, recall_offers
from resources.config.loader import Config
from resources.database.copying import copy_json_lines, copy_out
from resources.database.engine import describe_database_error
from resources.database.queries import query
from resources.database.reader import list_views
from resources.errors import ConfigError
from resources.files.local import replacing
from resources.formats.writers import FORMULA, SheetColumn, Table, write_workbook
from resources.redaction import printable

_HISTORIES = {
    "products": "product_history",
    "prices": "price_history",
    "price_breaks": "price_break_history",
    "stock": "stock_history",
    "marking_codes": "marking_code_history",
}

Types = dict[str, str]
_CHUNK_ROWS = 10_000
_CSV_CELLS = {
    "boolean": "initcap(CAST({} AS text))",
    "timestamp with time zone": "replace(CAST({} AS text), ' ', 'T') || ':00'",
}


def export_view(engine: Engine, view: str, file: Path, where: Sequence[str], moment: datetime | None) -> int:
    """Returns how many rows it wrote."""
    write = _WRITERS.get(file.suffix.lower())
    if write is None:
        raise ConfigError(f"{file} has no format that can be written. End it in .csv, .xlsx, .parquet or .jsonl.")
    with engine.connect() as connection:
        views = list_views(connection, view)
        types = views[view]
        rows: FromClause = table(view, *map(column, types), schema="ingest")
        if moment and view in OFFER_VIEWS:
            recall_offers(connection, moment, compares_all=view in COMPARED_VIEWS and not where)
            rows = table(view, *map(column, types), schema="pg_temp")
        elif moment:
            rows = _recall(view, views, moment)
        statement = select(rows).where(*(literal_column(f"({condition}\n)") for condition in where))
        with replacing(file) as draft, _explain_conditions(view, types) if where else nullcontext():
            connection.execute(query("database/begin_export"))
            # COPY would run whatever follows a semicolon. A cursor takes only one statement.
            connection.execute(statement.limit(0).execution_options(stream_results=True)).close()
            return write(connection, statement, types, draft)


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


def _recall(view: str, views: Mapping[str, Collection[str]], moment: datetime) -> FromClause:
    """The view's rows at that moment, under its own name and columns. A column that has no history is null."""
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


def _write_csv(connection: Connection, statement: Select[Any], types: Types, path: Path) -> int:
    """Text is always quoted: a spreadsheet may part cells at a semicolon or a space too, and so find a formula."""
    cells = [_format_csv_cell(name, sql_type).label(name) for name, sql_type in types.items()]
    quoted = ", ".join(f'"{name}"' for name, sql_type in types.items() if sql_type in ("text", "jsonb"))
    options = f"FORMAT csv, HEADER, FORCE_QUOTE ({quoted})" if quoted else "FORMAT csv, HEADER"
    lines = 0
    with path.open("wb") as file:
        for block in copy_out(connection, select(*cells).select_from(statement.subquery()), options):
            file.writelines(block)
            lines += len(block)
    return lines - 1


def _format_csv_cell(name: str, sql_type: str) -> ColumnElement[Any]:
    cell = column(name, Text)
    if sql_type == "text":
        # The pattern is dear, and most cells start with a digit or a letter.
        is_plain = or_(
            *(func.ascii(cell).between(ord(first), ord(last)) for first, last in zip("A0А", "z9я", strict=True))
        )
        return case((is_plain, cell), (cell.regexp_match(FORMULA.pattern), "'" + cell), else_=cell)
    return literal_column(_CSV_CELLS.get(sql_type, "{}").format(f'"{name}"'))


def _write_json_lines(connection: Connection, statement: Select[Any], types: Types, path: Path) -> int:
    count = 0
    with path.open("wb") as file:
        for block in copy_json_lines(connection, select(func.row_to_json(statement.subquery().table_valued()))):
            file.write(block)
            count += block.count(b"\n")
    return count


def _write_parquet(connection: Connection, statement: Select[Any], types: Types, path: Path) -> int:
    import pyarrow as pa  # The other formats start sooner without it.
    from pyarrow import csv, parquet

    arrow_types = {
        "numeric": pa.decimal128(38, 18),
        "double precision": pa.float64(),
        "boolean": pa.bool_(),
        "integer": pa.int64(),
        "bigint": pa.int64(),
        "date": pa.date32(),
        "timestamp with time zone": pa.timestamp("us", "UTC"),
    }
    schema = pa.schema({name: arrow_types.get(sql_type, pa.string()) for name, sql_type in types.items()})
    nulls = {"null_values": [""], "strings_can_be_null": True, "quoted_strings_can_be_null": False}
    conversion = csv.ConvertOptions(column_types=schema, true_values=["t"], false_values=["f"], **nulls)
    count = 0
    with parquet.ParquetWriter(path, schema) as writer:
        for block in copy_out(connection, statement, "FORMAT csv", _CHUNK_ROWS):
            text = b"".join(block)
            reading = csv.ReadOptions(column_names=list(types), block_size=len(text) + 1)
            writer.write_table(csv.read_csv(pa.BufferReader(text), reading, convert_options=conversion))
            count += len(block)
    return count


def _write_xlsx(connection: Connection, statement: Select[Any], types: Types, path: Path) -> int:
    # JSON stays as PostgreSQL wrote it: parsing it would round its numbers.
    as_text = ("jsonb", "int8multirange")
    cells = [cast(column(name), Text) if sql_type in as_text else column(name) for name, sql_type in types.items()]
    rows = connection.execute(select(*cells).select_from(statement.subquery()).execution_options(yield_per=_CHUNK_ROWS))
    counter = itertools.count()
    counted = (row for row, _ in zip(rows, counter, strict=False))
    write_workbook(path, Table("Sheet1", [SheetColumn(name) for name in types], counted))
    return next(counter)


_WRITERS = {
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
}
