"""Every partition's state, for `ingest status`, the checks and the sensors.

A sweep that has fallen due stays due until a completed one answers it. No launch, run or tick counts.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from enum import StrEnum
from typing import Any

import msgspec
from sqlalchemy import Engine, Row

from ingestion_assets.runs.lateness import Lateness, find_due_time
from ingestion_assets.runs.pauses import Pause, read_pauses
from ingestion_assets.sweeps.summary import Hold, SweepSummary
from resources.config.loader import Config
from resources.cursors.store import register_partition
from resources.database.queries import query
from resources.errors import LockLostError
from resources.settings.source import Partition
from resources.sources.file.arrivals import find_poll_seconds
from resources.text import format_age, format_duration

AWAITING_CATALOG = "It waits for the catalog's first complete sweep, which gives it the SKUs to ask about."


class Reason(StrEnum):
    """Why a sweep is due."""

    CRON = "Its cron time has passed."
    ARRIVAL = "A new file has arrived."
    DATE = "Its file has to be read again, as when a dated price begins."
    REQUEST = "A run of several assets has asked for it."
    STOP = "Its sweep has stopped halfway."


@dataclass(frozen=True)
class PartitionStatus:
    partition: Partition
    is_configured: bool = True
    holder: str | None = None
    latest: SweepSummary | None = None
    completed: SweepSummary | None = None
    hold: Hold | None = None
    watched_since: datetime | None = None
    pause: Pause | None = None
    is_schedule_off: bool = False
    excused_until: datetime | None = None
    """Before this, commerce was waiting for its first catalog and was not late."""
    awaits_catalog: bool = False
    lateness: Lateness | None = None
    """Of the earliest of `due_times`. None if there is none."""
    due_times: Mapping[Reason, datetime] = field(default_factory=dict)
    """Past or future: those that no completed sweep has answered."""
    is_watched: bool = False
    """Whether a sensor looks for its file."""
    arrival: str | None = None
    """The state of that file, as last seen."""
    arrived_at: datetime | None = None
    polled_at: datetime | None = None
    has_tried_arrival: bool = False
    unpaused_at: datetime | None = None

    @property
    def held(self) -> int:
        return self.hold.rows if self.hold else 0

    @property
    def is_stale(self) -> bool:
        return bool(self.lateness and self.lateness.is_stale)

    @property
    def is_paused(self) -> bool:
        return self.pause is not None

    @property
    def completed_at(self) -> datetime | None:
        return self.completed.finished_at if self.completed else None

    @property
    def state(self) -> str:
        """In a word or two, for people. A sweep that is stored as `paused` with no operator's pause is waiting."""
        if not self.is_configured:
            return "not in config"
        if self.is_paused:
            return "paused"
        if self.latest is None:
            return "waiting" if self.awaits_catalog else "never run"
        if self.latest.state == "complete" and self.latest.shortfall:
            return "records missing"
        if self.latest.state == "complete" and self.hold:
            return "held"
        if self.latest.verdict in ("rejected", "undone"):
            return self.latest.verdict
        return "waiting" if self.latest.state == "paused" else self.latest.state

    @property
    def unfinished(self) -> SweepSummary | None:
        return self.latest if self.latest and self.latest.finished_at is None else None

    @property
    def is_waiting(self) -> bool:
        """Whether a run would only end again at once."""
        not_before = self.latest and self.latest.not_before
        return self.is_paused or self.awaits_catalog or bool(not_before and not_before > datetime.now(UTC))

    def list_reasons(self, overdue_seconds: float = 0) -> list[Reason]:
        """Why a sweep is due now, the earliest first."""
        limit = datetime.now(UTC) - timedelta(seconds=overdue_seconds)
        return sorted((reason for reason, at in self.due_times.items() if at <= limit), key=self.due_times.__getitem__)

    def describe_next(self) -> str:
        """When its next sweep is due, in a few words."""
        if self.lateness:
            duration = format_duration(abs(self.lateness.seconds))
            return f"in {duration}" if self.lateness.seconds < 0 else f"{duration} late"
        if self.is_schedule_off:
            return "its schedule is off"
        return "when a file arrives" if self.is_watched else "not scheduled"

    def describe_age(self) -> str:
        if self.completed_at is None:
            return "No sweep has ever completed."
        return f"Its last complete sweep ended {format_age(self.completed_at)}."


def read_statuses(engine: Engine, config: Config) -> dict[Partition, PartitionStatus]:
    """The config's partitions, then any that have left it but still have data."""
    with engine.connect() as connection:
        found = connection.execute(query("sweeps/list_partitions"))
        rows = {Partition(row.source, row.kind, row.credential): row for row in found}
        demands = {Partition(*row[:3]): row for row in connection.execute(query("demand/list"))}
    pauses = read_pauses(engine)
    statuses = {}
    for partition in config.partitions:
        is_watched = find_poll_seconds(config.sources[partition.source], partition.kind) is not None
        status = replace(
            _read(partition, rows.get(partition)), pause=pauses.get(partition.source), is_watched=is_watched
        )
        if partition.kind == "commerce" and config.sources[partition.source].commerce_needs_catalog:
            status = _allow_for_catalog(status, rows.get(replace(partition, kind="catalog")), config)
        if demand := demands.get(partition):
            status = _add_demand(status, demand)
        statuses[partition] = _judge(status, rows.get(partition), config)
    gone = {partition: row for partition, row in rows.items() if partition not in statuses and row.latest}
    return statuses | {
        partition: replace(_read(partition, row), is_configured=False) for partition, row in gone.items()
    }


def read_earlier_in_run(engine: Engine, sweep: SweepSummary) -> list[SweepSummary]:
    with engine.connect() as connection:
        rows = connection.scalars(query("sweeps/list_earlier_in_run"), {"sweep_id": sweep.sweep_id})
        return [msgspec.convert(row, SweepSummary) for row in rows]


def read_unfinished_sweep(engine: Engine, partition: Partition) -> SweepSummary:
    """For the run that holds it."""
    with engine.connect() as connection:
        sweep = connection.scalar(query("sweeps/get_unfinished_sweep"), vars(partition))
    if sweep is None:  # Another run has finished it while this one was frozen.
        raise LockLostError(str(partition))
    return msgspec.convert(sweep, SweepSummary)


def read_completed(engine: Engine, partition: Partition, sweep_id: int) -> list[tuple[SweepSummary, Hold | None]]:
    """The sweep and any twin that began with it, each with what its partition holds."""
    with engine.connect() as connection:
        rows = connection.execute(query("sweeps/list_twin_sweeps"), vars(partition) | {"sweep_id": sweep_id})
        return [msgspec.convert(tuple(row), tuple[SweepSummary, Hold | None]) for row in rows]


def watch(engine: Engine, crons: dict[Partition, str | None], timezone: tzinfo = UTC) -> None:
    """Note each partition's cron, or None if its schedule is off.

    A new cron's earlier times were never asked for, so they do not count. What the old one was owed still does.
    """
    with engine.begin() as connection:
        found = connection.execute(query("sweeps/list_watches"))
        rows = {Partition(row.source, row.kind, row.credential): row for row in found}
        for partition, cron in crons.items():
            row = rows.get(partition)
            if row is None or row.watched_cron != cron:
                partition_id, owed_since = register_partition(connection, partition), row and _find_debt(row, timezone)
                values = {"partition_id": partition_id, "cron": cron, "owed_since": owed_since}
                connection.execute(query("sweeps/watch"), values)


def _find_debt(row: Row[Any], timezone: tzinfo) -> datetime | None:
    """The earliest cron time that has passed with no completed sweep after it."""
    owed_since = _keep_unanswered(row.owed_since, row.completed_at)
    if owed_since or not (row.watched_cron and row.watched_since):
        return owed_since
    due_at = find_due_time(row.watched_cron, timezone, row.watched_since, row.completed_at)
    return due_at if due_at <= datetime.now(UTC) else None


def _keep_unanswered(due_at: datetime | None, completed_at: datetime | None) -> datetime | None:
    return None if due_at and completed_at and completed_at >= due_at else due_at


def _read(partition: Partition, row: Row[Any] | None) -> PartitionStatus:
    if row is None:
        return PartitionStatus(partition)
    latest, completed = (msgspec.convert(sweep, SweepSummary | None) for sweep in (row.latest, row.completed))
    hold = msgspec.convert(row.hold, Hold | None)
    return PartitionStatus(
        partition, True, row.holder, latest, completed, hold, row.watched_since, is_schedule_off=row.is_schedule_off
    )


def _allow_for_catalog(status: PartitionStatus, catalog: Row[Any] | None, config: Config) -> PartitionStatus:
    """Commerce is not late while the first catalog sweep, which it must wait for, is within its own threshold."""
    status = replace(status, awaits_catalog=not (catalog and catalog.completed))
    if status.completed or not (status.watched_since and catalog and catalog.first_started_at):
        return status
    threshold = config.sources[status.partition.source].get_policy("catalog").stale_threshold_seconds
    deadline = catalog.first_started_at + timedelta(seconds=threshold)
    excused_until = min(catalog.first_completed_at or deadline, deadline)
    return replace(status, watched_since=max(status.watched_since, excused_until), excused_until=excused_until)


def _judge(status: PartitionStatus, row: Row[Any] | None, config: Config) -> PartitionStatus:
    if row is None:
        return status
    policy, due_times = config.get_policy(status.partition), dict(status.due_times)
    if policy.cron and status.watched_since:
        timezone = config.sources[status.partition.source].timezone
        # Until Dagster has loaded an edited cron, the old one is what runs.
        due_at = find_due_time(row.watched_cron or policy.cron, timezone, status.watched_since, status.completed_at)
        if owed_since := _keep_unanswered(row.owed_since, status.completed_at):
            due_at = max(owed_since, status.excused_until or owed_since)
        due_times[Reason.CRON] = due_at
    lateness = Lateness.measure(min(due_times.values()), policy.stale_threshold_seconds) if due_times else None
    is_schedule_off = status.is_schedule_off and bool(policy.cron)
    return replace(status, lateness=lateness, due_times=due_times, is_schedule_off=is_schedule_off)


def _add_demand(status: PartitionStatus, row: Row[Any]) -> PartitionStatus:
    return replace(
        status,
        due_times=dict(_list_due_times(status, row)),
        arrival=row.arrival,
        arrived_at=row.arrived_at,
        polled_at=row.polled_at,
        unpaused_at=row.unpaused_at,
        has_tried_arrival=row.arrival == row.tried_arrival,
    )


def _list_due_times(status: PartitionStatus, row: Row[Any]) -> Iterator[tuple[Reason, datetime]]:
    """All but the cron's."""
    if status.is_watched and row.arrival not in (None, row.read_arrival):
        unread = [at for at in (row.unread_since, row.arrived_at) if _keep_unanswered(at, row.read_at)]
        if unread:
            yield Reason.ARRIVAL, unread[0]
    if reread_at := _keep_unanswered(row.reread_at, status.completed.started_at if status.completed else None):
        yield Reason.DATE, reread_at
    sweep = status.unfinished
    withdrawn_at = sweep.updated_at if sweep and sweep.state == "cancelled" else status.completed_at
    if (requested_at := _keep_unanswered(row.requested_at, withdrawn_at)) and not status.awaits_catalog:
        yield Reason.REQUEST, requested_at
    if sweep and sweep.state in ("interrupted", "paused") and not status.awaits_catalog:
        yield Reason.STOP, sweep.not_before or sweep.updated_at
