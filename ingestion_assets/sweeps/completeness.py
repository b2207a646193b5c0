"""Whether a sweep has everything. `_RULES` gives each fact and each pattern in the totals its level and its words."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from ingestion_assets.sweeps.fetcher import FetchedPage
from ingestion_assets.sweeps.storage.ledger import Sweep
from resources.cursors.boundary import EMPTY_LAST_PAGE, Fact, PageBoundary, PageMarker
from resources.cursors.strategies import MAX_EMPTY_FEED_PAGES
from resources.sources.connector import FetchResult


class Certainty(IntEnum):
    """From the best to the worst. A sweep is as certain as its worst finding."""

    WHOLE = 0
    """What it lacks is absent: stock becomes 0 at once where the list is complete by contract."""
    UNPROVEN = 1
    """Nothing shows a skip, or rules one out. A row must be absent from two sweeps in a row."""
    DOUBTFUL = 2
    """There are signs of a skip. Absence counts for nothing."""
    SHORT = 3
    """The supplier's own figures show a skip. Absence counts for nothing, and `complete_listing` fails."""


class Finding(NamedTuple):
    certainty: Certainty
    text: str


_SORT = " Ask for the list sorted by a unique key that never changes."
_SET_NEXT = " Set {where}.cursor.next, or next_header, to where the supplier names the next page."
_SENT_FEWER = "The supplier's total is {records_due} records, but it sent {records}."
_UNCHECKED = "The total could not be checked, because the page after it failed. {error}"

# By level, the worst first. A rule is a fact that a page reported, or a test of the tally of a listing that has ended.
# Its words take the fact's details, or the tally's fields. A listing that meets no rule is whole.
_RULES: dict[Certainty, dict[Fact | Callable[["Tally"], object], str]] = {
    Certainty.SHORT: {
        Fact.NEXT_ELSEWHERE: "{problem}, but its `{pointer}` says that there is more." + _SET_NEXT,
        Fact.TOTAL_MISSING: "{supplier}'s reply lacks {total}, so rows may be missing. Look for a proxy that drops it.",
        Fact.ALL_PARENTS_GONE: "No record came, and {count} parents answered 404. Check {where}.path.",
        Fact.FAILED_PAST_FULL_PAGE: (
            _UNCHECKED + " If this API always fails past its last page, set cursor.has_more or cursor.end_statuses."
        ),
        lambda t: t.has_total_fallen: "{change} A list that shrinks between two pages skips records.",
        lambda t: t.is_below_total: _SENT_FEWER,
        lambda t: t.repeated and t.records - t.repeated < (t.first_total or 0): (
            "The supplier's total is {first_total} records, but {repeated} of the {records} that it sent were "
            "repeats, so others were skipped." + _SORT
        ),
        lambda t: t.lacks_pages and not t.has_sound_total: (
            "The supplier's total is {pages_due} pages, but only {filled_pages} had records."
        ),
    },
    Certainty.DOUBTFUL: {
        Fact.REFUSED_PAST_TOTAL: (
            "The page after the total was refused with {status}, which may be a limit and not the end."
        ),
        Fact.SAVED_TOKEN_REFUSED: (
            "The saved token was answered with {status}, which ends the list, but it may only have expired."
        ),
        Fact.SAVED_TOKEN_SPENT: (
            "The saved token had no more records. If it is a scroll, they were used up: set same_token."
        ),
        Fact.BATCH_GONE: "Each of a batch's {count} SKUs answered 404. Check the path.",
        lambda t: t.repeated and not t.has_sound_total and not t.is_feed: (
            "{repeated} records came twice, so the list moved and others may have been skipped." + _SORT
        ),
    },
    Certainty.UNPROVEN: {
        Fact.ERROR_BESIDE_RECORDS: "A page's records came with an error, so some may be missing: {error}",
        Fact.NEXT_MISSING: "{problem}, so the first page was taken for the last." + _SET_NEXT,
        Fact.FAILED_PAST_SHORT_PAGE: _UNCHECKED,
        Fact.REPEATED_PAST_TOTAL: (
            "The page after the total repeated an earlier one, so the total could not be checked."
        ),
        Fact.PARENT_GONE: "A parent answered 404, so it was taken for gone and skipped.",
        Fact.SKU_GONE: "A SKU answered 404, so it was taken for gone and skipped.",
        lambda t: t.is_feed and t.pages - t.last_filled_page >= MAX_EMPTY_FEED_PAGES: (
            f"The revision still moved after {MAX_EMPTY_FEED_PAGES} empty pages. Set cursor.has_more to end it."
        ),
        lambda t: t.hollow_pages: "The revision moved on past an empty page, so changes may have been skipped.",
        lambda t: t.is_feed and t.pages == t.last_filled_page > 1 and not t.is_end_stated: (
            "The revision stood still on a page that had records, so there may be more. Set cursor.has_more."
        ),
        lambda t: not (t.records or t.is_feed or t.is_end_stated) and t.records_due is None: (
            "The list was empty, and there is no total of records to confirm that."
        ),
        lambda t: t.change: "{change} The list moved, so a record may have been skipped.",
        lambda t: t.relisted and not t.is_feed: (
            "{relisted} records came again on a later page. If they moved, others were skipped." + _SORT
        ),
        lambda t: t.pages > 1 and not t.is_feed and t.records_due is None: (
            "There is no total of records, so one that was skipped between two pages would not show."
        ),
        lambda t: t.pages > 1 and not t.is_feed and t.records_due is not None and not t.has_sound_total: (
            "The supplier's total is {records_due} records, but it sent {records}, so it proves nothing."
        ),
        lambda t: t.uncounted_pages and t.has_sound_total and not t.is_feed: (
            "Not every page stated the total, so a deletion and an insertion on the way would hide each other."
        ),
    },
    Certainty.WHOLE: {  # These are only warnings.
        Fact.HAS_MORE_MISSING: "`{expression}` matched nothing. Check {where}.cursor.has_more.",
        Fact.DATE_MISSING: (
            "No record of a page has a date at `{expression}`. Without any, every sweep is full. "
            "Check {where}.cursor.field and date_format."
        ),
        Fact.NEXT_MISSING_AT_TOTAL: "{problem}, so the first page was taken for the last." + _SET_NEXT,
        Fact.LOOKUP_UNMATCHED: "lookups.{name} has no entry {key}.",
    },
}


def judge(marker: PageMarker, tally: "Tally | None" = None) -> list[Finding]:
    """What the rules say of a page's facts, and of the tally if the page ends a listing. The worst comes first."""
    findings = []
    for certainty, rules in _RULES.items():
        for rule, words in rules.items():
            if isinstance(rule, Fact):
                findings += [Finding(certainty, words.format(**seen)) for fact, seen in marker.facts if fact is rule]
            elif tally and rule(tally):
                findings.append(Finding(certainty, words.format(**asdict(tally))))
    return findings


class Tally(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one listing has sent, and what it has claimed. It is stored, so a field must keep its name."""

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
        """If more records came than the total, it is capped or wrong."""
        return self.records_due is not None and self.records - self.repeated <= self.records_due

    @property
    def is_below_total(self) -> bool:
        return self.records < (self.records_due or 0)

    @property
    def lacks_pages(self) -> bool:
        """Some servers count one page too many, so the last may be empty."""
        return self.filled_pages + (self.filled_pages == self.last_filled_page) < (self.pages_due or 0)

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


class Evidence(msgspec.Struct, frozen=True):
    """What a sweep has learnt so far. It is saved with each page."""

    tally: Tally = Tally()
    """Of the listing under way."""
    certainty: Certainty = Certainty.WHOLE
    reason: str | None = None
    """The first finding of that certainty."""
    total_change: str | None = None
    answered_steps: frozenset[str] = frozenset()
    """The steps with `for_each` in which at least one parent had a record."""
    skipped_by_step: dict[str, int] = {}
    listings: int = 0
    """How many have ended."""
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
        tally, total_change = self.tally.add_page(boundary, marker, repeated=repeated, relisted=relisted), None
        is_judged = page.ends_listing and not marker.is_stable
        if is_judged:
            if tally.is_feed and not is_full and tally.filled_pages == tally.last_filled_page:
                tally = replace(tally, records_due=None)  # It may be the size of the catalog, not of the changes.
            total_change = tally.change or (_SENT_FEWER.format(**asdict(tally)) if tally.is_below_total else None)
        evidence = replace(
            self,
            tally=Tally() if page.ends_listing else tally,
            total_change=total_change or self.total_change,
            listings=self.listings + page.ends_listing,
        )
        worst = next(iter(judge(marker, tally if is_judged else None)), None)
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
                (finding,) = judge(EMPTY_LAST_PAGE.with_fact(Fact.ALL_PARENTS_GONE, count=skipped, where=step))
                return replace(self, certainty=max(self.certainty, finding.certainty), reason=finding.text)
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


def estimate_records_left(following: PageBoundary) -> int | None:
    if following.done:
        return 0
    if following.total_records is not None:
        return max(following.total_records - following.offset, 0)
    if following.total_pages is not None:
        pages_read = following.page_number - 1
        return max(following.total_pages - pages_read, 0) * following.offset // pages_read
    return None
