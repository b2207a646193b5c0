"""An inspection as Prometheus metrics. What is unknown has no sample."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from sqlalchemy import Row

from ingestion_assets.operations.health.inspection import Inspection
from ingestion_assets.operations.problems.model import Severity
from ingestion_assets.operations.problems.overview import Overview
from ingestion_assets.sweeps.status import PartitionStatus
from resources.packaged import read_version

_PARTITION_HELP = {
    "partition_age_seconds": "Since the last completed sweep.",
    "partition_late_seconds": "Since the earliest cron time that no completed sweep has answered.",
    "partition_stale_threshold_seconds": "How late it may be.",
    "partition_stale": "1 if it is later than that.",
    "partition_paused": "1 if an operator has paused its source.",
    "partition_quarantined_records": "Records quarantined by the last completed sweep.",
    "partition_held_rows": "Changes that the audit holds for approval.",
    "sweep_running": "1 if a run is sweeping it.",
    "sweep_pages": "Pages that the latest sweep has saved.",
    "sweep_records": "Records that the latest sweep has saved.",
    "sweep_expected_records": "Records that the latest sweep expects in all.",
    "sweep_resumes": "How often the latest sweep was resumed.",
}


@dataclass(frozen=True)
class InspectionCollector:
    inspection: Inspection
    undelivered: int

    def collect(self) -> Iterator[Metric]:
        inspection = self.inspection
        yield _gauge(
            "build_info", "Always 1. Its label is the product's version.", ["version"], [([read_version()], 1)]
        )
        parts = [([part.value], not fault) for part, fault in inspection.faults.items()]
        yield _gauge("up", "1 if the database, the daemon or the code location is well.", ["part"], parts)
        yield _single(
            "daemon_heartbeat_age_seconds", "Since the daemon last showed life.", inspection.heartbeat_age_seconds
        )
        yield _single("alerts_undelivered", "Messages that some alert URL has not had yet.", self.undelivered)
        yield from _collect_hosts(inspection.hosts)
        if review := inspection.review:
            problems = [([p.kind, p.subject, p.severity.value], p.since.timestamp()) for p in review.open_problems]
            labels = ["problem", "subject", "severity"]
            yield _gauge("problem_start_time_seconds", "When each open problem began.", labels, problems)
            counts = [([s.value], sum(p.severity is s for p in review.open_problems)) for s in Severity]
            yield _gauge("problems", "How many problems are open.", ["severity"], counts)
            yield from _collect_partitions(review.overview)
            if review.overview.config.marking:
                yield from _collect_codes(review.overview)


def _collect_partitions(overview: Overview) -> Iterator[Metric]:
    measured = [(list(vars(s.partition).values()), _measure(s)) for s in overview.partitions if s.is_configured]
    for name, documentation in _PARTITION_HELP.items():
        samples = [(labels, values.get(name)) for labels, values in measured]
        yield _gauge(name, documentation, ["source", "kind", "credential"], samples)


def _measure(status: PartitionStatus) -> dict[str, float | None]:
    values: dict[str, float | None] = {
        "partition_stale": status.is_stale,
        "partition_paused": status.is_paused,
        "partition_held_rows": status.held,
        "sweep_running": bool(status.holder),
    }
    if status.completed and status.completed.finished_at:
        values["partition_age_seconds"] = (datetime.now(UTC) - status.completed.finished_at).total_seconds()
        values["partition_quarantined_records"] = status.completed.quarantined
    if status.lateness and not status.is_paused:  # So that a pause silences a rule on lateness, as it does our alert.
        values["partition_late_seconds"] = max(status.lateness.seconds, 0)
        values["partition_stale_threshold_seconds"] = status.lateness.threshold_seconds
    if status.latest:
        counts = ("pages", "records", "expected_records", "resumes")
        values |= {f"sweep_{name}": getattr(status.latest, name) for name in counts}
    return values


def _collect_codes(overview: Overview) -> Iterator[Metric]:
    codes, marking = overview.codes, overview.config.marking
    states = [
        ([state], getattr(codes.backlog, state)) for state in ("new", "due", "processing", "errors", "held", "inbox")
    ]
    yield _gauge("codes_backlog", "Marking codes by what they wait for.", ["state"], states)
    yield _single("codes", "Marking codes in all.", codes.backlog.codes)
    late_seconds = codes.lateness.seconds if codes.lateness and not codes.pause else 0
    yield _single("codes_late_seconds", "Since the oldest waiting check fell due.", late_seconds)
    threshold = marking.settings.stale_threshold_seconds if marking else None
    yield _single("codes_stale_threshold_seconds", "How late that check may be.", threshold)


def _collect_hosts(hosts: Sequence[Row[Any]]) -> Iterator[Metric]:
    for name, column, documentation in (
        ("requests", "requests", "Slots taken from a host's request budget, retries included."),
        ("throttled_seconds", "waited_seconds", "Time that requests waited for the budget."),
        ("host_pauses", "pauses", "Times that a 429 or a lockout put the host in a cool-down."),
    ):
        counter = CounterMetricFamily(f"ingest_{name}", documentation, labels=["host"])
        for host in hosts:
            counter.add_metric([host.host], getattr(host, column))
        yield counter


def _single(name: str, documentation: str, value: float | None) -> Metric:
    return _gauge(name, documentation, [], [([], value)])


def _gauge(
    name: str, documentation: str, labels: list[str], samples: Iterable[tuple[list[str], float | None]]
) -> Metric:
    gauge = GaugeMetricFamily(f"ingest_{name}", documentation, labels=labels)
    for values, value in samples:
        if value is not None:
            gauge.add_metric(values, float(value))
    return gauge
