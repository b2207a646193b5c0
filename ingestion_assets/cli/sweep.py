"""`ingest sweep`: a Dagster run in this process, or a wait for the run that already holds the sweep."""

import time
from dataclasses import replace
from datetime import UTC, datetime

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.cli.context import connect, load_config_to_fetch, stderr, stdout
from ingestion_assets.cli.foreground import RunFailedError, RunStoppedError, open_instance, run_job
from ingestion_assets.cli.progress import Headway, show_progress
from ingestion_assets.runs.pauses import require_unpaused
from ingestion_assets.runs.words import spell_count
from ingestion_assets.sweeps.defs.names import Names
from ingestion_assets.sweeps.defs.runs import (
    build_run_config,
    build_tags,
    find_busy_partitions,
    note_cancelled,
    watch_schedules,
)
from ingestion_assets.sweeps.status import AWAITING_CATALOG, PartitionStatus, read_statuses
from ingestion_assets.sweeps.summary import SweepSummary
from resources.config.loaded import Config
from resources.redaction import printable
from resources.settings.common import Kind
from resources.settings.source import Partition

_POLL_SECONDS = 0.5


def sweep_in_foreground(name: str, kind: Kind, credential: str | None, *, full: bool) -> bool:
    """Returns whether every sweep completed. One credential's failure does not stop the others."""
    config = load_config_to_fetch()
    partitions = config.get_source(name).list_partitions(kind, credential)
    failures = 0
    with connect(config.environment) as engine, open_instance(config.environment) as instance:
        watch_schedules(instance, engine, config)
        for partition in partitions:
            try:
                _Sweeper(config, partition, engine, instance, full=full).sweep()
            except RunFailedError as error:
                stderr.print(f"Error: {error}", style="red")
                failures += 1
    return not failures


class _Sweeper:
    def __init__(
        self, config: Config, partition: Partition, engine: Engine, instance: dg.DagsterInstance, *, full: bool
    ) -> None:
        self._config = config
        self._partition = partition
        self._engine = engine
        self._instance = instance
        self._full = full

    def sweep(self) -> None:
        if self._read_status().awaits_catalog:
            stderr.print(f"{self._partition}: {AWAITING_CATALOG} Sweeping the catalog now.")
            _Sweeper(
                self._config, replace(self._partition, kind="catalog"), self._engine, self._instance, full=False
            ).sweep()
        earlier = self._read_status().completed
        with show_progress(str(self._partition), self._read_progress):
            while True:
                status = self._read_status()
                done = status.completed
                if done and done != earlier and (done.is_full or not self._full):
                    break
                require_unpaused(self._engine, self._partition.source)
                if status.holder:
                    self._follow(status.holder)
                elif status.is_waiting and status.latest:
                    self._wait(status.latest)
                else:
                    self._materialize()
        _report(status, done)

    def _read_status(self) -> PartitionStatus:
        return read_statuses(self._engine, self._config)[self._partition]

    def _follow(self, holder: str) -> None:
        stderr.print(f"{self._partition} is held by run {holder}. Following it.")
        while self._read_status().holder == holder:
            time.sleep(_POLL_SECONDS)

    def _wait(self, sweep: SweepSummary) -> None:
        until = sweep.not_before or datetime.now(UTC)
        stderr.print(f"{self._partition} waits until {until.astimezone():%Y-%m-%d %H:%M:%S %Z}. {sweep.message}")
        try:
            while (status := self._read_status()).is_waiting and not status.is_paused:
                time.sleep(_POLL_SECONDS)
        except KeyboardInterrupt:
            note_cancelled(self._engine, self._read_status())
            raise

    def _materialize(self) -> None:
        find_busy_partitions(self._instance, read_statuses(self._engine, self._config))  # Fails a killed predecessor.
        run_config = build_run_config(self._config, self._partition, full=self._full)
        options = {"partition_key": self._partition.credential, "tags": build_tags(self._partition)}
        try:
            run_job(self._instance, Names.of(self._partition).job, run_config, **options)
        except RunStoppedError as stop:
            if stop.by_hand:
                note_cancelled(self._engine, self._read_status())
            raise
        except RunFailedError as error:
            if not error.holder:  # Else another run got there first, and is followed.
                raise

    def _read_progress(self) -> Headway | None:
        sweep = self._read_status().unfinished
        if sweep is None:
            return None
        total = max(sweep.expected_records, sweep.records) if sweep.expected_records else None
        detail = f"page {sweep.pages:,}, {sweep.records:,}{f' of {total:,}' if total else ''} records"
        return Headway(sweep.sweep_id, sweep.records, total, detail)


def _report(status: PartitionStatus, sweep: SweepSummary) -> None:
    stdout.print(f"{status.partition} {sweep.describe_result()}")
    notes = (
        sweep.shortfall and f"The complete_listing check failed. {sweep.shortfall}",
        sweep.caveat,
        sweep.restart_reason and f"It restarted from page 1: {sweep.restart_reason}",
        sweep.total_change != sweep.shortfall and sweep.total_change,
        not status.held and sweep.describe_missing(),
        sweep.quarantined and "The quarantine check failed. See the view ingest.quarantine.",
        status.held and f"A check failed: {spell_count(status.held, 'missing row')} held until `ingest approve`.",
    )
    for note in filter(None, notes):
        stdout.print(printable(str(note)), style="yellow")
