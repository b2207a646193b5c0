"""The status page: one look that says whether anything is wrong. It changes nothing, and needs no Dagster."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal
from urllib.parse import urlencode

from starlette.responses import Response

from ingestion_assets.operations.health.inspection import Inspection, Part
from ingestion_assets.operations.health.watchdog import PartWatch, Watchdog
from ingestion_assets.operations.problems.model import Alerting, Problem, Severity, name_asset
from ingestion_assets.operations.problems.review import Review, list_problems_of, list_progress_notes
from ingestion_assets.operations.problems.rules import RULES
from ingestion_assets.runs.pauses import CODES
from ingestion_assets.sweeps.status import PartitionStatus
from ingestion_assets.sweeps.summary import SweepSummary
from ingestion_assets.web.visit import Visit
from resources.text import format_count

Tone = Literal["error", "warning", "notice", "busy", "well", "idle"]

_TONES_IN_ORDER: list[Tone] = ["error", "warning", "notice", "busy", "idle", "well"]
_STATE_TONES: dict[str, Tone] = {
    "complete": "well",
    "running": "busy",
    "waiting": "busy",
    "paused": "notice",
    "failed": "warning",
    "interrupted": "warning",
    "records missing": "error",
    "rejected": "warning",
    "undone": "warning",
    "held": "error",
}
_PART_NAMES = {Part.DATABASE: "Database", Part.DAEMON: "Dagster daemon", Part.LOCATION: "Code location"}
_RECENT = timedelta(days=1)


@dataclass(frozen=True)
class Badge:
    text: str
    tone: Tone


@dataclass(frozen=True)
class PartitionRow:
    status: PartitionStatus
    path: str
    badges: list[Badge]
    notes: list[str]

    @property
    def rank(self) -> int:
        """Those with trouble come first. The rest keep the config's order, so that rows do not jump about."""
        return min(_TONES_IN_ORDER.index("busy"), *(_TONES_IN_ORDER.index(badge.tone) for badge in self.badges))


def show_status(visit: Visit, watchdog: Watchdog) -> Response:
    inspection, watches = watchdog.inspector.inspect(), watchdog.watches
    outboxes = filter(None, (inspection.outbox, watchdog.outbox_file.outbox))
    undelivered = list(filter(None, (outbox.describe_undelivered() for outbox in outboxes)))
    review = inspection.review
    outages = [
        watches[part].describe(inspection)
        for part, fault in inspection.faults.items()
        if fault and not _is_starting(watches[part], inspection)
    ]
    problems = outages + (list_problems(review) if review else [])
    rows = list_rows(review) if review else []
    return visit.render(
        "status.html",
        verdict=_sum_up(problems, is_running=inspection.faults == dict.fromkeys(Part), is_mute=bool(undelivered)),
        parts=[(name, _judge_part(inspection, watches[part])) for part, name in _PART_NAMES.items()],
        undelivered=undelivered,
        problems=problems,
        rows=sorted(rows, key=lambda row: row.rank),
        codes=review.overview.codes if review and review.overview.config.marking else None,
        code_badges=list(_list_code_badges(review)) if review else [],
        ended=_list_recently_ended(review) if review else [],
    )


def list_problems(review: Review) -> list[Problem]:
    """Those that get a card. The rest are notes in their partitions' rows."""
    return [problem for problem in review.distinct_problems if problem.is_fault or problem.alerting is Alerting.DAILY]


def list_rows(review: Review) -> list[PartitionRow]:
    return [_make_row(status, review) for status in review.overview.partitions]


def judge_sweep(sweep: SweepSummary) -> Badge:
    state = sweep.verdict or ("records missing" if sweep.shortfall else sweep.state)
    return Badge(state, _STATE_TONES.get(state, "idle"))


def _sum_up(problems: list[Problem], *, is_running: bool, is_mute: bool) -> Badge:
    faults = [problem for problem in problems if problem.is_fault]
    if faults:
        is_grave = any(problem.severity is Severity.ERROR for problem in faults)
        return Badge(format_count(len(faults), "open problem"), "error" if is_grave else "warning")
    if not is_running:
        return Badge("Waiting for Dagster to start", "busy")
    if is_mute:
        return Badge("Alerts are not getting through", "warning")
    return Badge("Some work is paused", "notice") if problems else Badge("Nothing is wrong", "well")


def _judge_part(inspection: Inspection, watch: PartWatch) -> Badge:
    if watch.part not in inspection.faults:
        return Badge("unknown", "idle")
    if not inspection.faults[watch.part]:
        return Badge("up", "well")
    return Badge("starting", "busy") if _is_starting(watch, inspection) else Badge("down", "error")


def _is_starting(watch: PartWatch, inspection: Inspection) -> bool:
    return watch.is_in_grace(inspection.grace_seconds[watch.part])


def _make_row(status: PartitionStatus, review: Review) -> PartitionRow:
    problems = list_problems_of(status.partition, review)
    badges = list(_list_problem_badges(problems))
    tone = _STATE_TONES.get(status.state, "idle")
    if status.state not in (badge.text for badge in badges):
        badges.insert(0, Badge(status.state, "idle" if badges and tone == "well" else tone))
    notes = [problem.cause for problem in problems if not problem.is_fault and problem.alerting is Alerting.SILENT]
    if status.state != "running":  # A running sweep has its progress bar.
        notes += list_progress_notes(status, review.overview)
    elif status.latest and status.latest.waiting_for:
        notes.append(status.latest.waiting_for)
    query = urlencode({"view": "partitions", "partition": status.partition.credential})
    return PartitionRow(status, f"/assets/{name_asset(status.partition)}?{query}", badges, notes)


def _list_problem_badges(problems: list[Problem]) -> Iterator[Badge]:
    tones: dict[Severity, Tone] = {Severity.ERROR: "error", Severity.WARNING: "warning"}
    return (Badge(RULES[p.kind].label, tones[p.severity]) for p in problems if p.is_fault and p.kind in RULES)


def _list_code_badges(review: Review) -> Iterator[Badge]:
    codes = review.overview.codes
    badges = list(_list_problem_badges([problem for problem in review.open_problems if problem.subject == CODES]))
    if codes.pause:
        yield Badge("paused", "notice")
    elif codes.backlog.processing:
        yield Badge("checking", "busy")
    elif not badges:
        yield Badge("waiting", "busy") if codes.lateness else Badge("up to date", "well")
    yield from badges


def _list_recently_ended(review: Review) -> list[Problem]:
    since = datetime.now(UTC) - _RECENT
    ended = [(p.ending.at, p) for p in review.problems if p.ending and p.ending.at > since and p.is_fault]
    return [problem for _, problem in sorted(ended, key=lambda pair: pair[0], reverse=True)]
