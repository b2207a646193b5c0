"""Dagster runs in the command's own process, and `ingest prune`, which is only such a run."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from ingestion_assets.cli.console import connect, find_environment, stdout
from ingestion_assets.definitions import build_definitions
from ingestion_assets.operations.defs.retention import JOB_NAME
from ingestion_assets.runs.defs import HOLDER_KEY
from resources.errors import DatabaseError, IngestError
from resources.runtime.dagster_home import prepare_dagster_home
from resources.runtime.private_api import NO_LOG_CAPTURE, StorageUnreachableError, cancel_run, fail_run
from resources.settings.environment import Environment
from resources.threads import run_in_background

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_FROM_THE_DRIVER = re.compile(r"(?:sqlalchemy\.exc|psycopg2?)\.[\w.]+: (?:\(psycopg[\w.]*\) )?(.*)")


class RunFailedError(IngestError):
    """A step failed, with this message."""

    def __init__(self, message: str, holder: str | None) -> None:
        super().__init__(message)
        self.holder = holder
        """The other run, if the step failed only because that one had its partition."""


class RunStoppedError(IngestError):
    def __init__(self, run_id: str, *, by_hand: bool = False) -> None:
        super().__init__(f"Run {run_id} was stopped. What it saved is kept, and the same command resumes the work.")
        self.by_hand = by_hand


@contextmanager
def open_instance(environment: Environment) -> Iterator[dg.DagsterInstance]:
    os.environ.update(environment.as_variables())
    home = str(prepare_dagster_home(environment))
    # Capturing this process's output for the UI would take the terminal away from the progress bar.
    with dg.DagsterInstance.local_temp(home, overrides={"compute_logs": NO_LOG_CAPTURE}) as instance:
        yield instance


def run_job(
    instance: dg.DagsterInstance, name: str, run_config: dict[str, Any], **options: Any
) -> dg.ExecuteInProcessResult:
    job, run_id = build_definitions().resolve_job_def(name), str(uuid.uuid4())
    # Off the main thread, Dagster leaves the signals to us. Our work may be abandoned at any moment.
    future = run_in_background(
        lambda: job.execute_in_process(run_config | _QUIET, instance, raise_on_error=False, run_id=run_id, **options)
    )
    try:
        result = future.result()
    except (KeyboardInterrupt, SystemExit) as interruption:
        # Ctrl-C is like Terminate in the UI. After SIGTERM, a sensor takes the work up again.
        by_hand = isinstance(interruption, KeyboardInterrupt)
        if (run := instance.get_run_by_id(run_id)) and not run.is_finished:
            (cancel_run if by_hand else fail_run)(instance, run, "The command got a signal.")
        raise RunStoppedError(run_id, by_hand=by_hand) from None
    except dg.DagsterExecutionInterruptedError:
        raise RunStoppedError(run_id, by_hand=True) from None
    except StorageUnreachableError:
        raise DatabaseError("PostgreSQL stopped answering. What was saved is kept: run this again to resume.") from None
    if result.success:
        return result
    for event in result.get_step_failure_events():
        error, ours = event.step_failure_data.error, event.step_failure_data.user_failure_data
        if ours and ours.description:
            holder = ours.metadata.get(HOLDER_KEY)
            raise RunFailedError(ours.description, str(holder.value) if holder else None)
        if error and (driver := _FROM_THE_DRIVER.match((error.cause or error).message)):
            raise RunFailedError(f"PostgreSQL failed: {driver[1]}. Nothing is lost: run this again to go on.", None)
        if error and (message := (error.cause or error).message.partition(": ")[2].strip()):
            raise RunFailedError(message, None)
    raise RunStoppedError(run_id)


def prune() -> None:
    environment = find_environment()
    with connect(environment), open_instance(environment) as instance:
        stdout.print(run_job(instance, JOB_NAME, {}).output_for_node(JOB_NAME))
