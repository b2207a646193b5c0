"""Notices paging that goes round. It reads the saved pages, so it works across restarts."""

from collections.abc import Sequence
from typing import NamedTuple

from pyroaring import BitMap
from sqlalchemy import Connection

from ingestion_assets.sweeps.fetching import FetchedPage
from resources.cursors.boundary import PageBoundary
from resources.database.queries import query
from resources.digests import compute_digest
from resources.errors import CursorLoopError, CursorSpoiltError

MAX_EMPTY_PAGES_IN_A_ROW = 1000
MAX_SAME_FEED_PAGES_IN_A_ROW = 50


def digest_position(boundary: PageBoundary) -> int:
    return compute_digest(repr(boundary.position).encode())


class _Repeats(NamedTuple):
    """Earlier pages that a page repeats or points back to, by their numbers."""

    points_to: int | None = None
    same_content: int | None = None
    recently_same: int = 0
    """How many."""
    same_keys: Sequence[int] = ()


class EarlierPages:
    """Keeps half of each digest in memory, which rules out nearly every page without a query."""

    def __init__(self, connection: Connection, sweep_id: int) -> None:
        self._connection = connection
        self._sweep_id = sweep_id
        self._halves = BitMap(connection.scalar(query("sweeps/list_page_digests"), {"sweep_id": sweep_id}) or ())

    def check(self, page: FetchedPage, number: int, digests: dict[str, int | None], relisted: int) -> None:
        """Call before the page is recorded. `relisted` is how many of its records an earlier page had."""
        next_position, keys = digest_position(page.following), digests["keys_digest"]
        earlier = _Repeats()
        if _halve(next_position, keys) & self._halves:
            feed_from = number - MAX_SAME_FEED_PAGES_IN_A_ROW
            values = {"sweep_id": self._sweep_id, "feed_from": feed_from, "next_position": next_position}
            earlier = _Repeats(*self._connection.execute(query("sweeps/find_repeats"), values | digests).one())
        _check(page, number, earlier, relisted)
        self._halves |= _halve(digest_position(page.boundary), keys)


def _halve(*digests: int | None) -> BitMap:
    return BitMap([digest & 0xFFFFFFFF for digest in digests if digest is not None])


def _check(page: FetchedPage, number: int, earlier: _Repeats, relisted: int) -> None:
    boundary, following = page.boundary, page.following
    if not following.done:
        _check_next_position(page, earlier.points_to)
    if boundary.is_feed:
        # A feed may rightly list a product again and again, for changes to fields that we ignore.
        is_stuck = earlier.recently_same >= MAX_SAME_FEED_PAGES_IN_A_ROW and not following.done
        repeats = earlier.same_content if is_stuck else None
    elif boundary.is_past_end and relisted and relisted == page.result.marker.record_count:
        repeats = number - 1
    else:
        # The same SKUs with other values may be a duplicate once. Twice, it is a volatile field on a stuck page.
        repeats = earlier.same_content or (earlier.same_keys[0] if len(earlier.same_keys) > 1 else None)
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
