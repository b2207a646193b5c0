"""Every partition's state, for `ingest status`, the checks and the sensor."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import Engine

from ingestion_assets.monitoring.staleness import find_due_time
from resources.config.source import Config, Scope
from resources.cursors.store import register_scope
from resources.database.queries import query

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


@dataclass(frozen=True)
class PartitionStatus:
    scope: Scope
    is_configured: bool = True
    holder: str | None = None
    latest: SweepSummary | None = None
    completed: SweepSummary | None = None
    held: int = 0
    watched_since: datetime | None = None
    due_at: datetime | None = None
    is_stale: bool = False
    awaits_catalog: bool = False

    @property
    def unfinished(self) -> SweepSummary | None:
        return self.latest if self.latest and self.latest.finished_at is None else None

    @property
    def is_waiting(self) -> bool:
        """Whether a run would only pause again."""
        not_before = self.latest and self.latest.not_before
        return self.awaits_catalog or bool(not_before and not_before > datetime.now(UTC))


def read_statuses(engine: Engine, config: Config) -> dict[Scope, PartitionStatus]:
    """The config's partitions, then any that have left it but still have data."""
    statuses = {scope: PartitionStatus(scope) for scope in config.scopes}
    with engine.connect() as connection:
        rows = connection.execute(query("monitoring/list_partitions")).all()
    for row in rows:
        scope = Scope(row.source, row.kind, row.credential)
        latest, completed = _summarize(row.latest), _summarize(row.completed)
        status = PartitionStatus(scope, scope in statuses, row.holder, latest, completed, row.held, row.watched_since)
        if status.is_configured:
            statuses[scope] = _judge(status, config)
        elif latest:
            statuses[scope] = status
    for scope in config.scopes:
        if scope.kind == "commerce" and config.sources[scope.source].commerce_needs_catalog:
            catalog = statuses[replace(scope, kind="catalog")]
            statuses[scope] = replace(statuses[scope], awaits_catalog=catalog.completed is None)
    return statuses


def watch(engine: Engine, schedules: dict[Scope, bool]) -> None:
    """Note which scopes' schedules are on. Freshness is judged from when each went on."""
    with engine.begin() as connection:
        for scope, is_on in schedules.items():
            values = {"scope_id": register_scope(connection, scope), "is_on": is_on}
            connection.execute(query("monitoring/watch"), values)


def _summarize(columns: dict[str, Any] | None) -> SweepSummary | None:
    return msgspec.convert(columns, SweepSummary) if columns else None


def _judge(status: PartitionStatus, config: Config) -> PartitionStatus:
    policy = config.get_policy(status.scope)
    if not (policy.cron and status.watched_since):
        return status
    timezone = config.sources[status.scope.source].timezone
    completed_at = status.completed.finished_at if status.completed else None
    due_at = find_due_time(policy.cron, timezone, status.watched_since, completed_at)
    late_seconds = (datetime.now(UTC) - due_at).total_seconds()
    return replace(status, due_at=due_at, is_stale=late_seconds > policy.stale_threshold_seconds)
