"""The ways in which suppliers page. Strategies do no I/O and keep no state."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from typing import Any

from resources.cursors.boundary import CursorKind, PageBoundary, PageMarker
from resources.formats.dates import format_date_like, parse_date

# How many empty pages in a row end a listing: among the pages that the totals promise, beyond them while records are
# still owed, and in a feed whose revision keeps moving.
_MAX_EMPTY_PAGES_WITHIN_TOTAL = 100
_MAX_EMPTY_PAGES_BEYOND_TOTAL = 3
MAX_EMPTY_FEED_PAGES = 20


class CursorStrategy(ABC):
    """Turns one page's boundary and marker into the next page's boundary."""

    kind: CursorKind

    def initial(self, watermark: str | None = None) -> PageBoundary:
        """The first page: of everything, or of the changes since an earlier sweep's watermark."""
        return PageBoundary(kind=self.kind)

    @abstractmethod
    def advance(self, previous: PageBoundary, marker: PageMarker) -> PageBoundary:
        """The next page, or a boundary that is `done`."""

    def predict(self, boundary: PageBoundary) -> PageBoundary | None:
        """The page after this one, if it can be requested before this one is answered."""
        return None

    def compute_watermark(self, final: PageBoundary, started_at: datetime) -> str | None:
        """Where the next sweep starts. None makes it a full one."""
        return None


class PageOffsetStrategy(CursorStrategy):
    """Numbered pages, or offsets. A short page is never the end, and a total is checked by asking past it."""

    kind: CursorKind = "page_offset"

    def __init__(self, *, by_offset: bool = False) -> None:
        self._by_offset = by_offset

    def advance(self, previous: PageBoundary, marker: PageMarker) -> PageBoundary:
        following = _step(previous, marker, token=marker.next_token, done=False)
        if self._by_offset and not marker.record_count:  # Or it would ask for the same empty page again.
            following = replace(following, offset=following.offset + following.page_size)
        if marker.is_last is not None:
            return following
        has_totals = following.total_pages is not None or following.total_records is not None
        is_past_end = marker.may_be_last or (has_totals and not self._is_within_total(following))
        return replace(following, is_past_end=is_past_end, done=not self._is_worth_asking(following))

    def _is_within_total(self, boundary: PageBoundary) -> bool:
        if boundary.total_pages is not None:
            return boundary.page_number <= boundary.total_pages
        passed = boundary.offset if self._by_offset else (boundary.page_number - 1) * boundary.page_size
        return 0 < passed < (boundary.total_records or 0)

    def _is_worth_asking(self, boundary: PageBoundary) -> bool:
        if not boundary.empty_pages:
            return True
        if self._by_offset and not boundary.page_size:
            return False
        if self._is_within_total(boundary):
            return boundary.empty_pages < _MAX_EMPTY_PAGES_WITHIN_TOTAL
        return boundary.is_owed and boundary.empty_pages < _MAX_EMPTY_PAGES_BEYOND_TOTAL

    def predict(self, boundary: PageBoundary) -> PageBoundary | None:
        if self._by_offset or boundary.token is not None or boundary.page_number >= (boundary.total_pages or 0):
            return None
        return replace(boundary, page_number=boundary.page_number + 1)


class OpaqueStrategy(CursorStrategy):
    """Each reply names the next page, by a token or a link."""

    kind: CursorKind = "opaque"

    def advance(self, previous: PageBoundary, marker: PageMarker) -> PageBoundary:
        # Some APIs end by handing back the same token with no records.
        is_spent = marker.next_token == previous.token and not marker.record_count
        return _step(previous, marker, token=marker.next_token, done=not marker.next_token or is_spent)


class ScrollStrategy(CursorStrategy):
    """The token may stay the same while the server moves on. An empty page ends it."""

    kind: CursorKind = "opaque"

    def advance(self, previous: PageBoundary, marker: PageMarker) -> PageBoundary:
        done = not (marker.next_token and marker.record_count)
        return _step(previous, marker, token=marker.next_token, done=done, is_scroll=True)


class IsoDateStrategy(CursorStrategy):
    """Changes since a date. The date stays put while `paging` walks the pages, so ties cannot loop."""

    kind: CursorKind = "iso_date"

    def __init__(self, paging: CursorStrategy, *, overlap: timedelta, timezone: tzinfo) -> None:
        self._paging = paging
        self._overlap = overlap
        self._timezone = timezone

    def initial(self, watermark: str | None = None) -> PageBoundary:
        return replace(self._paging.initial(), kind=self.kind, high_watermark=watermark)

    def advance(self, previous: PageBoundary, marker: PageMarker) -> PageBoundary:
        following = self._paging.advance(previous, marker)
        dates = [date for date in (previous.extra.get("newest_date"), marker.newest_date) if date]
        return replace(following, extra={**following.extra, "newest_date": max(dates, key=self._parse, default=None)})

    def predict(self, boundary: PageBoundary) -> PageBoundary | None:
        return self._paging.predict(boundary)

    def compute_watermark(self, final: PageBoundary, started_at: datetime) -> str | None:
        newest = final.extra.get("newest_date")
        if newest is None:
            return final.high_watermark
        # A record on an early page may have changed while later ones were read, so the start caps it.
        watermark = min(self._parse(newest), started_at) - self._overlap
        if final.high_watermark and watermark <= self._parse(final.high_watermark):
            return final.high_watermark
        return format_date_like(watermark, newest, self._timezone)

    def _parse(self, text: str) -> datetime:
        return parse_date(text, self._timezone)


class RevisionStrategy(CursorStrategy):
    """A feed of changes. Each reply names the revision to ask from next, until that stands still."""

    kind: CursorKind = "revision"

    def initial(self, watermark: str | None = None) -> PageBoundary:
        return PageBoundary(kind=self.kind, revision=watermark)

    def advance(self, previous: PageBoundary, marker: PageMarker) -> PageBoundary:
        revision = marker.revision or previous.revision
        following = _step(previous, marker, revision=revision, done=revision == previous.revision)
        if marker.is_last is None and following.empty_pages >= MAX_EMPTY_FEED_PAGES:
            return replace(following, done=True)
        return following

    def compute_watermark(self, final: PageBoundary, started_at: datetime) -> str | None:
        return final.revision


class ListingsStrategy(CursorStrategy):
    """Several lists in a row, such as prices and then stock, each paged by `paging`."""

    def __init__(self, paging: CursorStrategy, listings: Sequence[str]) -> None:
        self.kind = paging.kind
        self._paging = paging
        self._listings = listings

    def initial(self, watermark: str | None = None) -> PageBoundary:
        first, *pending = self._listings
        return replace(self._paging.initial(watermark), listing=first, extra={"pending": pending})

    def advance(self, previous: PageBoundary, marker: PageMarker) -> PageBoundary:
        following = self._paging.advance(previous, marker)
        pending = [*marker.listings, *previous.extra.get("pending", ())]
        if not (following.done and pending):
            return replace(following, extra={**following.extra, "pending": pending})
        return PageBoundary(
            kind=following.kind,
            listing=pending[0],
            high_watermark=following.high_watermark,
            revision=following.revision,
            extra={**following.extra, "pending": pending[1:]},
        )

    def predict(self, boundary: PageBoundary) -> PageBoundary | None:
        return self._paging.predict(boundary)

    def compute_watermark(self, final: PageBoundary, started_at: datetime) -> str | None:
        return self._paging.compute_watermark(final, started_at)


def _step(previous: PageBoundary, marker: PageMarker, *, done: bool, **changes: Any) -> PageBoundary:
    offset = previous.offset + marker.record_count
    last_filled_page = previous.page_number if marker.record_count else previous.page_number - previous.empty_pages - 1
    return replace(
        previous,
        page_number=previous.page_number + 1,
        offset=offset,
        done=done if marker.is_last is None else marker.is_last,
        total_pages=_choose_total(previous.total_pages, marker.total_pages, last_filled_page),
        total_records=_choose_total(previous.total_records, marker.total_records, offset),
        page_size=max(previous.page_size, marker.record_count),
        empty_pages=0 if marker.record_count + marker.removed_count else previous.empty_pages + 1,
        is_past_end=False,
        extra={**previous.extra, **marker.extra},
        **changes,
    )


def _choose_total(known: int | None, claimed: int | None, reached: int) -> int | None:
    """Many APIs count only for the first page, and send nothing or 0 after it."""
    is_believable = claimed is not None and (known is None or claimed >= reached)
    return claimed if is_believable else known
