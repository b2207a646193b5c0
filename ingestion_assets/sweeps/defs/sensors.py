"""The sensors that keep sweeps going: they resume those that stopped, and sweep a local file once it has arrived.

A sweep that saves nothing is ended from here, because its run may be stuck in any way.
"""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import dagster as dg
import msgspec
from sqlalchemy import Engine

from ingestion_assets.runs.defs import is_cancelled
from ingestion_assets.runs.failures import find_rejected, note_failure
from ingestion_assets.sweeps.defs.assets import find_unreported
from ingestion_assets.sweeps.defs.runs import (
    find_busy_partitions,
    find_last_run,
    note_cancelled,
    request_run,
    watch_schedules,
)
from ingestion_assets.sweeps.status import PartitionStatus, read_statuses
from resources.config.loader import Config
from resources.database.queries import query
from resources.database.resource import IngestDatabase
from resources.files.local import LocalTransport, has_settled, identify_state, keep_closed
from resources.retries import compute_backoff
from resources.runtime.private_api import fail_run
from resources.settings.source import Partition
from resources.sources.file.settings import FileSettings
from resources.text import format_duration

FIRST_BACKOFF_SECONDS = 15
LONGEST_BACKOFF_SECONDS = 1800


def build_resume_sensor(config: Config, jobs: Sequence[Any]) -> dg.SensorDefinition:
    @dg.sensor(jobs=jobs, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def resume_sweeps(context: dg.SensorEvaluationContext, ingest_database: IngestDatabase) -> dg.SensorResult:
        """Resumes stopped sweeps with backoff, ends stalled ones, and starts scheduled ones that never ran."""
        watch_schedules(context.instance, ingest_database.engine, config)
        statuses = read_statuses(ingest_database.engine, config)
        busy = find_busy_partitions(context.instance, config, statuses)
        rejected = find_rejected(ingest_database.engine, config)
        attempts = _Attempts(context.cursor)
        requests = []
        for partition in config.partitions:
            status = statuses[partition]
            end_if_stalled(context.instance, ingest_database.engine, status, config.get_policy(partition).stall_seconds)
            if partition in busy or str(partition) in rejected or not _needs_run(status):
                continue
            last_run = find_last_run(context.instance, status)
            if last_run and is_cancelled(last_run.dagster_run):
                for twin in config.list_twins(partition):
                    note_cancelled(ingest_database.engine, statuses[twin])
            elif time.time() >= _find_next_attempt_time(status, last_run, attempts.count(status)):
                attempts.add(status)
                requests.append(request_run(config, partition))
            busy.update(config.list_twins(partition))  # One run, or one backoff, serves both kinds of a file.
        skip_reason = None if requests else "No sweep is due to be resumed or started."
        unreported = list(find_unreported(context.instance, (statuses[p] for p in config.partitions)))
        return dg.SensorResult(requests, skip_reason, attempts.serialize(), asset_events=unreported)

    return resume_sweeps


def end_if_stalled(instance: dg.DagsterInstance, engine: Engine, status: PartitionStatus, stall_seconds: int) -> None:
    """The sweep is left as failed, so it is resumed with backoff."""
    sweep = status.unfinished
    if not (sweep and status.holder):
        return
    message = (
        f"{status.partition} saved no page in {format_duration(stall_seconds)}, so its run was ended. "
        f"{sweep.waiting_for or 'It was busy or stuck.'} The next run resumes at page {sweep.pages + 1}. "
        "If a page really takes that long, raise stall_seconds."
    )
    values = {"sweep_id": sweep.sweep_id, "run_id": sweep.run_id, "seconds": stall_seconds, "message": message}
    with engine.begin() as connection:
        if not connection.scalar(query("sweeps/end_stalled"), values):
            return
        connection.execute(query("sweeps/fail_stalled"), values)
    note_failure(engine, str(status.partition), "error", message, sweep.run_id)
    if (run := instance.get_run_by_id(sweep.run_id)) and not run.is_finished:
        fail_run(instance, run, message)


class _Attempts:
    """How many runs the sensor has launched for each partition since that partition last saved a page."""

    def __init__(self, cursor: str | None) -> None:
        self._by_partition: dict[str, tuple[str, int]] = json.loads(cursor or "{}")

    def count(self, status: PartitionStatus) -> int:
        progress, count = self._by_partition.get(str(status.partition), ("", 0))
        return count if progress == self._mark_progress(status) else 0

    def add(self, status: PartitionStatus) -> None:
        self._by_partition[str(status.partition)] = (self._mark_progress(status), self.count(status) + 1)

    def serialize(self) -> str:
        return json.dumps(self._by_partition)

    @staticmethod
    def _mark_progress(status: PartitionStatus) -> str:
        return f"{status.latest.sweep_id}:{status.latest.pages}" if status.latest else "never ran"


def _needs_run(status: PartitionStatus) -> bool:
    if status.is_waiting:
        return False
    if status.unfinished:
        return status.unfinished.state != "cancelled"
    return status.completed is None and status.watched_since is not None


def _find_next_attempt_time(status: PartitionStatus, last_run: dg.RunRecord | None, attempts: int) -> float:
    """A crash or the end of a wait gets its first new run at once. A failure waits."""
    failures = attempts + 1 if status.latest and status.latest.state == "failed" else attempts
    # Polling for an export waits again and again with no new page, and is no failure.
    if not failures or last_run is None or last_run.dagster_run.is_success:
        return 0
    backoff = compute_backoff(failures, FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS)
    return (last_run.end_time or last_run.create_timestamp.timestamp()) + backoff


def _list_watched(config: Config) -> dict[Partition, tuple[LocalTransport, float]]:
    """The partitions whose file is on this machine, each with the seconds for which it must stand still."""
    watched = {}
    for partition in config.partitions:
        settings = config.sources[partition.source].settings
        if partition != config.list_twins(partition)[0]:  # Its twin's run sweeps it.
            continue
        if isinstance(settings, FileSettings) and (place := settings.find_location(partition.kind)) and place.is_local:
            watched[partition] = (LocalTransport(settings.locate("."), place.path), settings.settle_seconds)
    return watched


def _find_arrivals(config: Config, known: dict[Partition, str]) -> dict[Partition, str]:
    """The partitions whose newest file is whole and is not in its `known` state, each with its state."""
    settled: dict[Partition, tuple[Path, str]] = {}
    for partition, (transport, seconds) in _list_watched(config).items():
        with suppress(OSError):
            if (path := transport.find_newest()) and has_settled(path, seconds):
                state = ascii((str(path), *identify_state(path.stat())))
                if state != known.get(partition):
                    settled[partition] = (path, state)
    closed = keep_closed([path for path, _ in settled.values()])
    return {partition: state for partition, (path, state) in settled.items() if path in closed}


class _Launch(msgspec.Struct):
    file_state: str
    met_unfinished_sweep: bool
    """That sweep may have gone on in its copy of an earlier file, so this one is swept again once it has ended."""


def build_arrival_sensors(config: Config, jobs: Sequence[Any]) -> list[dg.SensorDefinition]:
    """None unless some source's file is local."""

    @dg.sensor(jobs=jobs, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def sweep_arriving_files(context: dg.SensorEvaluationContext, ingest_database: IngestDatabase) -> dg.SensorResult:
        """Sweeps each source whose local file is new or has changed, once nothing is writing to it."""
        launches = msgspec.json.decode(context.cursor or "{}", type=dict[str, _Launch])
        statuses = read_statuses(ingest_database.engine, config)
        known = {
            partition: launch.file_state
            for partition, status in statuses.items()
            if (launch := launches.get(str(partition))) and (status.unfinished or not launch.met_unfinished_sweep)
        }
        arrivals = _find_arrivals(config, known)
        busy = find_busy_partitions(context.instance, config, statuses) if arrivals else set()
        requests = []
        for partition, state in arrivals.items():
            status = statuses[partition]
            if not (partition in busy or status.pause or status.awaits_catalog):
                launches[str(partition)] = _Launch(state, met_unfinished_sweep=status.unfinished is not None)
                requests.append(request_run(config, partition))
        skip_reason = None if requests else "No new file is ready to be swept."
        return dg.SensorResult(requests, skip_reason, msgspec.json.encode(launches).decode())

    return [sweep_arriving_files] if _list_watched(config) else []
