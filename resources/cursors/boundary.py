"""Where a sweep stands, and what a page says about the next one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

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

    @property
    def position(self) -> tuple[str, str | int]:
        """What tells this page from the others of its sweep."""
        key = None if self.kind == "page_offset" else self.token or self.revision
        return self.listing, key or self.page_number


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
    listings: Sequence[str] = ()
    """Lists that this page has revealed, such as one for each warehouse. They are swept next."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Laid over the boundary's `extra`."""
