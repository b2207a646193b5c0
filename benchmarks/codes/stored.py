"""Opens the product's database, and checks and weighs what is stored in it."""

from contextlib import AbstractContextManager

from sqlalchemy import Engine

from benchmarks.codes.goods import DAYS_BETWEEN_CHANGES, STATES, write_codes
from benchmarks.harness import Database, require
from ingestion_assets.marking.imports.importer import Importer
from resources.database.engine import open_database
from resources.registry.settings import CodeRules
from resources.settings.environment import Environment

TABLES = (
    "marking_code",
    "marking_state",
    "marking_fact",
    "marking_goods",
    "marking_import_part",
    "marking_memo",
    "marking_batch",
    "marking_tally",
)

_COUNT_RIGHT = f"""
    SELECT count(*), sum(changes), count(*) FILTER (
        WHERE concat_ws(' ', status, status_ex, owner_inn) = (%(states)s::text[])[(noise %% 3 + changes) %% 4 + 1]
    )
    FROM {{current}},
        LATERAL (SELECT ('x000' || substr(cis, 20, 5))::bit(32)::integer AS noise) AS serial,
        LATERAL (SELECT (%(day)s + noise %% {DAYS_BETWEEN_CHANGES}) / {DAYS_BETWEEN_CHANGES} AS changes) AS life
"""
_CURRENT = {"product": "ingest.marking_codes", "reference": "(SELECT * FROM wide WHERE is_current) AS current"}
_HISTORY = {"product": "ingest.marking_state", "reference": "wide"}


def open_product(database: Database) -> AbstractContextManager[Engine]:
    variables = {"INGEST_DATABASE_URL": database.url}
    return open_database(Environment(database.folder / "ingest.yaml", database.folder, variables))


def import_codes(database: Database, engine: Engine, codes: int) -> None:
    write_codes(database.folder / "codes.txt", range(codes))
    Importer(engine, CodeRules()).import_file(database.folder / "codes.txt")


def pass_a_day(database: Database, due_in: str = "0") -> None:
    """Makes every batch due, as midnight does."""
    statement = "UPDATE ingest.marking_batch SET due_at = now() + %s::interval, available_at = now(), lease_id = NULL"
    database.execute(statement, [due_in])


def require_states(database: Database, side: str, codes: int, day: int, depth: int = 1) -> None:
    """Every code has that day's state as its current one, and each change since day 0 has added one row."""
    values = {"day": day, "states": [" ".join(filter(None, state[:3])) for state in STATES]}
    ((found, changes, right),) = database.execute(_COUNT_RIGHT.format(current=_CURRENT[side]), values)
    require(f"Codes of the {side}, and those in the right state", (found, right), (codes, codes))
    ((rows,),) = database.execute(f"SELECT count(*) FROM {_HISTORY[side]}")
    require(f"History of the {side}", rows, depth * codes + changes)


def read_wal_position(database: Database) -> int:
    return int(database.execute("SELECT pg_current_wal_insert_lsn() - '0/0'")[0][0])


def weigh(database: Database, table: str) -> tuple[int, int]:
    """Bytes in the table, and in its indexes."""
    return database.execute("SELECT pg_table_size(%s), pg_indexes_size(%s)", [table] * 2)[0]


def describe_disk(database: Database, codes: int) -> str:
    sizes = {table: weigh(database, f"ingest.{table}") for table in TABLES}
    parts = ", ".join(f"{table} {heap / codes:.1f} + {indexes / codes:.1f}" for table, (heap, indexes) in sizes.items())
    return f"{sum(map(sum, sizes.values())) / codes:,.0f} B a code (rows + indexes: {parts})"
