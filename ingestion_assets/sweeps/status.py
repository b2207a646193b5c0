"""Every partition's state, for `ingest status`, the checks and the sensor."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import Engine, Row

from ingestion_assets.runs.lateness import Lateness, find_due_time, spell_duration
from resources.config.loaded import Config
from resources.cursors.store import register_partition
from resources.database.queries import query
from resources.errors import LockLostError
from resources.settings.source import Partition

AWAITING_CATALOG = "It waits for the catalog's first complete sweep, which gives it the SKUs to ask about."


@dataclass(frozen=True)
class SweepSummary:
    """Columns of the `sweeps` view."""

    sweep_id: int
    state: str
    is_full: bool
    run_id: str
    started_at: datetime
    updated_at: datetime
    finished_at: datetime | None
    not_before: datetime | None
    message: str | None
    restart_reason: str | None
    resumes: int
    resumed_from: int | None
    pages: int
    records: int
    expected_records: int | None
    added: int
    changed: int
    retired: int
    quarantined: int
    duplicates: int
    total_change: str | None
    shortfall: str | None
    caveat: str | None
    waiting_for: str | None
    records_per_second: float | None
    eta_seconds: float | None

    def describe_progress(self) -> str:
        total = f" of about {max(self.expected_records, self.records):,}" if self.expected_records else ""
        parts = [f"Saved: {self.pages:,} pages, {self.records:,}{total} records"]
        if rate := self.records_per_second:
            parts.append(f"{rate:,.0f} a second" if rate > 10 else f"{rate:.2g} a second")
        if self.eta_seconds:
            parts.append(f"ETA {spell_duration(self.eta_seconds)}")
        if self.resumes:
            parts.append(f"resumes so far: {self.resumes:,}")
        return f"{'; '.join(parts)}. {self.waiting_for or ''}".strip()


@dataclass(frozen=True)
class PartitionStatus:
    partition: Partition
    is_configured: bool = True
    holder: str | None = None
    latest: SweepSummary | None = None
    completed: SweepSummary | None = None
    held: int = 0
    watched_since: datetime | None = None
    is_paused: bool = False
    awaits_catalog: bool = False
    lateness: Lateness | None = None
    """None unless its schedule is on."""

    @property
    def is_stale(self) -> bool:
        return bool(self.lateness and self.lateness.is_stale)

    @property
    def has_completed_while_watched(self) -> bool:
        finished_at = self.completed and self.completed.finished_at
        return bool(finished_at and self.watched_since and finished_at >= self.watched_since)

    @property
    def unfinished(self) -> SweepSummary | None:
        return self.latest if self.latest and self.latest.finished_at is None else None

    @property
    def is_waiting(self) -> bool:
        """Whether a run would only pause again."""
        not_before = self.latest and self.latest.not_before
        return self.is_paused or self.awaits_catalog or bool(not_before and not_before > datetime.now(UTC))


def read_statuses(engine: Engine, config: Config) -> dict[Partition, PartitionStatus]:
    """The config's partitions, then any that have left it but still have data."""
    with engine.connect() as connection:
        found = connection.execute(query("status/list_partitions"))
        rows = {Partition(row.source, row.kind, row.credential): row for row in found}
        paused = set(connection.scalars(query("runs/list_paused")))
    statuses = {}
    for partition in config.partitions:
        status = replace(_read(partition, rows.get(partition)), is_paused=partition.source in paused)
        if partition.kind == "commerce" and config.sources[partition.source].commerce_needs_catalog:
            status = _allow_for_catalog(status, rows.get(replace(partition, kind="catalog")), config)
        statuses[partition] = _judge(status, config)
    gone = {partition: row for partition, row in rows.items() if partition not in statuses and row.latest}
    return statuses | {
        partition: replace(_read(partition, row), is_configured=False) for partition, row in gone.items()
    }


def read_unfinished_sweep(engine: Engine, partition: Partition) -> SweepSummary:
    """For the run that holds it."""
    with engine.connect() as connection:
        sweep = connection.scalar(query("status/get_unfinished_sweep"), vars(partition))
    if sweep is None:  # Another run has finished it while this one was frozen.
        raise LockLostError(str(partition))
    return msgspec.convert(sweep, SweepSummary)


def watch(engine: Engine, crons: dict[Partition, str | None]) -> None:
    """Note each partition's cron, or None if its schedule is off. Freshness is judged from when that last changed."""
    with engine.begin() as connection:
        for partition, cron in crons.items():
            connection.execute(
                query("status/watch"), {"partition_id": register_partition(connection, partition), "cron": cron}
            )


def _read(partition: Partition, row: Row[Any] | None) -> PartitionStatus:
    if row is None:
        return PartitionStatus(partition)
    latest, completed = (msgspec.convert(sweep, SweepSummary | None) for sweep in (row.latest, row.completed))
    return PartitionStatus(partition, True, row.holder, latest, completed, row.held, row.watched_since)


def _allow_for_catalog(status: PartitionStatus, catalog: Row[Any] | None, config: Config) -> PartitionStatus:
    """Commerce is not late while the first catalog sweep, which it must wait for, is within its own threshold."""
    status = replace(status, awaits_catalog=not (catalog and catalog.completed))
    if status.completed or not (status.watched_since and catalog and catalog.first_started_at):
        return status
    threshold = config.sources[status.partition.source].get_policy("catalog").stale_threshold_seconds
    deadline = catalog.first_started_at + timedelta(seconds=threshold)
    return replace(
        status, watched_since=max(status.watched_since, min(catalog.first_completed_at or deadline, deadline))
    )


def _judge(status: PartitionStatus, config: Config) -> PartitionStatus:
    policy = config.get_policy(status.partition)
    if status.is_paused or not (policy.cron and status.watched_since):
        return status
    timezone = config.sources[status.partition.source].timezone
    completed_at = status.completed.finished_at if status.completed else None
    due_at = find_due_time(policy.cron, timezone, status.watched_since, completed_at)
    return replace(status, lateness=Lateness.measure(due_at, policy.stale_threshold_seconds))
