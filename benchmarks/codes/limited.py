"""The first check, and Repeat, against a registry that allows 50 requests a second and takes 150 ms over each."""

import time
from statistics import median

from sqlalchemy import Engine

from benchmarks.codes.goods import make_code
from benchmarks.codes.registry import run_registry
from benchmarks.codes.stored import import_codes, open_product, pass_a_day, require_states
from benchmarks.harness import RUNS, Database, Report, Scratch, require, summarize
from ingestion_assets.marking.imports.importer import Importer
from ingestion_assets.marking.workers import run_flow
from resources.registry.settings import Marking

CODES = 500_000
ALLOWED_RPS = 50
TRICKLED_SHARE = 1 / 5000
"""For each code in bulk, how many come singly before each pass. Unmerged, they would leave requests 83% full."""


def run(scratch: Scratch, report: Report, codes: int) -> None:
    _measure_first_check(scratch, report, codes * 2)
    _measure_repeat(scratch, report, codes)


def _measure_first_check(scratch: Scratch, report: Report, codes: int) -> None:
    """`rate_rps` is all that the registry allows, as its default would leave no room above the target."""
    rates, refused = [], 0
    with run_registry(rate_rps=ALLOWED_RPS, latency_seconds=0.15) as registry:
        for _ in range(RUNS):
            with scratch.create_database("first") as database, open_product(database) as engine:
                import_codes(database, engine, codes)
                database.execute("CHECKPOINT")
                started_at = time.monotonic()
                run_flow(engine, registry.configure(0, rate_rps=ALLOWED_RPS - 1), "new")
                seconds, requests = time.monotonic() - started_at, registry.take_requests()
                sizes = [request.codes for request in requests if request.is_admitted]
                require("Codes asked about", sum(sizes), codes)
                require_states(database, "product", codes, 0)
                rates.append(len(sizes) / seconds)
                refused += len(requests) - len(sizes)
    report.note("First check", f"{summarize(rates, 'requests/s')}; {refused} refused with 429")
    report.at_least("First check's share of the registry's rate", 100 * median(rates) / ALLOWED_RPS, 90, "%")


def _measure_repeat(scratch: Scratch, report: Report, codes: int) -> None:
    rates, fullness, refused = [], [], 0
    with (
        scratch.create_database("limited") as database,
        open_product(database) as engine,
        run_registry() as quick,
        run_registry(rate_rps=ALLOWED_RPS, latency_seconds=0.15) as registry,
    ):
        import_codes(database, engine, codes)
        run_flow(engine, quick.configure(0), "new")
        trickled = int(codes * TRICKLED_SHARE)
        for day in range(1, RUNS + 1):
            _trickle(database, engine, quick.configure(0), range(codes, codes + trickled))
            codes += trickled
            pass_a_day(database)
            marking, started_at = registry.configure(day), time.monotonic()
            run_flow(engine, marking, "repeat")
            seconds, requests = time.monotonic() - started_at, registry.take_requests()
            sizes = [request.codes for request in requests if request.is_admitted]
            require("Codes asked about", sum(sizes), codes)
            require_states(database, "product", codes, day)
            rates.append(len(sizes) / seconds)
            fullness.append(100 * codes / len(sizes) / marking.settings.batch_size)
            refused += len(requests) - len(sizes)
    rate_rps = marking.settings.rate_rps
    report.note(f"Repeat at rate_rps {rate_rps:g}", f"{summarize(rates, 'requests/s')}; {refused} refused with 429")
    report.at_least("Share of the configured rate", 100 * median(rates) / rate_rps, 90, "%")
    report.at_least("Fullness of requests", median(fullness), 90, "%")


def _trickle(database: Database, engine: Engine, marking: Marking, numbers: range) -> None:
    for number in numbers:
        database.execute("INSERT INTO ingest.marking_inbox (code) VALUES (%s)", [make_code(number)])
        Importer(engine, marking.settings).import_inbox()
        run_flow(engine, marking, "new")
