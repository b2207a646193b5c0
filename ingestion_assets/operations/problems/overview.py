"""The facts in which the rules look for problems."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from sqlalchemy import Engine

from ingestion_assets.marking.deliveries.acceptance import OverdueDelivery, read_overdue_deliveries
from ingestion_assets.marking.deliveries.verification import FailedDelivery, read_failed_deliveries
from ingestion_assets.marking.queue import Backlog, read_backlog
from ingestion_assets.marking.warnings import DigestRow, read_digest
from ingestion_assets.runs.failures import Failure, FailureKind, TableRow, read_failures
from ingestion_assets.runs.lateness import Lateness
from ingestion_assets.runs.pauses import CODES, Pause, read_pauses
from ingestion_assets.sweeps.status import PartitionStatus, read_statuses
from ingestion_assets.sweeps.storage.ledger import StoredFile, read_files
from ingestion_assets.sweeps.summary import SweepSummary
from resources.config.loader import Config
from resources.database.queries import query
from resources.settings.source import Partition


@dataclass(frozen=True)
class CodesStatus:
    backlog: Backlog
    pause: Pause | None
    lateness: Lateness | None
    """Of the oldest unchecked or overdue code. None if there is none, or nothing is meant to check it."""
    sample_error: str | None
    codes_per_second: float
    """Of the runs that are checking codes now."""
    failed_deliveries: list[FailedDelivery]
    overdue_deliveries: list[OverdueDelivery]
    digest: list[DigestRow]

    @property
    def eta_seconds(self) -> float | None:
        return (self.backlog.new + self.backlog.due) / self.codes_per_second if self.codes_per_second else None

    @property
    def is_stale(self) -> bool:
        return bool(self.lateness and self.lateness.is_stale)


@dataclass(frozen=True)
class QuarantineCauses:
    commonest: list[TableRow]
    others: int
    other_records: int


@dataclass(frozen=True)
class Overview:
    config: Config
    partitions: list[PartitionStatus]
    codes: CodesStatus
    failures: list[Failure]
    quarantine: dict[Partition, QuarantineCauses]
    """For each partition whose last completed sweep quarantined a record."""
    files: dict[Partition, StoredFile]

    @cached_property
    def configured(self) -> list[PartitionStatus]:
        return [status for status in self.partitions if status.is_configured]

    @cached_property
    def by_source(self) -> dict[str, list[PartitionStatus]]:
        """The configured ones."""
        return {name: list(group) for name, group in groupby(self.configured, lambda status: status.partition.source)}

    @cached_property
    def _failures_by_subject(self) -> dict[str, list[Failure]]:
        by_subject: dict[str, list[Failure]] = {}
        for failure in self.failures:
            by_subject.setdefault(failure.subject, []).append(failure)
        return by_subject

    def get_status(self, partition: str) -> PartitionStatus:
        return next(s for s in self.by_source[partition.partition("/")[0]] if str(s.partition) == partition)

    def list_completed(self) -> Iterator[tuple[Partition, SweepSummary]]:
        return ((status.partition, status.completed) for status in self.configured if status.completed)

    def list_sharing(self, source: str, credential: str) -> list[PartitionStatus]:
        """The partitions of one credential."""
        return [status for status in self.by_source.get(source, ()) if status.partition.credential == credential]

    def list_stale(self) -> list[str]:
        return [str(status.partition) for status in self.partitions if status.is_stale] + [CODES] * self.codes.is_stale

    def find_failure(self, subjects: Collection[str], kind: FailureKind | None = None) -> Failure | None:
        """The newest."""
        found = (
            f for subject in subjects for f in self._failures_by_subject.get(subject, ()) if kind in (None, f.kind)
        )
        return max(found, key=lambda failure: failure.failed_at, default=None)


def read_overview(engine: Engine, config: Config) -> Overview:
    partitions = list(read_statuses(engine, config).values())
    quarantine = {
        status.partition: _read_causes(engine, status.partition, status.completed)
        for status in partitions
        if status.is_configured and status.completed and status.completed.quarantined
    }
    return Overview(
        config, partitions, _read_codes(engine, config), read_failures(engine), quarantine, read_files(engine)
    )


def _read_causes(engine: Engine, partition: Partition, sweep: SweepSummary) -> QuarantineCauses:
    with engine.connect() as connection:
        values = vars(partition) | {"sweep_id": sweep.sweep_id}
        rows = connection.execute(query("sweeps/list_quarantine_reasons"), values).mappings().all()
    if not rows:
        return QuarantineCauses([], 0, 0)
    commonest = [{name: row[name] for name in ("records", "cause", "example_sku", "reason")} for row in rows]
    other_records = rows[0]["all_records"] - sum(row["records"] for row in rows)
    return QuarantineCauses(commonest, rows[0]["all_causes"] - len(rows), other_records)


def _read_codes(engine: Engine, config: Config) -> CodesStatus:
    backlog, lateness, sample_error = read_backlog(engine), None, None
    oldest = min(filter(None, (backlog.oldest_due_at, backlog.oldest_arrived_at)), default=None)
    if oldest and config.marking:
        lateness = Lateness.measure(oldest, config.marking.settings.stale_threshold_seconds)
    with engine.connect() as connection:
        speed = connection.scalar(query("marking/get_speed"))
        if backlog.errors:
            sample_error = connection.scalar(query("marking/get_sample_error"))
    pause = read_pauses(engine).get(CODES)
    overdue = read_overdue_deliveries(engine, config.marking.settings) if config.marking else []
    return CodesStatus(
        backlog, pause, lateness, sample_error, speed, read_failed_deliveries(engine), overdue, read_digest(engine)
    )
