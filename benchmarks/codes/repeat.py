"""A Repeat pass with 1% changed, beside the reference design, against a registry with no limit and no delay."""

import time
from collections import defaultdict
from functools import partial
from statistics import median

from benchmarks.codes import reference
from benchmarks.codes.registry import run_registry
from benchmarks.codes.stored import (
    describe_disk,
    import_codes,
    open_product,
    pass_a_day,
    read_wal_position,
    require_states,
    weigh,
)
from benchmarks.harness import RUNS, Report, Scratch, require, summarize
from ingestion_assets.marking.workers import run_flow

CODES = 600_000


def run(scratch: Scratch, report: Report, codes: int) -> None:
    speeds, wal = defaultdict(list), defaultdict(list)
    with scratch.create_database("repeat") as database, open_product(database) as engine, run_registry() as registry:
        import_codes(database, engine, codes)
        started_at = time.monotonic()
        run_flow(engine, registry.configure(0), "new")
        report.note("First check, one run", f"{codes / (time.monotonic() - started_at):,.0f} codes/s")
        report.note("Reply", f"{sum(request.reply_bytes for request in registry.take_requests()) / codes:.0f} B a code")
        report.note("Disk after the first check", describe_disk(database, codes))
        reference.copy_product(database)
        database.execute("VACUUM ANALYZE")

        for day in range(1, RUNS + 1):
            marking = registry.configure(day)
            pass_a_day(database)
            database.execute("VACUUM ANALYZE wide")  # The product's tables get only what autovacuum gives them.
            for side, repeat in (
                ("product", partial(run_flow, engine, marking, "repeat")),
                ("reference", partial(reference.repeat, database, engine, marking)),
            ):
                database.execute("CHECKPOINT")  # As on any real day, the first write to a page logs all of it.
                wal_before, started_at = read_wal_position(database), time.monotonic()
                repeat()
                speeds[side].append(codes / (time.monotonic() - started_at))
                wal[side].append((read_wal_position(database) - wal_before) / codes)
                require("Codes asked about", sum(request.codes for request in registry.take_requests()), codes)
                require_states(database, side, codes, day)

        report.note(f"Disk after {RUNS} passes", describe_disk(database, codes))
        report.note("Disk of the reference", f"{sum(weigh(database, 'wide')) / codes:,.0f} B a code")
        report.note("wal_compression", database.execute("SHOW wal_compression")[0][0])
    for side in speeds:
        report.note(f"Repeat, {side}", f"{summarize(speeds[side], 'codes/s')}; WAL {summarize(wal[side], 'B a code')}")
    report.note("Repeat beside the reference", f"{median(speeds['product']) / median(speeds['reference']):.2f}x")
    report.at_most("Repeat's WAL beside the reference", 100 * median(wal["product"]) / median(wal["reference"]), 5, "%")
