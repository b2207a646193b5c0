"""A progress bar. It reads the database, so it can follow any process's run."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.cli.context import stderr

_REFRESH_SECONDS = 0.5
_LOG_EVERY = 20


class WorkProgress(NamedTuple):
    work_id: int
    completed: int
    total: int | None
    detail: str


@contextmanager
def show_progress(name: str, read: Callable[[], WorkProgress | None]) -> Iterator[None]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        TextColumn("ETA"),
        TimeRemainingColumn(),
    )
    stop = threading.Event()
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        task = progress.add_task(name, total=None, detail="starting")
        thread = threading.Thread(target=_follow, args=(progress, task, read, stop), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def _follow(progress: Progress, task: TaskID, read: Callable[[], WorkProgress | None], stop: threading.Event) -> None:
    shown_id, refreshes = None, 0
    while not stop.wait(_REFRESH_SECONDS):
        state = None
        with suppress(SQLAlchemyError):  # The run itself reports a database that is down.
            state = read()
        if state is None:
            continue
        if state.work_id != shown_id:  # What earlier runs saved must not count towards the speed.
            progress.reset(task, completed=state.completed)
            shown_id = state.work_id
        progress.update(task, completed=state.completed, total=state.total, detail=state.detail)
        refreshes += 1
        if not stderr.is_terminal and refreshes % _LOG_EVERY == 0:
            eta = progress.tasks[0].time_remaining
            stderr.print(f"{progress.tasks[0].description}: {state.detail}{f', ETA {eta:.0f} s' if eta else ''}")
