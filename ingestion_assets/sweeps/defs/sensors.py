"""The sensors that start every sweep that is due and has no run, whatever stopped the last one.

A sweep that saves nothing is ended from here, because its run may be stuck in any way.
"""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.runs.defs import is_cancelled
from ingestion_assets.runs.failures import find_rejected, note_failure
from ingestion_assets.runs.lateness import find_due_time
from ingestion_assets.sweeps.defs.assets import find_unreported
from ingestion_assets.sweeps.defs.runs import (
    find_busy_partitions,
    find_last_run,
    note_cancelled,
    request_run,
    watch_schedules,
)
from ingestion_assets.sweeps.demand import keep_whole, list_watched, poll_files
from ingestion_assets.sweeps.status import PartitionStatus, Reason, read_statuses
from resources.config.loader import Config, reload_config
from resources.database.queries import query
from resources.database.resource import IngestDatabase
from resources.retries import compute_backoff
from resources.runtime.private_api import fail_run, list_switched_off
from resources.settings.source import Partition
from resources.text import format_duration

ARRIVAL_SENSOR = "sweep_arriving_files"
FIRST_BACKOFF_SECONDS = 15
LONGEST_BACKOFF_SECONDS = 1800
SCHEDULE_SECONDS = 30
"""How long a cron time is left to its schedule."""


def build_resume_sensor(config: Config, jobs: Sequence[Any]) -> dg.SensorDefinition:
    @dg.sensor(jobs=jobs, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def resume_sweeps(context: dg.SensorEvaluationContext, ingest_database: IngestDatabase) -> dg.SensorResult:
        """Resumes stopped sweeps with backoff, ends stalled ones, and starts those that were due and have no run."""
        engine = ingest_database.engine
        watch_schedules(context.instance, engine, config)
        launcher = _Launcher(context, engine, config)
        statuses = [launcher.statuses[partition] for partition in config.partitions]
        for status in statuses:
            end_if_stalled(context.instance, engine, status, config.get_policy(status.partition).stall_seconds)
            launcher.resume(status)
        unreported = list(find_unreported(context.instance, statuses))
        return launcher.conclude("No sweep is due to be resumed or started.", unreported)

    return resume_sweeps


def build_arrival_sensors(loaded: Config, jobs: Sequence[Any]) -> list[dg.SensorDefinition]:
    """None unless some source's file is watched."""
    watched = list_watched(loaded)

    @dg.sensor(
        name=ARRIVAL_SENSOR, jobs=jobs, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def sweep_arriving_files(context: dg.SensorEvaluationContext, ingest_database: IngestDatabase) -> dg.SensorResult:
        """Sweeps each watched file that no sweep has read, once nothing is writing to it."""
        config, engine = reload_config(loaded), ingest_database.engine  # A run would read it afresh, too.
        found = poll_files(engine, config, watched)
        launcher = _Launcher(context, engine, loaded)
        unread = {partition: status for partition in watched if (status := launcher.find_unread(partition))}
        for partition in keep_whole(config, {partition: found.get(partition) for partition in unread}):
            launcher.read_arrival(unread[partition])
        return launcher.conclude("No new file is ready to be swept.")

    return [sweep_arriving_files] if watched else []


def stand_in_for_arrival_sensor(instance: dg.DagsterInstance, engine: Engine, config: Config) -> None:
    """While that sensor is off, a file that nothing else will sweep is still noticed, and goes stale."""
    if ARRIVAL_SENSOR in list_switched_off(instance):
        unscheduled = [p for p in config.partitions if not any(config.get_policy(t).cron for t in config.list_twins(p))]
        poll_files(engine, config, unscheduled)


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


class _Launcher:
    """One tick's requests. The cursor only counts tries, for the backoff: what is due is in PostgreSQL."""

    def __init__(self, context: dg.SensorEvaluationContext, engine: Engine, config: Config) -> None:
        self._instance, self._engine, self._config = context.instance, engine, config
        self.statuses = read_statuses(engine, config)
        self._busy = find_busy_partitions(context.instance, engine, config, self.statuses)
        self._rejected = find_rejected(engine, config)
        self._requests: list[dg.RunRequest] = []
        # A release before this one kept launched files here, as objects.
        self._tries = {key: each for key, each in json.loads(context.cursor or "{}").items() if isinstance(each, list)}
        self._edited_at = 0
        with suppress(OSError):
            self._edited_at = config.environment.config_path.stat().st_mtime_ns

    def resume(self, status: PartitionStatus) -> None:
        if not self._is_free(status):
            return
        if status.is_waiting:
            self._show_staleness(status)
            return
        sweep = status.unfinished
        due_times = {reason: status.due_times[reason] for reason in self._list_reasons(status)}
        is_first = status.completed is None and status.watched_since is not None
        if due_times or (sweep.state != "cancelled" if sweep else is_first):
            self._launch(status, due_times)

    def find_unread(self, partition: Partition) -> PartitionStatus | None:
        """The first of its file's kinds that should read it now. One may have been added to the config since."""
        return next(
            filter(self._may_read_arrival, map(self.statuses.__getitem__, self._config.list_twins(partition))), None
        )

    def _may_read_arrival(self, status: PartitionStatus) -> bool:
        if Reason.ARRIVAL not in status.due_times or status.is_waiting or not self._is_free(status):
            return False
        sweep = status.unfinished
        if sweep is None or sweep.state == "cancelled":
            return True
        # The sweep is for `resume_sweeps` to retry, but a file that it has not met may be the mended one.
        return not (status.has_tried_arrival or self._count_tries(status))

    def read_arrival(self, status: PartitionStatus) -> None:
        assert status.arrived_at
        self._launch(status, {Reason.ARRIVAL: status.arrived_at}, is_fresh=True)

    def conclude(self, skip_reason: str, events: Sequence[dg.AssetMaterialization] = ()) -> dg.SensorResult:
        reason = None if self._requests else skip_reason
        return dg.SensorResult(self._requests, reason, json.dumps(self._tries), asset_events=list(events))

    def _is_free(self, status: PartitionStatus) -> bool:
        return status.partition not in self._busy and str(status.partition) not in self._rejected

    def _list_reasons(self, status: PartitionStatus) -> set[Reason]:
        reasons = {Reason.DATE, Reason.REQUEST}.intersection(status.list_reasons())
        partition = status.partition
        if partition.kind == "commerce" and self._config.sources[partition.source].commerce_needs_catalog:
            catalog = self.statuses[replace(partition, kind="catalog")]
            if Reason.REQUEST in catalog.due_times and catalog.state != "failed":  # It goes first, as in their run.
                reasons.discard(Reason.REQUEST)
        return reasons | {Reason.CRON}.intersection(status.list_reasons(SCHEDULE_SECONDS))

    def _launch(self, status: PartitionStatus, due_times: dict[Reason, datetime], *, is_fresh: bool = False) -> None:
        twins = self._config.list_twins(status.partition)
        last_run = find_last_run(self._instance, status)
        if stopped_at := _find_stop_by_hand(status, last_run):
            for twin in twins:
                note_cancelled(self._engine, self.statuses[twin])
            if not self._is_due_after(stopped_at, status, due_times):
                return
        self._busy.update(twins)  # One run, or one backoff, serves both kinds of a file.
        tries = self._count_tries(status)
        failures = tries + 1 if status.state == "failed" and not is_fresh else tries
        if time.time() >= _find_next_try(status, last_run, failures):
            self._tries[str(status.partition)] = [self._mark_progress(status), tries + 1]
            self._requests.append(request_run(self._config, status.partition))

    def _is_due_after(self, moment: datetime, status: PartitionStatus, due_times: dict[Reason, datetime]) -> bool:
        if Reason.CRON in due_times and (cron := self._config.get_policy(status.partition).cron):
            tick = find_due_time(cron, self._config.timezone, moment, None)
            if time.time() - tick.timestamp() >= SCHEDULE_SECONDS:
                return True
        return any(due_at > moment for due_at in due_times.values())

    def _show_staleness(self, status: PartitionStatus) -> None:
        """Dagster shows a partition as failed only if its last run failed. This run does, and sends no request."""
        if status.is_stale and not (status.is_paused or status.awaits_catalog):
            last_run = find_last_run(self._instance, status)
            if last_run and last_run.dagster_run.is_success:
                self._busy.update(self._config.list_twins(status.partition))
                self._requests.append(request_run(self._config, status.partition))

    def _count_tries(self, status: PartitionStatus) -> int:
        progress, count = self._tries.get(str(status.partition), ("", 0))
        return int(count) if progress == self._mark_progress(status) else 0

    def _mark_progress(self, status: PartitionStatus) -> str:
        """A saved page, a new file or an edit of the config starts the count again."""
        sweep = f"{status.latest.sweep_id}:{status.latest.pages}" if status.latest else "never ran"
        return f"{sweep} {status.arrival} {self._edited_at}"


def _find_stop_by_hand(status: PartitionStatus, last_run: dg.RunRecord | None) -> datetime | None:
    """When a person stopped its newest run, if no run has been tried since."""
    if last_run and is_cancelled(last_run.dagster_run):
        return datetime.fromtimestamp(_find_end(last_run), UTC)
    sweep = status.unfinished
    return sweep.updated_at if sweep and sweep.state == "cancelled" else None


def _find_next_try(status: PartitionStatus, last_run: dg.RunRecord | None, failures: int) -> float:
    """A crash or the end of a wait gets its first new run at once. A failure waits."""
    if not failures or last_run is None:
        return 0
    # Polling for an export waits again and again with no new page, and is no failure.
    not_before = status.latest and status.latest.not_before
    if not_before and (last_run.dagster_run.is_success or _find_end(last_run) <= not_before.timestamp()):
        return 0
    return _find_end(last_run) + compute_backoff(failures, FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS)


def _find_end(run: dg.RunRecord) -> float:
    return run.end_time or run.create_timestamp.timestamp()
