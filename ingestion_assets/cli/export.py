"""`ingest export`. Rows are streamed in chunks, so a view of any length takes the same memory."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from psycopg.types.json import set_json_loads
from sqlalchemy import Connection, column, select, table

from ingestion_assets.cli.context import connect, find_environment, stdout
from ingestion_assets.offers.aliases import sync_brand_aliases
from resources.config.loader import load_config
from resources.database.queries import query
from resources.errors import ConfigError
from resources.formats.writing.files import replacing
from resources.formats.writing.text import write_csv, write_json_lines
from resources.formats.writing.workbook import Column, Table, write_workbook
from resources.settings.common import suggest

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


def export_view(view: str, file: Path) -> None:
    write = _WRITERS.get(file.suffix.lower())
    if write is None:
        raise ConfigError(f"{file} has no format that can be written. End it in .csv, .xlsx, .parquet or .jsonl.")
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
        with replacing(file) as draft:
            write(_read_chunks(connection, view, types, counts.append), types, draft)
    stdout.print(f"Wrote {sum(counts):,} rows to {file}.")


def _read_chunks(connection: Connection, view: str, types: Types, count: Callable[[int], None]) -> Chunks:
    # JSON stays as PostgreSQL wrote it: parsing it would round its numbers.
    set_json_loads(lambda raw: raw if isinstance(raw, str) else raw.decode(), connection.connection.driver_connection)
    statement = select(table(view, *map(column, types), schema="ingest")).execution_options(yield_per=_CHUNK_ROWS)
    for rows in connection.execute(statement).partitions(_CHUNK_ROWS):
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
    write_workbook(path, Table("Sheet1", [Column(name) for name in types], chain.from_iterable(chunks)))


_WRITERS = {
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
}
