"""What the change feed takes on disk after a first load, and what it takes to read it."""

import psutil

from benchmarks.harness import Report, Scratch, require
from benchmarks.sweeps.catalog import Edition, run_supplier

_READS = {
    "asking when nothing is new": "change_id > (SELECT last_change_id FROM ingest.change_feed) ORDER BY change_id",
    "the first 1000 changes": "change_id > 0 ORDER BY change_id LIMIT 1000",
    "every change": "change_id > 0 ORDER BY change_id",
}


def measure(scratch: Scratch, report: Report, records: int) -> None:
    with run_supplier(scratch.folder) as supplier, scratch.create_database("feed") as database:
        supplier.publish(Edition.write(scratch.folder, records, day=0).folder)
        database.ingest("sweep", "bench")
        require("Changes", database.execute("SELECT count(*) FROM ingest.changes"), [(records,)])
        ((size,),) = database.execute("SELECT pg_total_relation_size('ingest.change_load')")
        report.note("the feed after a first load", f"{size / records:.1f} B a row")
        with database.connect() as connection:
            connection.execute("SET jit = off")
            session = psutil.Process(connection.info.backend_pid)
            for work, condition in _READS.items():
                before = sum(session.cpu_times()[:2])
                connection.execute(f"SELECT * FROM ingest.changes WHERE {condition}")
                report.note(work, f"{sum(session.cpu_times()[:2]) - before:.2f} s of the server's CPU")
