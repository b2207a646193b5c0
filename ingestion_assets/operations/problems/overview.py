"""One reading of everything that `ingest status`, the checks, the alerts and the metrics report."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Engine

from ingestion_assets.marking.backlog import Backlog, read_backlog
from ingestion_assets.runs.failures import Failure, FailureKind, read_failures
from ingestion_assets.runs.lateness import Lateness
from ingestion_assets.runs.pauses import CODES
from ingestion_assets.sweeps.status import PartitionStatus, read_statuses
from resources.config.loaded import Config
from resources.database.queries import query


@dataclass(frozen=True)
class CodesStatus:
    backlog: Backlog
    is_paused: bool
    lateness: Lateness | None
    """Of the oldest unchecked or overdue code. None if there is none, or nothing is meant to check it."""

    @property
    def is_stale(self) -> bool:
        return bool(self.lateness and self.lateness.is_stale)


@dataclass(frozen=True)
class Overview:
    config: Config
    partitions: list[PartitionStatus]
    codes: CodesStatus
    failures: list[Failure]

    def list_stale(self) -> list[str]:
        return [str(status.partition) for status in self.partitions if status.is_stale] + [CODES] * self.codes.is_stale

    def find_failure(self, subjects: Collection[str], kind: FailureKind | None = None) -> str | None:
        """The newest message."""
        return next((f.message for f in self.failures if f.subject in subjects and kind in (None, f.kind)), None)


def read_overview(engine: Engine, config: Config) -> Overview:
    partitions = list(read_statuses(engine, config).values())
    return Overview(config, partitions, _read_codes(engine, config), read_failures(engine))


def _read_codes(engine: Engine, config: Config) -> CodesStatus:
    backlog = read_backlog(engine)
    with engine.connect() as connection:
        row = connection.execute(query("marking/describe_codes"), {"subject": CODES}).one()
    oldest = min(filter(None, (backlog.oldest_due_at, row.oldest_arrived_at)), default=None)
    if row.is_paused or not (oldest and config.marking):
        return CodesStatus(backlog, row.is_paused, None)
    due_at = max(oldest, row.unpaused_at or oldest)
    return CodesStatus(backlog, False, Lateness.measure(due_at, config.marking.settings.stale_threshold_seconds))
