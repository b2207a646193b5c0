"""`ingest sweep`: a Dagster run in this process, or a wait for the run that already holds the sweep."""

import os
import signal
import sys
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime

import dagster as dg
from dagster_postgres.utils import DagsterPostgresException
from sqlalchemy import Engine

from ingestion_assets.cli.context import connect, load_config_to_fetch, stderr, stdout
from ingestion_assets.cli.dagster_home import prepare_dagster_home
from ingestion_assets.cli.progress import show_progress
from ingestion_assets.definitions import build_definitions
from ingestion_assets.monitoring.status import AWAITING_CATALOG, PartitionStatus, SweepSummary, read_statuses, watch
from ingestion_assets.offers.aliases import sync_brand_aliases
from ingestion_assets.sweeps.names import Names
from ingestion_assets.sweeps.runs import (
    build_run_config,
    build_tags,
    find_busy_scopes,
    note_cancelled,
    read_schedule_switches,
)
from resources.background import run_in_background
from resources.config.settings import Kind
from resources.config.source import Config, Scope
from resources.errors import ConfigError, DatabaseError, IngestError, SweepError

_POLL_SECONDS = 0.5
# Capturing this process's output for the UI would take the terminal away from the progress bar.
_NO_LOG_CAPTURE = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


def sweep_in_foreground(name: str, kind: Kind, credential: str | None, *, full: bool) -> bool:
    """Returns whether every sweep completed. One credential's failure does not stop the others."""
    config = load_config_to_fetch()
    scopes = config.get_source(name).list_scopes(kind, credential)
    os.environ.update(config.environment.as_variables())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    failures = 0
    with connect(config.environment) as engine:
        home = prepare_dagster_home(config.environment)
        with dg.DagsterInstance.local_temp(str(home), overrides={"compute_logs": _NO_LOG_CAPTURE}) as instance:
            watch(engine, read_schedule_switches(instance, config))
            sync_brand_aliases(engine, config)
            for scope in scopes:
                try:
                    _Sweeper(config, scope, engine, instance, full=full).sweep()
                except (ConfigError, SweepError) as error:
                    stderr.print(f"Error: {error}", style="red")
                    failures += 1
    return not failures


class _Sweeper:
    def __init__(
        self, config: Config, scope: Scope, engine: Engine, instance: dg.DagsterInstance, *, full: bool
    ) -> None:
        self._config = config
        self._scope = scope
        self._engine = engine
        self._instance = instance
        self._full = full

    def sweep(self) -> None:
        if self._read_status().awaits_catalog:
            stderr.print(f"{self._scope}: {AWAITING_CATALOG} Sweeping the catalog now.")
            _Sweeper(
                self._config, replace(self._scope, kind="catalog"), self._engine, self._instance, full=False
            ).sweep()
        earlier = self._read_status().completed
        with show_progress(self._read_status):
            while True:
                status = self._read_status()
                done = status.completed
                if done and done != earlier and (done.is_full or not self._full):
                    break
                if status.holder:
                    self._follow(status.holder)
                elif status.is_waiting and status.latest:
                    self._wait(status.latest)
                else:
                    self._materialize()
        _report(status, done)

    def _read_status(self) -> PartitionStatus:
        return read_statuses(self._engine, self._config)[self._scope]

    def _follow(self, holder: str) -> None:
        stderr.print(f"{self._scope} is held by run {holder}. Following it.")
        while self._read_status().holder == holder:
            time.sleep(_POLL_SECONDS)

    def _wait(self, sweep: SweepSummary) -> None:
        until = sweep.not_before or datetime.now(UTC)
        stderr.print(f"{self._scope} waits until {until.astimezone():%Y-%m-%d %H:%M:%S %Z}. {sweep.message}")
        try:
            while self._read_status().is_waiting:
                time.sleep(_POLL_SECONDS)
        except KeyboardInterrupt:
            note_cancelled(self._engine, self._read_status())
            raise

    def _materialize(self) -> None:
        find_busy_scopes(self._instance, read_statuses(self._engine, self._config))  # Fails a killed predecessor.
        job = build_definitions(self._config.environment.config_path).resolve_job_def(Names.of(self._scope).job)
        run_id = str(uuid.uuid4())
        # Off the main thread, Dagster leaves the signals to us. A sweep may be abandoned at any moment.
        future = run_in_background(
            lambda: job.execute_in_process(
                build_run_config(self._config, self._scope, full=self._full, log_level="CRITICAL"),
                self._instance,
                partition_key=self._scope.credential,
                raise_on_error=False,
                run_id=run_id,
                tags=build_tags(self._scope),
            )
        )
        stopped = IngestError(f"Run {run_id} was stopped. Saved pages are kept: the same command resumes the sweep.")
        try:
            result = future.result()
        except (KeyboardInterrupt, SystemExit) as interruption:
            self._end_run(run_id, by_hand=isinstance(interruption, KeyboardInterrupt))
            raise stopped from None
        except dg.DagsterExecutionInterruptedError:
            raise stopped from None
        except DagsterPostgresException:
            raise DatabaseError(
                "PostgreSQL stopped answering. Saved pages are kept: run this again to resume."
            ) from None
        if result.success:
            return
        errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
        messages = [error.message.partition(": ")[2].strip() for error in errors if error]
        if not any(messages):
            raise stopped
        if "is held by run" not in messages[0]:  # Another run got there first, and is followed.
            raise SweepError(messages[0])

    def _end_run(self, run_id: str, *, by_hand: bool) -> None:
        """Ctrl-C is like Terminate in the UI: the sweep stays stopped. After SIGTERM, the sensor resumes it."""
        run = self._instance.get_run_by_id(run_id)
        if run and not run.is_finished:
            report = self._instance.report_run_canceled if by_hand else self._instance.report_run_failed
            report(run, "`ingest sweep` was stopped by a signal.")
        if by_hand:
            note_cancelled(self._engine, self._read_status())


def _report(status: PartitionStatus, sweep: SweepSummary) -> None:
    resumed = f", resumed from page {sweep.resumed_from:,}" if sweep.resumed_from else ""
    stdout.print(
        f"{status.scope} is complete ({'full' if sweep.is_full else 'changes only'}{resumed}): "
        f"{sweep.pages:,} pages, {sweep.records:,} records; {sweep.added:,} added, {sweep.changed:,} changed, "
        f"{sweep.retired:,} retired, {sweep.quarantined:,} quarantined, {sweep.duplicates:,} duplicates."
    )
    notes = (
        sweep.restart_reason and f"It restarted from page 1: {sweep.restart_reason}",
        sweep.total_change,
        sweep.quarantined and "The quarantine check failed. See the view ingest.quarantine.",
        status.held and f"{status.held:,} rows are missing, so a check failed. They are held until `ingest approve`.",
    )
    for note in filter(None, notes):
        stdout.print(note, style="yellow")
