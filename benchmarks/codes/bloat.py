"""Disk over a month of daily passes, with only what autovacuum does by itself."""

import time

from benchmarks.codes.registry import run_registry
from benchmarks.codes.stored import describe_disk, import_codes, open_product, pass_a_day, require_states
from benchmarks.harness import Report, Scratch
from ingestion_assets.marking.workers import run_flow

CODES = 200_000
DAYS = 30
NIGHT_SECONDS = 3

_SHARE_IN_PLACE = "SELECT 100.0 * n_tup_hot_upd / n_tup_upd FROM pg_stat_user_tables WHERE relname = 'marking_batch'"


def run(scratch: Scratch, report: Report, codes: int) -> None:
    with scratch.create_database("bloat") as database, open_product(database) as engine, run_registry() as registry:
        # A day takes seconds here, so autovacuum must wake more often than once a minute.
        database.execute("ALTER SYSTEM SET autovacuum_naptime = 1")
        database.execute("SELECT pg_reload_conf()")
        import_codes(database, engine, codes)
        report.note("Disk after the import", describe_disk(database, codes))
        for day in range(DAYS + 1):
            pass_a_day(database)
            run_flow(engine, registry.configure(day), "repeat" if day else "new")
            engine.dispose()  # A connection reports its dead rows when it closes, as at the end of a run.
            time.sleep(NIGHT_SECONDS)
            if day in (0, 3, 10, 20, DAYS):
                report.note(f"Disk on day {day}", describe_disk(database, codes))
        require_states(database, "product", codes, DAYS)
        report.note("Updates of batches that touch no index", f"{database.execute(_SHARE_IN_PLACE)[0][0]:.0f}%")
