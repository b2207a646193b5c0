"""What the change feed adds to a sweep, and what it takes to read it.

A cost is the CPU time of the sweep and of its PostgreSQL sessions, with the feed's triggers on and with them off.
"""

import statistics
import time
from collections import defaultdict

import psutil
from sqlalchemy import Engine

from benchmarks.harness import Database, Report, Scratch, require
from benchmarks.sweeps.catalog import Edition, Supplier, run_supplier
from ingestion_assets.sweeps.loop import RunOptions, run_sweep
from resources.config.loader import load_config
from resources.cursors.store import CursorStore
from resources.database.engine import open_database
from resources.settings.environment import Environment

_DAYS = {"a first load": 0, "a sweep with 1% changed": 1, "a sweep with all changed": 101}
_SWITCH_OFF = "ALTER TABLE ingest.product_row DISABLE TRIGGER note_added_rows, DISABLE TRIGGER note_changed_rows"
_READS = {
    "asking when nothing is new": "change_id > (SELECT last_change_id FROM ingest.change_feed) ORDER BY change_id",
    "the first 1000 changes": "change_id > 0 ORDER BY change_id LIMIT 1000",
    "every change": "change_id > 0 ORDER BY change_id",
}


def measure(scratch: Scratch, report: Report, records: int, runs: int) -> None:
    editions = {work: Edition.write(scratch.folder, records, day) for work, day in _DAYS.items()}
    seconds: dict[tuple[str, bool], list[float]] = defaultdict(list)
    with run_supplier(scratch.folder) as supplier:
        for run, has_feed in [(run, has_feed) for run in range(runs) for has_feed in (False, True)]:
            with scratch.create_database("feed") as database:
                environment = Environment(
                    scratch.folder / "ingest.yaml", scratch.folder, {"INGEST_DATABASE_URL": database.url}
                )
                with open_database(environment) as engine:
                    if not has_feed:
                        database.execute(_SWITCH_OFF)
                    for work, edition in editions.items():
                        seconds[work, has_feed].append(_sweep(environment, engine, supplier, edition))
                        if has_feed and (run, edition.day) == (0, 0):
                            _read(database, report, records)
                changes = database.execute("SELECT count(*) FROM ingest.changes")
                require("Changes", changes, [(has_feed * (2 * records + records // 100),)])
    for work in editions:
        without, with_feed = (statistics.median(seconds[work, has_feed]) for has_feed in (False, True))
        report.note(work, f"{with_feed:.2f} s of CPU, against {without:.2f} s: {with_feed / without - 1:+.1%}")


def _sweep(environment: Environment, engine: Engine, supplier: Supplier, edition: Edition) -> float:
    supplier.publish(edition.folder)
    source = load_config(environment).get_source("bench")
    session, used = [], []

    def note_cpu(_: object) -> None:
        """The session that holds the lock does all the writing, and ends with the sweep."""
        if not session:
            with engine.connect() as connection:
                pid = connection.exec_driver_sql("SELECT pid FROM ingest.partition_locks()").scalar_one()
            session.append(psutil.Process(pid))
        used.append(sum(session[0].cpu_times()[:2]))

    started_at = time.process_time()
    options = RunOptions("bench", on_page=note_cpu)
    run_sweep(source, source.list_partitions("catalog")[0], engine, CursorStore(engine), options)
    return time.process_time() - started_at + float(used[-1])


def _read(database: Database, report: Report, records: int) -> None:
    ((size,),) = database.execute("SELECT pg_total_relation_size('ingest.change_load')")
    report.note("the feed after a first load", f"{size / records:.1f} B a row")
    with database.connect() as connection:
        connection.execute("SET jit = off")
        session = psutil.Process(connection.info.backend_pid)
        for work, condition in _READS.items():
            before = sum(session.cpu_times()[:2])
            connection.execute(f"SELECT * FROM ingest.changes WHERE {condition}")
            report.note(work, f"{sum(session.cpu_times()[:2]) - before:.2f} s of the server's CPU")
