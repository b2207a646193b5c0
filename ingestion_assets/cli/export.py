"""`ingest export`. Rows are streamed in chunks, so a view of any length takes the same memory."""

import re
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
from psycopg.types.json import set_json_loads
from sqlalchemy import Connection, column, select, table

from ingestion_assets.cli.context import connect, find_environment, stdout
from ingestion_assets.offers.aliases import sync_brand_aliases
from resources.config.loader import load_config
from resources.database.queries import query
from resources.errors import ConfigError
from resources.settings.common import suggest

Types = dict[str, str]

_CHUNK_ROWS = 10_000
_SHEET_ROWS = 1_048_575
_CELL_CHARACTERS = 32_767
_EXACT_DIGITS = 15
_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_NEEDS_NO_QUOTES = re.compile(r"[\w.-]*")
_ARROW_TYPES = {
    "numeric": pa.decimal128(38, 18),
    "double precision": pa.float64(),
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "bigint": pa.int64(),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
}


def export_view(view: str, file: Path) -> None:
    write = _WRITERS.get(file.suffix.lower())
    if write is None:
        raise ConfigError(f"{file} has no format that can be written. End it in .csv, .xlsx or .parquet.")
    view = view.lower().removeprefix("ingest.")
    environment = find_environment()
    with connect(environment) as engine, engine.connect() as connection:
        if view == "offers" and environment.config_path.exists():
            sync_brand_aliases(engine, load_config(environment))
        columns = connection.execute(query("export/list_columns")).all()
        types = {row.column_name: row.data_type for row in columns if row.table_name == view}
        if not types:
            raise ConfigError(f"There is no view `{view}`. {suggest(view, sorted({row[0] for row in columns}))}")
        counts: list[int] = []
        try:
            # Written aside, so that a failure leaves the old file whole.
            with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
                draft = Path(scratch) / file.name
                write(_read_chunks(connection, view, types, counts.append), types, draft)
                draft.replace(file)
        except OSError as error:
            raise ConfigError(f"{file} cannot be written: {error.strerror}. Check the folder.") from None
    stdout.print(f"Wrote {sum(counts):,} rows to {file}.")


def _read_chunks(
    connection: Connection, view: str, types: Types, count: Callable[[int], None]
) -> Iterator[pd.DataFrame]:
    # JSON stays as PostgreSQL wrote it: parsing it would round its numbers.
    set_json_loads(lambda raw: raw if isinstance(raw, str) else raw.decode(), connection.connection.driver_connection)
    statement = select(table(view, *map(column, types), schema="ingest")).execution_options(yield_per=_CHUNK_ROWS)
    for rows in connection.execute(statement).partitions(_CHUNK_ROWS):
        count(len(rows))
        yield pd.DataFrame(rows, columns=list(types), dtype=object)


def _write_csv(chunks: Iterator[pd.DataFrame], types: Types, path: Path) -> None:
    """The `csv` module can quote only all cells, nulls too, or those with its own separator."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(types) + "\r\n")
        for chunk in chunks:
            file.writelines(",".join(map(_spell_for_csv, row)) + "\r\n" for row in chunk.to_numpy())


def _spell_for_csv(value: Any) -> str:
    if isinstance(value, str):
        text = f"'{value}" if _FORMULA.match(value) else value
        # A spreadsheet may part cells at a semicolon, a tab or a space too, and so find a formula in mid-text.
        return text if _NEEDS_NO_QUOTES.fullmatch(text) else '"' + text.replace('"', '""') + '"'
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    if isinstance(value, list):
        return _spell_for_csv(str(value))
    return "" if value is None else format(value, "f") if isinstance(value, Decimal) else str(value)


def _write_parquet(chunks: Iterator[pd.DataFrame], types: Types, path: Path) -> None:
    schema = pa.schema({name: _ARROW_TYPES.get(sql_type, pa.string()) for name, sql_type in types.items()})
    with pq.ParquetWriter(path, schema) as writer:
        for chunk in chunks:
            writer.write_table(pa.Table.from_pandas(chunk, schema, preserve_index=False))


def _write_xlsx(chunks: Iterator[pd.DataFrame], types: Types, path: Path) -> None:
    options = {"constant_memory": True, "use_zip64": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(path, options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, list(types), workbook.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(types) - 1, 20)
        rows = (row for chunk in chunks for row in chunk.itertuples(index=False))
        for number, row in enumerate(rows, 1):
            if number > _SHEET_ROWS:
                raise ConfigError(f"A sheet holds at most {_SHEET_ROWS:,} rows. Export to .csv or .parquet.")
            for place, value in enumerate(row):
                _write_cell(sheet, number, place, value)


def _write_cell(sheet: Any, row: int, place: int, value: Any) -> None:
    if isinstance(value, Decimal) and len(value.normalize().as_tuple().digits) > _EXACT_DIGITS:
        value = format(value, "f")  # A spreadsheet would round it.
    if isinstance(value, str):  # Never a formula, a link or a number, whatever it looks like.
        sheet.write_string(row, place, value if len(value) <= _CELL_CHARACTERS else f"{value[: _CELL_CHARACTERS - 1]}…")
    elif isinstance(value, datetime):
        sheet.write_datetime(row, place, value.astimezone(UTC).replace(tzinfo=None))
    elif value is not None:
        sheet.write(row, place, value)


_WRITERS = {".csv": _write_csv, ".xlsx": _write_xlsx, ".parquet": _write_parquet}
