"""One sweep's figures, what it held and why it failed, in words that hold no secret."""

from dataclasses import dataclass
from datetime import datetime

import msgspec
from sqlalchemy.exc import DBAPIError

from resources.database.engine import describe_database_error
from resources.errors import IngestError, LockLostError, SweepError, is_rejection
from resources.redaction import explain_error, shorten
from resources.settings.source import Credential, Partition
from resources.text import format_count, format_duration

ENTITY_NAMES = {"product": "products", "price": "prices", "stock": "stock"}


class AuditFinding(msgspec.Struct, frozen=True):
    """One rule's held changes. It is stored."""

    sort: str
    noun: str
    rows: int
    of: int
    reasons: dict[str, int]
    examples: list[str]
    factors: dict[str, float] = {}
    """By reason, the median of the new values over the old."""

    def describe(self) -> str:
        examples = f"For example: {'; '.join(self.examples)}."
        if self.sort == "cut":
            return f"The file stops in the middle of a line, unlike its last version, so it may be cut off. {examples}"
        reasons = ", ".join(
            f"{rows:,} {reason}{_describe_factor(self.factors.get(reason))}" for reason, rows in self.reasons.items()
        )
        if self.sort == "absence":
            return f"{self.rows:,} of {self.of:,} {self.noun} are missing. {examples}"
        return f"{self.rows:,} of {self.of:,} {self.noun} changed at once: {reasons}. {examples}"


def _describe_factor(factor: float | None) -> str:
    return f" by a factor of {float(f'{max(factor, 1 / factor):.3g}'):,g}" if factor else ""


class Hold(msgspec.Struct, frozen=True):
    """A row of the table `hold`."""

    sweep_id: int
    since: datetime
    number: int
    alert_number: int
    rows: int
    findings: list[AuditFinding]


@dataclass(frozen=True, kw_only=True)
class SweepFigures:
    """Columns of the `sweeps` view, which documents them."""

    sweep_id: int
    state: str
    is_full: bool
    stale_threshold_seconds: int
    started_at: datetime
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
    watermark: str | None
    shortfall: str | None
    caveat: str | None
    missing: int | None = None
    counts: dict[str, dict[str, int]] | None = None
    skipped_parents: int = 0
    held: int = 0
    verdict: str | None = None


@dataclass(frozen=True, kw_only=True)
class SweepSummary(SweepFigures):
    """A sweep as people are shown it."""

    kind: str
    run_id: str
    updated_at: datetime
    resumes: int
    waiting_for: str | None
    records_per_second: float | None
    eta_seconds: float | None
    active_seconds: float | None = None

    @property
    def counts_by_entity(self) -> dict[str, dict[str, int]]:
        """Added, changed and retired, for each of the kind's views. Empty for a sweep that did not count them apart."""
        if self.counts is None:
            return {}
        return {
            ENTITY_NAMES[entity]: {
                action: self.counts.get(entity, {}).get(action, 0) for action in ("added", "changed", "retired")
            }
            for entity in (("product",) if self.kind == "catalog" else ("price", "stock"))
        }

    def describe_progress(self) -> str:
        records = format_count(self.records, "record")
        if self.expected_records:
            records = f"{self.records:,} of about {format_count(max(self.expected_records, self.records), 'record')}"
        parts = [f"Saved: {format_count(self.pages, 'page')}, {records}"]
        if rate := self.records_per_second:
            parts.append(f"{rate:,.0f} a second" if rate > 10 else f"{rate:.2g} a second")
        if self.eta_seconds:
            parts.append(f"ETA {format_duration(self.eta_seconds)}")
        if self.resumes:
            parts.append(f"resumes so far: {self.resumes:,}")
        return f"{'; '.join(parts)}. {self.waiting_for or ''}".strip()

    def describe_stop(self, *, is_scheduled: bool) -> str:
        """For a sweep that a person has terminated."""
        kept = f"What it saved is kept: {format_count(self.pages, 'page')}." if self.pages else "It had saved no page."
        tick = "at its schedule's next tick, or " * is_scheduled
        return f"{kept} It goes on from page {self.pages + 1:,} {tick}when it is launched."

    def describe_result(self) -> str:
        """What follows the partition's name, once the sweep has ended."""
        confirmed = {entity: counts.get("confirmed") for entity, counts in (self.counts or {}).items()}
        if self.verdict == "rejected" and self.message:
            return f"was not read. {self.message}"
        if confirmed and None not in confirmed.values():
            named = [
                f"{ENTITY_NAMES[entity]}: " * (entity != "product") + f"{rows:,}" for entity, rows in confirmed.items()
            ]
            held = f"; {self.held:,} still held" if self.held else ""
            return f"is unchanged; {'; '.join(f'{rows} confirmed' for rows in sorted(named))}{held}."
        outcome = "ended with records missing" if self.shortfall else "is complete"
        held = f", {self.held:,} held" if self.held else ""
        resumed = f", resumed from page {self.resumed_from:,}" if self.resumed_from else ""
        skipped = f"; {format_count(self.skipped_parents, 'parent')} gone and skipped" if self.skipped_parents else ""
        changes = "{added:,} added, {changed:,} changed, {retired:,} retired"
        by_entity = self.counts_by_entity
        rows = f"{changes.format(**vars(self))},"
        if len(by_entity) > 1:
            rows = " ".join(f"{name}: {changes.format(**counts)};" for name, counts in by_entity.items())
        return (
            f"{outcome} ({'full' if self.is_full else 'changes only'}{resumed}): "
            f"{format_count(self.pages, 'page')}, {format_count(self.records, 'record')}; "
            f"{rows} {self.quarantined:,} quarantined, {format_count(self.duplicates, 'duplicate')}{held}{skipped}."
        )

    def describe_missing(self) -> str | None:
        if not self.missing:
            return None
        rows = format_count(self.missing, "product" if self.kind == "catalog" else "price or stock row")
        return f"Absent for the first time: {rows}. What the next full sweep lacks too is retired."


def make_safe(credential: Credential, text: str) -> str:
    return shorten(credential.secrets.conceal(text), 1000)


def explain_failure(
    error: Exception, partition: Partition, page: int, credential: Credential, is_dry_run: bool
) -> IngestError:
    if isinstance(error, DBAPIError):
        error = SweepError(f"PostgreSQL could not save it: {describe_database_error(error)}.")
    sentences = [f"{partition}, page {page}:", explain_error(error, credential.secrets)]
    if is_rejection(error) and credential.variables:
        sentences.append(f"The credential is in {' and '.join(credential.variables)}.")
    if page > 1 and not (is_dry_run or isinstance(error, LockLostError)):  # That one says so itself.
        sentences.append("Earlier pages are saved, and the next run resumes here.")
    # The error is reused for its type. Its traceback is dropped, as the frames hold secrets.
    failure = error if isinstance(error, IngestError) else SweepError()
    failure.args = (" ".join(sentences),)
    failure.__cause__ = failure.__context__ = failure.__traceback__ = None
    return failure
