"""What the assets and sensors of both jobs need of Dagster's runs.

That includes telling live runs from those that a crash left STARTED, which Dagster's default launcher never notices.
"""

import time
from collections.abc import Callable
from enum import Enum, auto
from typing import TypeVar

import dagster as dg
from pydantic import Field
from sqlalchemy import Engine

from ingestion_assets.runs.pauses import require_unpaused
from resources.database.queries import query
from resources.database.resource import IngestDatabase
from resources.errors import IngestError, PartitionBusyError
from resources.runtime.private_api import fail_run, read_last_event_time
from resources.text import unescape_letters
from resources.threads import log_stacks_on_signals

UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]
FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
QUIET_RUN_CONFIG = {"loggers": {"console": {"config": {"log_level": "INFO"}}}}
"""The level is the terminal's. The UI gets every event."""
EXECUTOR = dg.in_process_executor
"""With a process per step, a step outlives its killed run and keeps the partition's lock."""
TIME_LIMIT = {"dagster/max_runtime": "7200"}
"""For runs that no sensor of ours watches. After a crash, nothing else would end them and free their slots."""
HOLDER_KEY = "held_by_run"
"""In the metadata of a step that failed because another run had its partition."""
_PROGRESS_INTERVAL_SECONDS = 5
_REPEAT_INTERVAL_SECONDS = 60
_Result = TypeVar("_Result")


class PauseConfig(dg.Config):
    by: str | None = Field(None, description="Your name, for whoever finds it paused.")
    reason: str | None = Field(None, description="Why it is paused.")

    def name_author(self, run_id: str) -> str:
        """Open-source Dagster does not know who launched a run."""
        return self.by or f"whoever launched run {run_id[:8]}"


def report_plainly(work: Callable[[], _Result]) -> _Result:
    """Our errors reach the UI as their message, with no chain of causes under it."""
    try:
        return work()
    except IngestError as error:
        message = unescape_letters(str(error))
        metadata = {HOLDER_KEY: error.holder} if isinstance(error, PartitionBusyError) else None
    raise dg.Failure(message, metadata, allow_retries=False)


def is_cancelled(run: dg.DagsterRun | None) -> bool:
    return run is not None and run.status in (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)


def is_unattended(run: dg.DagsterRun) -> bool:
    """Whether a schedule or a sensor launched it. A person's re-execution inherits their tags."""
    return run.parent_run_id is None and bool({"dagster/schedule_name", "dagster/sensor_name"} & run.tags.keys())


def describe_view(engine: Engine, view: str) -> dict[str, dg.TableSchema]:
    """A view's columns and comments, as a materialization's metadata."""
    with engine.connect() as connection:
        rows = [row for row in connection.execute(query("database/list_view_columns")) if row.table_name == view]
    return {"dagster/column_schema": dg.TableSchema([dg.TableColumn(*row[1:]) for row in rows])}


def wrap_in_job(op: dg.OpDefinition) -> dg.JobDefinition:
    graph = dg.GraphDefinition(f"{op.name}_graph", node_defs=[op])
    return graph.to_job(op.name, description=op.description, executor_def=EXECUTOR, run_tags=TIME_LIMIT)


def build_job_for(action: Callable[[Engine], str]) -> dg.JobDefinition:
    """A job with no config, named and described as the function is."""

    @dg.op(name=action.__name__, description=action.__doc__)
    def act(context: dg.OpExecutionContext, ingest_database: IngestDatabase) -> None:
        context.log.info(action(ingest_database.engine))

    return wrap_in_job(act)


class ProgressReporter:
    """Logs progress now and then. It also honours a pause, and a termination that could not come as a signal."""

    def __init__(self, context: dg.AssetExecutionContext, engine: Engine, pause_subject: str) -> None:
        log_stacks_on_signals()
        self._context = context
        self._engine = engine
        self._pause_subject = pause_subject
        self._looked_at = self._logged_at = time.monotonic()
        self._logged = ""

    def report(self, describe: Callable[[], str]) -> None:
        if time.monotonic() - self._looked_at < _PROGRESS_INTERVAL_SECONDS:
            return
        self._looked_at = time.monotonic()
        if (progress := describe()) != self._logged or self._looked_at - self._logged_at > _REPEAT_INTERVAL_SECONDS:
            self._context.log.info(progress)
            self._logged, self._logged_at = progress, self._looked_at
        if is_cancelled(self._context.instance.get_run_by_id(self._context.run.run_id)):
            raise dg.DagsterExecutionInterruptedError
        require_unpaused(self._engine, self._pause_subject)


class RunActivity(Enum):
    """What PostgreSQL shows of a run."""

    AT_WORK = auto()
    LEFT_MID_WORK = auto()
    NONE = auto()
    """It is starting, between steps, or dead. Only a long silence tells which."""


def list_live_runs(
    instance: dg.DagsterInstance,
    is_wanted: Callable[[dg.DagsterRun], bool],
    read_sign: Callable[[dg.DagsterRun], RunActivity],
    silence_seconds: float,
) -> list[dg.DagsterRun]:
    """The wanted runs that are queued or running. Dead ones are marked as failed on the way."""
    live = []
    unfinished = (record.dagster_run for record in instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED)))
    for run in filter(is_wanted, unfinished):
        sign = read_sign(run) if run.status == dg.DagsterRunStatus.STARTED else RunActivity.AT_WORK
        if sign is RunActivity.LEFT_MID_WORK or (
            sign is RunActivity.NONE and _is_silent(instance, run, silence_seconds)
        ):
            fail_run(instance, run, "The run's process is gone. What it saved is kept, and a new run goes on.")
        else:
            live.append(run)
    return live


def _is_silent(instance: dg.DagsterInstance, run: dg.DagsterRun, seconds: float) -> bool:
    last_event_time = read_last_event_time(instance, run)
    return last_event_time is None or time.time() - last_event_time > seconds
