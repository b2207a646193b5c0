"""Whether a sweep has everything, judged by the supplier's own figures."""

from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from ingestion_assets.sweeps.fetcher import FetchedPage
from ingestion_assets.sweeps.storage.ledger import Sweep
from resources.cursors.boundary import Certainty, Finding, PageBoundary, PageMarker
from resources.cursors.strategies import MAX_EMPTY_FEED_PAGES
from resources.sources.connector import FetchResult

_SORT = "Ask for the list sorted by a unique key that never changes."


class Tally(msgspec.Struct, frozen=True, omit_defaults=True):
    is_feed: bool = False
    pages: int = 0
    filled_pages: int = 0
    last_filled_page: int = 0
    records: int = 0
    repeated: int = 0
    """Records that an earlier page had, with the same values."""
    relisted: int = 0
    """Records that an earlier page had, with any values."""
    first_total: int | None = None
    records_due: int | None = None
    """The greatest total of records that was claimed."""
    pages_due: int | None = None
    change: str | None = None
    """How a total last moved."""
    has_total_fallen: bool = False
    uncounted_pages: int = 0
    """Pages with records that did not state the whole list's total."""
    hollow_pages: int = 0
    """Pages of a feed that moved its revision on, and had no changes."""
    is_end_stated: bool = False
    """Whether the last page said that it was the last."""

    @classmethod
    def of_saved_pages(cls, boundary: PageBoundary) -> "Tally":
        """For a sweep that has just begun, or was begun by a release which kept no tally."""
        pages, total = boundary.page_number - 1, boundary.total_records
        return cls(boundary.is_feed, pages, pages, pages, boundary.offset, 0, 0, total, total, boundary.total_pages)

    @property
    def has_sound_total(self) -> bool:
        """A total that more records have passed is capped or wrong."""
        return self.records_due is not None and self.records - self.repeated <= self.records_due

    def add_page(self, boundary: PageBoundary, marker: PageMarker, *, repeated: int, relisted: int) -> "Tally":
        count = marker.record_count + (marker.removed_count if boundary.is_feed else 0)
        is_moving = marker.revision not in (None, boundary.revision)
        counted = replace(
            self,
            is_feed=boundary.is_feed,
            pages=self.pages + 1,
            filled_pages=self.filled_pages + bool(count),
            last_filled_page=self.pages + 1 if count else self.last_filled_page,
            records=self.records + count,
            repeated=self.repeated + (0 if boundary.is_feed else repeated),
            relisted=self.relisted + relisted,
            hollow_pages=self.hollow_pages + (is_moving and not count and not marker.is_last),
            is_end_stated=bool(marker.is_last),
        )
        if self.pages and boundary.is_feed:  # Only the first total says what is due. Later ones are what remains.
            return counted
        return counted._note_records_claimed(marker.total_records, count)._note_pages_claimed(marker.total_pages)

    def _note_records_claimed(self, claimed: int | None, on_page: int) -> "Tally":
        due = self.records_due
        uncounted = replace(self, uncounted_pages=self.uncounted_pages + bool(on_page))
        if claimed is None:
            return uncounted
        if due is None:
            return replace(self, first_total=claimed, records_due=claimed)
        if claimed == due:
            return self
        is_what_remains = due - claimed in (self.records, self.records - on_page)
        is_only_this_page = claimed == 0 or (claimed < self.records and claimed <= on_page)
        if is_what_remains or is_only_this_page:
            return uncounted
        return replace(self._note_change(due, claimed, "records"), records_due=max(due, claimed))

    def _note_pages_claimed(self, claimed: int | None) -> "Tally":
        due = self.pages_due
        if not claimed or claimed == due:
            return self
        if due is None:
            return replace(self, pages_due=claimed)
        changed = self if self.records_due is not None else self._note_change(due, claimed, "pages")
        return replace(changed, pages_due=max(due, claimed))

    def _note_change(self, old: int, new: int, unit: str) -> "Tally":
        change = f"The supplier's total changed from {old} to {new} {unit} during the sweep."
        return replace(self, change=change, has_total_fallen=self.has_total_fallen or new < old)


def estimate_records_left(following: PageBoundary) -> int | None:
    if following.done:
        return 0
    if following.total_records is not None:
        return max(following.total_records - following.offset, 0)
    if following.total_pages is not None:
        pages_read = following.page_number - 1
        return max(following.total_pages - pages_read, 0) * following.offset // pages_read
    return None


def _fewer_than_the_total(tally: Tally) -> str | None:
    if tally.records < (tally.records_due or 0):
        return f"The supplier's total is {tally.records_due} records, but it sent {tally.records}."
    return None


def _total_fell(tally: Tally) -> str | None:
    return f"{tally.change} A list that shrinks between two pages skips records." if tally.has_total_fallen else None


def _repeats_made_up_the_total(tally: Tally) -> str | None:
    if tally.repeated and tally.records - tally.repeated < (tally.first_total or 0):
        return (
            f"The supplier's total is {tally.first_total} records, but {tally.repeated} of the {tally.records} that "
            f"it sent were repeats, so others were skipped. {_SORT}"
        )
    return None


def _pages_were_missing(tally: Tally) -> str | None:
    # Some servers count one page too many, so the last may be empty.
    filled = tally.filled_pages + (tally.filled_pages == tally.last_filled_page)
    if not tally.has_sound_total and filled < (tally.pages_due or 0):
        return f"The supplier's total is {tally.pages_due} pages, but only {tally.filled_pages} had records."
    return None


def _repeats_without_a_total(tally: Tally) -> str | None:
    if tally.repeated and not tally.has_sound_total and not tally.is_feed:
        return f"{tally.repeated} records came twice, so the list moved and others may have been skipped. {_SORT}"
    return None


def _feed_never_stood_still(tally: Tally) -> str | None:
    if tally.is_feed and tally.pages - tally.last_filled_page >= MAX_EMPTY_FEED_PAGES:
        return f"The revision still moved after {MAX_EMPTY_FEED_PAGES} empty pages. Set cursor.has_more to end it."
    return None


def _feed_had_gaps(tally: Tally) -> str | None:
    if tally.hollow_pages:
        return "The revision moved on past an empty page, so changes may have been skipped."
    return None


def _feed_stood_still_on_records(tally: Tally) -> str | None:
    if tally.is_feed and tally.pages == tally.last_filled_page > 1 and not tally.is_end_stated:
        return "The revision stood still on a page that had records, so there may be more. Set cursor.has_more."
    return None


def _nothing_came(tally: Tally) -> str | None:
    if not (tally.records or tally.is_feed or tally.is_end_stated) and tally.records_due is None:
        return "The list was empty, and there is no total of records to confirm that."
    return None


def _total_grew(tally: Tally) -> str | None:
    return tally.change and f"{tally.change} The list moved, so a record may have been skipped."


def _records_moved_between_pages(tally: Tally) -> str | None:
    if tally.relisted and not tally.is_feed:
        return f"{tally.relisted} records came again on a later page. If they moved, others were skipped. {_SORT}"
    return None


def _nothing_to_check_by(tally: Tally) -> str | None:
    if tally.pages == 1 or tally.is_feed or tally.has_sound_total:
        return None
    if tally.records_due is None:
        return "There is no total of records, so one that was skipped between two pages would not show."
    return f"The supplier's total is {tally.records_due} records, but it sent {tally.records}, so it proves nothing."


def _total_was_not_restated(tally: Tally) -> str | None:
    if tally.uncounted_pages and tally.has_sound_total and not tally.is_feed:
        return "Not every page stated the total, so a deletion and an insertion on the way would hide each other."
    return None


_RULES: tuple[tuple[Certainty, Callable[[Tally], str | None]], ...] = (
    (Certainty.SHORT, _total_fell),
    (Certainty.SHORT, _fewer_than_the_total),
    (Certainty.SHORT, _repeats_made_up_the_total),
    (Certainty.SHORT, _pages_were_missing),
    (Certainty.DOUBTFUL, _repeats_without_a_total),
    (Certainty.UNPROVEN, _feed_never_stood_still),
    (Certainty.UNPROVEN, _feed_had_gaps),
    (Certainty.UNPROVEN, _feed_stood_still_on_records),
    (Certainty.UNPROVEN, _nothing_came),
    (Certainty.UNPROVEN, _total_grew),
    (Certainty.UNPROVEN, _records_moved_between_pages),
    (Certainty.UNPROVEN, _nothing_to_check_by),
    (Certainty.UNPROVEN, _total_was_not_restated),
)


def judge_listing(tally: Tally) -> Iterator[Finding]:
    """What the rules say of a listing that has ended, the worst first. If they say nothing, it is whole."""
    return (Finding(certainty, text) for certainty, rule in _RULES if (text := rule(tally)))


class Evidence(msgspec.Struct, frozen=True):
    """What a sweep has learnt so far. It is saved with each page."""

    tally: Tally = Tally()
    """Of the listing under way."""
    certainty: Certainty = Certainty.WHOLE
    reason: str | None = None
    """The first finding of that certainty."""
    total_change: str | None = None
    answered_steps: frozenset[str] = frozenset()
    """Those with a parent under which a record came."""
    skipped_by_step: dict[str, int] = {}
    listings: int = 0
    """Those that have ended."""
    has_whole_prices: bool = False
    """Whether a record holds all its SKU's prices."""

    @classmethod
    def load(cls, sweep: Sweep, boundary: PageBoundary) -> "Evidence":
        if sweep.evidence:
            return msgspec.convert(sweep.evidence, cls)
        certainty = Certainty.DOUBTFUL if sweep.total_change else Certainty.WHOLE
        return cls(Tally.of_saved_pages(boundary), certainty, sweep.total_change, sweep.total_change)

    def add_page(self, page: FetchedPage, repeated: int, relisted: int, *, is_full: bool) -> "Evidence":
        evidence = self._add_findings(page, repeated, relisted, is_full=is_full)._note_parent(page.result)
        return evidence._judge_steps() if page.following.done and is_full else evidence

    def _add_findings(self, page: FetchedPage, repeated: int, relisted: int, *, is_full: bool) -> "Evidence":
        boundary, marker = page.boundary, page.result.marker
        findings = list(marker.findings)
        tally, total_change = self.tally.add_page(boundary, marker, repeated=repeated, relisted=relisted), None
        if page.ends_listing and not marker.is_stable:
            if tally.is_feed and not is_full and tally.filled_pages == tally.last_filled_page:
                tally = replace(tally, records_due=None)  # It may be the size of the catalog, not of the changes.
            findings += judge_listing(tally)
            total_change = tally.change or _fewer_than_the_total(tally)
        evidence = replace(
            self,
            tally=Tally() if page.ends_listing else tally,
            total_change=total_change or self.total_change,
            listings=self.listings + page.ends_listing,
        )
        worst = max(findings, key=lambda finding: finding.certainty, default=None)
        if worst is None or worst.certainty <= self.certainty:
            return evidence
        reason = f"In {name}: {worst.text}" if (name := page.result.title or boundary.listing) else worst.text
        return replace(evidence, certainty=worst.certainty, reason=reason)

    def _note_parent(self, result: FetchResult) -> "Evidence":
        if result.step is None:
            return self
        skipped = self.skipped_by_step.get(result.step, 0) + result.skipped_parents
        answered = self.answered_steps | ({result.step} if result.marker.record_count else set())
        return replace(self, answered_steps=answered, skipped_by_step=self.skipped_by_step | {result.step: skipped})

    def _judge_steps(self) -> "Evidence":
        for step, skipped in self.skipped_by_step.items():
            if skipped and step not in self.answered_steps:
                reason = f"No record came, and {skipped} parents answered 404. Check {step}.path."
                return replace(self, certainty=Certainty.SHORT, reason=reason)
        return self

    def rewrite(self, make_safe: Callable[[str], str]) -> "Evidence":
        return replace(self, reason=self.reason and make_safe(self.reason))

    @property
    def shortfall(self) -> str | None:
        return self.reason if self.certainty is Certainty.SHORT else None

    @property
    def caveat(self) -> str | None:
        if self.certainty is Certainty.DOUBTFUL:
            return f"{self.reason} Nothing was retired or set to 0."
        return self.reason if self.certainty is Certainty.UNPROVEN else None
