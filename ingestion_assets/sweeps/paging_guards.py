"""Notices paging that goes round, and records that a listing serves twice, as an unstable sort does."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from ingestion_assets.sweeps.fetcher import FetchedPage
from ingestion_assets.sweeps.records import Numbers
from resources.cursors.boundary import PageBoundary
from resources.database.queries import query
from resources.digests import compute_digest
from resources.errors import CursorLoopError, CursorSpoiltError

MAX_EMPTY_PAGES_IN_A_ROW = 1000
_MAX_SAME_FEED_PAGES_IN_A_ROW = 50


class PageDigests(NamedTuple):
    """A row of `sweep_page`. All but the first are None for an empty page."""

    position_digest: int
    keys_digest: int | None = None
    content_digest: int | None = None
    record_keys: bytes | None = None
    """For each record, a digest of its rows' keys."""
    record_contents: bytes | None = None
    """For each record, a digest of all its values."""


def digest_position(boundary: PageBoundary) -> int:
    return compute_digest(repr(boundary.position).encode())


class EarlierPages:
    """The digests of a sweep's pages. It begins with the saved ones, so it works across restarts."""

    def __init__(self, connection: Connection, sweep_id: int, first_of_listing: int) -> None:
        self._count = 0
        self._by_position: dict[int, int] = {}
        self._by_keys: dict[int | None, list[tuple[int, int | None]]] = defaultdict(list)
        """The pages' numbers and content digests."""
        self._keys: list[bytes] = []
        self._contents: list[bytes] = []
        values = {"sweep_id": sweep_id, "first_of_listing": first_of_listing}
        for saved in connection.execute(query("stage/list_pages"), values):
            self._add(PageDigests(*saved))

    def add(self, page: FetchedPage, digests: PageDigests, repeated_entries: int) -> tuple[int, int]:
        """Raises if the page shows a loop. Returns the tally's `repeated` and `relisted`.

        Repeats between pages are counted once, when the listing ends.
        """
        self._check(page, digests, repeated_entries)
        self._add(digests._replace(record_keys=None, record_contents=None) if page.boundary.is_feed else digests)
        if not page.ends_listing:
            return repeated_entries, repeated_entries
        repeated, relisted = _count_repeats(self._contents), _count_repeats(self._keys)
        self._keys, self._contents = [], []
        return repeated + repeated_entries, relisted + repeated_entries

    def _add(self, digests: PageDigests) -> None:
        self._count += 1
        self._by_position.setdefault(digests.position_digest, self._count)
        if digests.keys_digest is not None:
            self._by_keys[digests.keys_digest].append((self._count, digests.content_digest))
        self._keys += filter(None, [digests.record_keys])
        self._contents += filter(None, [digests.record_contents])

    def _check(self, page: FetchedPage, digests: PageDigests, relisted: int) -> None:
        boundary, following, count = page.boundary, page.following, page.result.marker.record_count
        if not following.done:
            _check_next_position(page, self._by_position.get(digest_position(following)))
        same_keys = self._by_keys.get(digests.keys_digest, [])
        same = [number for number, content in same_keys if content == digests.content_digest]
        if boundary.is_past_end and digests.record_keys:
            keys = _join([digests.record_keys])
            relisted += int(np.isin(keys, _join(self._keys)).sum())
        if boundary.is_feed:
            # A feed may rightly list a product again and again, for changes to fields that we ignore.
            recent = sum(number > self._count - _MAX_SAME_FEED_PAGES_IN_A_ROW for number in same)
            repeats = same[-1] if recent >= _MAX_SAME_FEED_PAGES_IN_A_ROW and not following.done else None
        elif boundary.is_past_end and relisted and relisted == count:
            repeats = self._count
        else:
            # The same SKUs with other values may be a duplicate once. Twice, it is a volatile field on a stuck page.
            repeats = same[-1] if same else same_keys[0][0] if len(same_keys) > 1 else None
        if repeats:
            raise CursorLoopError(
                f"It repeats page {repeats}: the supplier ignores the cursor, or serves its last page again. "
                "Check the cursor's parameter, or give it `total`, `total_pages` or `has_more`."
            )
        if following.empty_pages > MAX_EMPTY_PAGES_IN_A_ROW and not (following.done or page.result.marker.is_stable):
            raise CursorLoopError(f"{MAX_EMPTY_PAGES_IN_A_ROW} empty pages came in a row. Check the cursor's settings.")


def _check_next_position(page: FetchedPage, points_to: int | None) -> None:
    if page.following.position == page.boundary.position:
        if page.boundary.is_feed:
            raise CursorLoopError("It says that there is more, but its revision stands still. Check the cursor.")
        raise CursorSpoiltError(
            "A page points back to itself. If the token stays the same while the server moves on, as in a scroll, "
            "set cursor.same_token to true. If it only marks the last page, set cursor.has_more."
        )
    if points_to:
        raise CursorLoopError(f"It points back to page {points_to}, so paging repeats. Check the cursor's settings.")


def _count_repeats(pages: list[bytes]) -> int:
    """The digests that an earlier page has."""
    in_order = np.sort(_join(pages))
    repeated = in_order[1:][in_order[1:] == in_order[:-1]]
    earlier: set[int] = set()
    count = 0
    for page in pages if len(repeated) else ():
        digests = _join([page])
        suspects = digests[repeated[repeated[:-1].searchsorted(digests)] == digests].tolist()
        count += sum(digest in earlier for digest in suspects)
        earlier.update(suspects)
    return count


def _join(pages: list[bytes]) -> Numbers:
    return np.frombuffer(b"".join(pages), "<i8")
