"""A progress bar for a sweep. It reads the database, so it can follow any process's run."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.cli.context import stderr
from ingestion_assets.monitoring.status import PartitionStatus

_REFRESH_SECONDS = 0.5
_LOG_EVERY = 20


@contextmanager
def show_progress(read_status: Callable[[], PartitionStatus]) -> Iterator[None]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        TextColumn("ETA"),
        TimeRemainingColumn(),
    )
    stop = threading.Event()
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        task = progress.add_task(str(read_status().scope), total=None, detail="starting")
        thread = threading.Thread(target=_follow, args=(progress, task, read_status, stop), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def _follow(
    progress: Progress, task: TaskID, read_status: Callable[[], PartitionStatus], stop: threading.Event
) -> None:
    shown_sweep_id, refreshes = None, 0
    while not stop.wait(_REFRESH_SECONDS):
        sweep = None
        with suppress(SQLAlchemyError):  # The sweep itself reports a database that is down.
            sweep = read_status().unfinished
        if sweep is None:
            continue
        if sweep.sweep_id != shown_sweep_id:  # What earlier runs saved must not count towards the speed.
            progress.reset(task, completed=sweep.records)
            shown_sweep_id = sweep.sweep_id
        total = max(sweep.expected_records, sweep.records) if sweep.expected_records else None
        detail = f"page {sweep.pages:,}, {sweep.records:,}{f' of {total:,}' if total else ''} records"
        progress.update(task, completed=sweep.records, total=total, detail=detail)
        refreshes += 1
        if not stderr.is_terminal and refreshes % _LOG_EVERY == 0:
            eta = progress.tasks[0].time_remaining
            stderr.print(f"{progress.tasks[0].description}: {detail}{f', ETA {eta:.0f} s' if eta else ''}")
