"""Tells live runs from those that a crash left STARTED, which Dagster's default launcher never notices."""

import time
from collections.abc import Callable
from enum import Enum, auto

import dagster as dg

from ingestion_assets.runs.defs.helpers import UNFINISHED
from resources.runtime.private_api import fail_run, read_last_event_time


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
