"""Every use of a part of Dagster that its API reference leaves out. Read this first when upgrading Dagster.

The storage and the launcher beside this file also rest on such parts, as they subclass Dagster's own.
"""

import runpy
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from importlib import import_module
from typing import Any, NamedTuple
from unittest.mock import patch

import dagster as dg
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable, SqlEventLogStorageTable
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage
from dagster_postgres.utils import DagsterPostgresException
from dagster_shared.ipc import open_ipc_subprocess
from sqlalchemy import func, select
from starlette.types import ASGIApp

StorageUnreachableError = DagsterPostgresException
DAEMON_MODULE = "dagster._daemon"
"""`dagster-daemon` for `python -m`, which works whether or not our scripts are on PATH."""
NO_LOG_CAPTURE = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


class CheckRecord(NamedTuple):
    evaluation: dg.AssetCheckEvaluation | None
    """None if a run has planned the check and not evaluated it."""
    run_id: str
    timestamp: float
    is_overtaken: bool
    """Another run has materialized the asset since, so the UI says "Not evaluated" in place of the result."""


def fail_run(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    instance.report_run_failed(run, message)


def cancel_run(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    instance.report_run_canceled(run, message)


def ask_run_to_stop(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    instance.report_run_canceling(run)


def delete_run_logs(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    instance.compute_log_manager.delete_logs(prefix=[run.run_id])


def read_last_event_time(instance: dg.DagsterInstance, run: dg.DagsterRun) -> float | None:
    events = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    return events[0].timestamp if events else None


def list_last_materializing_runs(instance: dg.DagsterInstance, assets: Iterable[dg.AssetKey]) -> set[str]:
    return {event.run_id for event in instance.get_latest_materialization_events(assets).values() if event}


def list_run_assets(context: dg.AssetExecutionContext) -> set[dg.AssetKey]:
    """Those of all the run's steps."""
    return set(context.job_def.asset_layer.selected_asset_keys)


def list_switched_off(instance: dg.DagsterInstance) -> set[str]:
    """The names of the schedules and sensors that are not running."""
    return {state.instigator_name for state in instance.all_instigator_state() if not state.is_running}


def read_last_checks(
    instance: dg.DagsterInstance, keys: Sequence[dg.AssetCheckKey]
) -> dict[dg.AssetCheckKey, CheckRecord]:
    latest = instance.get_latest_materialization_events({key.asset_key for key in keys})
    found = {}
    for key, record in instance.event_log_storage.get_latest_asset_check_execution_by_key(keys).items():
        shown = record.event and record.event.dagster_event and record.event.dagster_event.event_specific_data
        evaluation = shown if isinstance(shown, dg.AssetCheckEvaluation) else None
        timestamp = record.event.timestamp if record.event and not record.run_id else record.create_timestamp
        event = latest.get(key.asset_key)
        is_overtaken = bool(
            event and event.timestamp >= timestamp and not (record.run_id and record.run_id == event.run_id)
        )
        found[key] = CheckRecord(evaluation, record.run_id, timestamp, is_overtaken)
    return found


def add_check_to_run(
    instance: dg.DagsterInstance, run: dg.DagsterRun, evaluation: dg.AssetCheckEvaluation, message: str
) -> None:
    kind = dg.DagsterEventType.ASSET_CHECK_EVALUATION.value
    event = dg.DagsterEvent(kind, run.job_name, event_specific_data=evaluation, message=message)
    instance.report_dagster_event(event, run.run_id)


def delete_runless_events(instance: dg.DagsterInstance, assets: Iterable[dg.AssetKey], before: datetime) -> int:
    """The assets' check results and changes of freshness that belong to no run, but for the latest of each."""

    storage = instance.event_log_storage
    if not isinstance(storage, SqlEventLogStorage):
        return 0
    keys, cutoff = [asset.to_string() for asset in assets], before.astimezone(UTC).replace(tzinfo=None)
    results, events = AssetCheckExecutionsTable, SqlEventLogStorageTable
    latest_results = select(func.max(results.c.id)).group_by(results.c.asset_key, results.c.check_name).correlate(None)
    old_results = (
        results.c.asset_key.in_(keys)
        & (results.c.run_id == "")
        & (results.c.evaluation_event_timestamp < cutoff)
        & results.c.id.not_in(latest_results)
    )
    changes = events.c.asset_key.in_(keys) & (events.c.dagster_event_type == "FRESHNESS_STATE_CHANGE")
    latest_changes = select(func.max(events.c.id)).where(changes).group_by(events.c.asset_key).correlate(None)
    old_changes = changes & (events.c.timestamp < cutoff) & events.c.id.not_in(latest_changes)
    of_old_results = events.c.id.in_(select(results.c.evaluation_event_storage_id).where(old_results))
    with storage.index_connection() as connection:
        deleted = sum(connection.execute(events.delete().where(old)).rowcount for old in (of_old_results, old_changes))
        connection.execute(results.delete().where(old_results))
    return deleted


def run_module(name: str, launcher: str, wrap: Callable[[ASGIApp], ASGIApp]) -> None:
    """`python -m` for a module of Dagster's. Those that it starts go through `launcher`, and the UI through `wrap`.

    Dagster has no option for either.
    """

    def start(command: list[str], **options: Any) -> Any:
        if command[:2] == [sys.executable, "-m"]:
            command = [*command[:2], launcher, *command[2:]]
        return open_ipc_subprocess(command, **options)

    for starter in ("dagster._cli.dev", "dagster._grpc.server"):
        patch(f"{starter}.open_ipc_subprocess", start).start()
    if name == "dagster_webserver":
        cli = import_module("dagster_webserver.cli")
        create_app = cli.create_app_from_workspace_process_context
        patch.object(cli, create_app.__name__, lambda *args, **options: wrap(create_app(*args, **options))).start()
    runpy.run_module(name)
