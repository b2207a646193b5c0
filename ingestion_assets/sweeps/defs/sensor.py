"""The sensor that keeps sweeps going: it resumes those that stopped, and starts those that never ran."""

import json
import time
from collections.abc import Sequence
from typing import Any

import dagster as dg

from ingestion_assets.runs.defs.helpers import is_cancelled
from ingestion_assets.runs.rejections import find_rejected
from ingestion_assets.sweeps.defs.metadata import find_unreported
from ingestion_assets.sweeps.defs.runs import (
    find_busy_partitions,
    find_last_run,
    note_cancelled,
    request_run,
    watch_schedules,
)
from ingestion_assets.sweeps.defs.stalls import end_if_stalled
from ingestion_assets.sweeps.status import PartitionStatus, read_statuses
from resources.backoff import compute_backoff
from resources.config.loaded import Config
from resources.database.resource import IngestDatabase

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
