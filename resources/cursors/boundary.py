"""Where a sweep stands, what a page says about the next one, and when a position has gone stale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Literal

from resources.errors import CursorLoopError, RequestRefusedError

CursorKind = Literal["page_offset", "opaque", "iso_date", "revision"]


@dataclass(frozen=True, kw_only=True)
class PageBoundary:
    """The first page that is not yet saved. It is stored as JSON, so it must hold no secret."""

    kind: CursorKind
    listing: str = ""
    """Which list is being paged, in a sweep of several: a phase, a warehouse, a category."""
    page_number: int = 1
    """Counts from 1 within the listing, whatever the supplier counts from."""
    offset: int = 0
    """Records already read in the listing."""
    token: str | None = None
    high_watermark: str | None = None
    """The date from which this sweep asks for changes. None asks for everything."""
    revision: str | None = None
    done: bool = False
    total_pages: int | None = None
    total_records: int | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    """What a connector or a strategy needs besides, as JSON values."""
    page_size: int = 0
    """The most records that a page of the listing has had."""
    empty_pages: int = 0
    """How many came in a row, just before this one."""
    is_past_end: bool = False
    """The supplier's figures say that the listing has ended. This page is asked for only to check that."""
    is_scroll: bool = False
    """The server remembers the position, not the token. So no page can be asked for twice."""

    @property
    def is_numbered(self) -> bool:
        """Whether the page is known by its number, and not by a token or a revision."""
        return self.kind == "page_offset" or self.is_scroll or not (self.token or self.revision)

    @property
    def is_feed(self) -> bool:
        """Whether later pages are changes to earlier ones. A feed's total is what remains, and is meant to fall."""
        return self.kind == "revision"

    @property
    def position(self) -> tuple[str, str | int]:
        """What tells this page from the others of its sweep."""
        return self.listing, self.page_number if self.is_numbered else self.token or self.revision or ""

    @property
    def is_last_listing(self) -> bool:
        return not self.extra.get("pending")

    @property
    def is_owed(self) -> bool:
        """Whether the supplier's totals say that there are records from here on."""
        return self.page_number <= (self.total_pages or 0) or self.offset < (self.total_records or 0)


class Fact(Enum):
    """Something seen while a page was fetched. `sweeps/completeness.py` says what each one means for the sweep."""

    ERROR_BESIDE_RECORDS = auto()
    TOTAL_MISSING = auto()
    HAS_MORE_MISSING = auto()
    DATE_MISSING = auto()
    NEXT_MISSING = auto()
    NEXT_MISSING_AT_TOTAL = auto()
    NEXT_ELSEWHERE = auto()
    SAVED_TOKEN_REFUSED = auto()
    SAVED_TOKEN_SPENT = auto()
    REFUSED_PAST_TOTAL = auto()
    REPEATED_PAST_TOTAL = auto()
    FAILED_PAST_SHORT_PAGE = auto()
    FAILED_PAST_FULL_PAGE = auto()
    PARENT_GONE = auto()
    ALL_PARENTS_GONE = auto()
    SKU_GONE = auto()
    BATCH_GONE = auto()
    LOOKUP_UNMATCHED = auto()


@dataclass(frozen=True, kw_only=True)
class PageMarker:
    """What a reply says about paging. Anything that it does not say is None."""

    record_count: int
    removed_count: int = 0
    next_token: str | None = None
    revision: str | None = None
    newest_date: str | None = None
    total_pages: int | None = None
    total_records: int | None = None
    is_last: bool | None = None
    """Whether the listing ends here. None leaves that to the strategy."""
    is_snapshot: bool = False
    """The supplier sent everything, even if it was asked only for changes."""
    has_only_changes: bool = False
    """The supplier sent only changes, even if it was asked for everything. It overrules `is_snapshot`."""
    listings: Sequence[str] = ()
    """Lists that this page has revealed, such as one for each warehouse. They are swept next."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Laid over the boundary's `extra`."""
    may_be_last: bool = False
    """The page looks like the last. The next is asked for all the same, and may be refused."""
    is_stable: bool = False
    """The list cannot move between its pages, and its totals are ours: a file, or our own SKUs."""
    facts: Sequence[tuple[Fact, Mapping[str, Any]]] = ()

    def with_fact(self, fact: Fact, **details: Any) -> "PageMarker":
        """`details` fill the gaps in the fact's message."""
        return replace(self, facts=(*self.facts, (fact, details)))


EMPTY_LAST_PAGE = PageMarker(record_count=0, is_last=True)


class CursorAge(Enum):
    """When the position that failed was given to us."""

    THIS_RUN = auto()
    EARLIER_RUN = auto()
    EARLIER_SWEEP = auto()
    """It is the sweep's first page, which may hold the last sweep's revision."""

    @classmethod
    def of(cls, boundary: PageBoundary, saved_pages: int) -> "CursorAge":
        """For the boundary that a run starts with."""
        if not saved_pages:
            return cls.EARLIER_SWEEP
        return cls.EARLIER_RUN if boundary.page_number > 1 else cls.THIS_RUN  # A first page has no position to lose.


_TOKEN_EXPIRES_WITH = {
    CursorAge.THIS_RUN: (410,),
    CursorAge.EARLIER_RUN: (400, 404, 410),
    CursorAge.EARLIER_SWEEP: (400, 404, 410),
}
_LIST_SHRANK_WITH = (404, 410)


def explain_expiry(boundary: PageBoundary, age: CursorAge, error: RequestRefusedError | CursorLoopError) -> str | None:
    """Why the error is down to the cursor's age, if it is."""
    list_may_have_moved = boundary.is_numbered and age is CursorAge.EARLIER_RUN
    if isinstance(error, CursorLoopError):
        return f"The saved cursor met a repeat. {error}" if list_may_have_moved else None
    has_token_expired = not boundary.is_numbered and error.status in _TOKEN_EXPIRES_WITH[age]
    has_list_shrunk = list_may_have_moved and boundary.token is None and error.status in _LIST_SHRANK_WITH
    if has_token_expired or has_list_shrunk:
        return f"The saved cursor has expired: page {boundary.page_number} answered {error.status}."
    return None
