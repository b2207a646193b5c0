"""The queue's queries at three sizes of history, after daily passes with a transaction open through them all."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from sqlalchemy import Engine

from benchmarks.codes import history
from benchmarks.codes.plans import record_plans
from benchmarks.codes.registry import run_registry
from benchmarks.codes.stored import describe_disk, open_product, pass_a_day, read_wal_position, require_states
from benchmarks.harness import RUNS, Database, Report, Scratch, require
from ingestion_assets.marking.answers import save_answers
from ingestion_assets.marking.queue import Queue, compact_tally, read_backlog
from ingestion_assets.marking.workers import run_flow
from resources.registry.client import RegistryClient
from resources.registry.settings import MarkingSettings

CODES = 10_000_000
FEWEST_CODES = 200_000
"""The smallest size is a hundredth of this, and must have two batches to claim."""
PASSES = 3
CALLS = 50

_SETTINGS = MarkingSettings.model_validate({"auth": {"type": "token", "token": "unused"}})


@dataclass(frozen=True)
class Size:
    codes: int
    database: Database
    engine: Engine

    def __str__(self) -> str:
        return f"{self.codes * history.DEPTH:,} rows"


def run(scratch: Scratch, report: Report, codes: int) -> None:
    if codes < FEWEST_CODES:
        sys.exit(f"`scale` needs --codes of at least {FEWEST_CODES:,}.")
    with ExitStack() as stack:
        sizes = []
        for count in (codes // 100, codes // 10, codes):
            database = stack.enter_context(scratch.create_database(f"scale_{count}"))
            sizes.append(size := Size(count, database, stack.enter_context(open_product(database))))
            history.fill(database, count)
            report.note(f"Disk at {size}", describe_disk(database, count))
        for size in sizes:
            stack.enter_context(hold_a_snapshot(size.database))
            for day in range(1, PASSES):  # The first makes the memos.
                check_all(size, day)
            time_cold_pass(size, PASSES, report)
            require_states(size.database, "product", size.codes, PASSES, history.DEPTH)
            report.note(f"Disk at {size}, after the passes", describe_disk(size.database, size.codes))
        compare_queries(sizes, report)
        show_plans(sizes[-1], PASSES + 1, report)


@contextmanager
def hold_a_snapshot(database: Database) -> Iterator[None]:
    """As a backup or a forgotten report does. Vacuum can remove nothing meanwhile."""
    with database.connect() as connection:
        connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM ingest.marking_batch LIMIT 1")
        yield


def check_all(size: Size, day: int) -> float:
    """Returns codes a second. The registry is new each time, so that its cache helps no size more than another."""
    pass_a_day(size.database)
    with run_registry() as registry:
        started_at = time.monotonic()
        require("Codes checked", run_flow(size.engine, registry.configure(day), "repeat")["checked"], size.codes)
        return size.codes / (time.monotonic() - started_at)


def compare_queries(sizes: list[Size], report: Report) -> None:
    samples: dict[str, dict[Size, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(RUNS):
        for size in sizes:
            for work, milliseconds in _time_queries(size):
                samples[work][size].append(milliseconds)
    for work, by_size in samples.items():
        medians = [median(by_size[size]) for size in sizes]
        report.note(work, ", ".join(f"{ms:.2f} ms at {size}" for ms, size in zip(medians, sizes, strict=True)))
        report.at_most(f"{work}, largest beside smallest", medians[-1] / medians[0], 2, "x")


def _time_queries(size: Size) -> Iterator[tuple[str, float]]:
    queue = Queue(size.engine, _SETTINGS)
    pass_a_day(size.database, due_in="1 day")
    compact_tally(size.engine)
    yield "New's sensor", _time(lambda: require("New codes", queue.has_due("new"), False))
    yield "Repeat's sensor, idle", _time(lambda: require("Due codes", queue.has_due("repeat"), False))
    pass_a_day(size.database)
    compact_tally(size.engine)
    yield "Repeat's sensor, all due", _time(lambda: require("Due codes", queue.has_due("repeat"), True))
    yield "Status", _time(lambda: require("Due codes", read_backlog(size.engine).due, size.codes))
    calls = min(CALLS, size.codes // _SETTINGS.batch_size // 2)
    yield "A run's first claim", _time(lambda: _claim(Queue(size.engine, _SETTINGS)), calls)
    yield "A later claim", _time(lambda: _claim(queue), calls)


def _claim(queue: Queue) -> None:
    lease = queue.claim("repeat")
    require("Codes claimed", lease and len(lease.codes), _SETTINGS.batch_size)


def _time(call: Callable[[], object], calls: int = CALLS) -> float:
    """The mean in milliseconds, so that a slow call is not hidden."""
    started_at = time.perf_counter()
    for _ in range(calls):
        call()
    return 1000 * (time.perf_counter() - started_at) / calls


def show_plans(size: Size, day: int, report: Report) -> None:
    """Of the sensor, the status, and one batch's check."""
    pass_a_day(size.database)
    compact_tally(size.engine)
    with run_registry() as registry, record_plans(size.engine) as plans:
        marking = registry.configure(day)
        queue = Queue(size.engine, marking.settings)
        queue.has_due("repeat")
        read_backlog(size.engine)
        lease = queue.claim("repeat")
        assert lease
        with closing(RegistryClient(marking, size.engine)) as client:
            answers = client.look_up({cis: code.digest for cis, code in lease.codes.items()})
        save_answers(size.engine, marking, lease, answers, hold=False)
    for plan in plans:
        report.note(f"Plan of {plan.name} at {size}", f"{plan.pages} pages\n{plan.text}")


def time_cold_pass(size: Size, day: int, report: Report) -> None:
    size.database.execute("CHECKPOINT")
    _evict(size.database)
    wal_before = read_wal_position(size.database)
    speed = check_all(size, day)
    wal = (read_wal_position(size.database) - wal_before) / size.codes
    report.note(f"Repeat from disk at {size}, one run", f"{speed:,.0f} codes/s; WAL {wal:.0f} B a code")


def _evict(database: Database) -> None:
    """Drops its files from Linux's page cache, as if they were much larger than memory."""
    ((oid,),) = database.execute("SELECT oid FROM pg_database WHERE datname = current_database()")
    if hasattr(os, "posix_fadvise"):
        for path in Path(database.folder, "postgres/data/base", str(oid)).iterdir():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
