"""What the assets and sensors of both jobs need of Dagster's runs."""

import time
from collections.abc import Callable
from typing import TypeVar

import dagster as dg
from sqlalchemy import Engine

from resources.database.queries import query
from resources.errors import IngestError

UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]
_PROGRESS_INTERVAL_SECONDS = 5
_Result = TypeVar("_Result")


def report_plainly(work: Callable[[], _Result]) -> _Result:
    """Our errors reach the UI as their message, with no chain of causes under it."""
    try:
        return work()
    except IngestError as error:
        message = str(error)
    raise dg.Failure(message, allow_retries=False)


def is_cancelled(run: dg.DagsterRun | None) -> bool:
    return run is not None and run.status in (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)


def is_silent(instance: dg.DagsterInstance, run: dg.DagsterRun, seconds: float) -> bool:
    events = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    return not events or time.time() - events[0].timestamp > seconds


def describe_view(engine: Engine, view: str) -> dict[str, dg.TableSchema]:
    """A view's columns and comments, as a materialization's metadata."""
    with engine.connect() as connection:
        rows = [row for row in connection.execute(query("export/list_columns")) if row.table_name == view]
    return {"dagster/column_schema": dg.TableSchema([dg.TableColumn(*row[1:]) for row in rows])}


class ProgressReporter:
    """Logs progress now and then, and honours a termination that could not reach this process as a signal."""

    def __init__(self, context: dg.AssetExecutionContext) -> None:
        self._context = context
        self._reported_at = time.monotonic()

    def report(self, progress: str) -> None:
        if time.monotonic() - self._reported_at < _PROGRESS_INTERVAL_SECONDS:
            return
        self._reported_at = time.monotonic()
        self._context.log.info(progress)
        if is_cancelled(self._context.instance.get_run_by_id(self._context.run.run_id)):
            raise dg.DagsterExecutionInterruptedError
