"""The reference design, as a baseline: one wide table, in which each code is claimed and then marked as checked.

It asks through the product's own client, so only the queue differs. Each step is one statement for the whole batch,
and finds its rows by their primary key.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import psycopg
from sqlalchemy import Engine

from benchmarks.harness import Database
from resources.registry.answers import State
from resources.registry.client import RegistryClient
from resources.registry.settings import Marking

_STATE = """
    status, status_ex, owner_inn, parent, withdraw_reason, mark_withdraw, blocked_by,
    owner_name, product_name, product_group
"""
_CREATE = f"""
    CREATE TABLE wide (
        id bigint GENERATED ALWAYS AS IDENTITY, checked_at timestamptz, valid_from timestamptz NOT NULL DEFAULT now(),
        valid_to timestamptz, lifecycle_num integer NOT NULL, is_current boolean NOT NULL DEFAULT true,
        mark_withdraw boolean, record_status text NOT NULL DEFAULT 'PROCESSED', cis text COLLATE "C" NOT NULL,
        status text, status_ex text, owner_inn text, parent text, withdraw_reason text, blocked_by text,
        owner_name text, product_name text, product_group text
    ) WITH (autovacuum_enabled = false);
    INSERT INTO wide (checked_at, lifecycle_num, cis, {_STATE})
    SELECT now(), lifecycle_num, cis, {_STATE}
    FROM ingest.marking_code JOIN ingest.marking_code_history USING (cis)
    ORDER BY code_id;
    ALTER TABLE wide ADD PRIMARY KEY (id);
    CREATE UNIQUE INDEX ON wide (cis) WHERE is_current;
    CREATE UNIQUE INDEX ON wide (cis, lifecycle_num);
    CREATE INDEX ON wide (id) WHERE record_status = 'NEW';
    CREATE INDEX ON wide (checked_at) WHERE is_current AND record_status = 'PROCESSED';
"""
_CLAIM = """
    UPDATE wide SET record_status = 'PROCESSING'
    WHERE id = ANY(ARRAY(
        SELECT id FROM wide
        WHERE is_current AND record_status = 'PROCESSED' AND checked_at < %s
        ORDER BY checked_at
        LIMIT %s
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING cis, id, status, status_ex, owner_inn, parent, withdraw_reason, coalesce(mark_withdraw, false), blocked_by
"""
_CONFIRM = "UPDATE wide SET record_status = 'PROCESSED', checked_at = now() WHERE id = ANY(%s::bigint[])"
_CHANGE = f"""
    WITH given AS (SELECT * FROM json_populate_recordset(NULL::wide, %s::json)),
    closed AS (
        UPDATE wide SET record_status = 'PROCESSED', is_current = false, valid_to = now()
        WHERE id = ANY(ARRAY(SELECT id FROM given))
        RETURNING id, cis, lifecycle_num
    )
    INSERT INTO wide (checked_at, lifecycle_num, cis, {_STATE})
    SELECT now(), closed.lifecycle_num + 1, closed.cis, {_STATE} FROM closed JOIN given USING (id)
"""


def copy_product(database: Database) -> None:
    """A freshly packed table of the same codes. Its vacuum is left for between passes, and so is not counted."""
    database.execute(_CREATE)


def repeat(database: Database, engine: Engine, marking: Marking) -> None:
    """Checks every code once."""
    ((day_start,),) = database.execute("SELECT now()")

    def work() -> None:
        with database.connect() as connection:
            while rows := connection.execute(_CLAIM, [day_start, marking.settings.batch_size]).fetchall():
                _check(connection, registry, rows)

    with closing(RegistryClient(marking, engine)) as registry, ThreadPoolExecutor(marking.settings.workers) as pool:
        for worker in [pool.submit(work) for _ in range(marking.settings.workers)]:
            worker.result()


def _check(connection: psycopg.Connection, registry: RegistryClient, rows: list[tuple]) -> None:
    answers = registry.look_up({row[0]: None for row in rows})
    unchanged, changed = [], []
    for row in rows:
        state = answers[row[0]]
        assert isinstance(state, State)
        if state.compared == row[2:]:
            unchanged.append(row[1])
        else:
            changed.append({"id": row[1], **msgspec.structs.asdict(state), **msgspec.to_builtins(state.facts.goods)})
    with connection.transaction():
        connection.execute(_CONFIRM, ["{" + ",".join(map(str, unchanged)) + "}"])
        if changed:
            connection.execute(_CHANGE, [msgspec.json.encode(changed).decode()])
