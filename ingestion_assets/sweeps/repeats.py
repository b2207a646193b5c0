"""Notices paging that goes round. It reads the saved pages, so it works across restarts."""

from sqlalchemy import Connection

from ingestion_assets.sweeps.fetching import FetchedPage
from ingestion_assets.sweeps.storage.ledger import Sweep
from resources.cursors.boundary import PageBoundary
from resources.database.queries import query
from resources.digests import compute_digest
from resources.errors import CursorLoopError, CursorSpoiltError

MAX_EMPTY_PAGES_IN_A_ROW = 1000
MAX_SAME_FEED_PAGES_IN_A_ROW = 50


def digest_position(boundary: PageBoundary) -> int:
    return compute_digest(repr(boundary.position).encode())


def check_for_repeats(
    connection: Connection, sweep: Sweep, page: FetchedPage, digests: dict[str, int | None], relisted: int
) -> None:
    """Call before the page is recorded. `relisted` is how many of its records an earlier page had."""
    boundary, following, number = page.boundary, page.following, sweep.pages + 1
    values = {
        "sweep_id": sweep.sweep_id,
        "feed_from": number - MAX_SAME_FEED_PAGES_IN_A_ROW,
        "next_position": digest_position(following),
    }
    earlier = connection.execute(query("sweeps/find_repeats"), values | digests).one()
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
