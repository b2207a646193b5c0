"""Notices paging that goes round. It reads the saved pages, so it works across restarts."""

from sqlalchemy import Connection

from ingestion_assets.sweeps.storage.ledger import Sweep
from resources.cursors.boundary import PageBoundary
from resources.database.queries import query
from resources.digests import compute_digest
from resources.errors import CursorLoopError

MAX_EMPTY_PAGES_IN_A_ROW = 1000
MAX_SAME_FEED_PAGES_IN_A_ROW = 50


def digest_position(boundary: PageBoundary) -> int:
    return compute_digest(repr(boundary.position).encode())


def check_for_repeats(
    connection: Connection,
    sweep: Sweep,
    digests: dict[str, int | None],
    boundary: PageBoundary,
    following: PageBoundary,
) -> None:
    """Call before the page is recorded."""
    page = sweep.pages + 1
    values = {
        "sweep_id": sweep.sweep_id,
        "feed_from": page - MAX_SAME_FEED_PAGES_IN_A_ROW,
        "next_position": digest_position(following),
        "recent_from": page if digests["keys_digest"] else page - MAX_EMPTY_PAGES_IN_A_ROW,
    }
    earlier = connection.execute(query("sweeps/find_repeats"), values | digests).one()
    points_to = page if following.position == boundary.position else earlier.points_to
    if boundary.kind == "revision":
        # A feed may rightly list a product again and again, for changes to fields that we ignore.
        repeats = (
            earlier.same_content
            if earlier.recently_same >= MAX_SAME_FEED_PAGES_IN_A_ROW and not following.done
            else None
        )
    else:
        # The same SKUs with other values may be a duplicate once. Twice, it is a volatile field on a stuck page.
        repeats = earlier.same_content or (earlier.same_keys[0] if len(earlier.same_keys) > 1 else None)

    if points_to and not following.done:
        raise CursorLoopError(f"It points back to page {points_to}, so paging repeats. Check the cursor's settings.")
    if repeats:
        raise CursorLoopError(
            f"It repeats page {repeats}: the supplier ignores the cursor, or serves its last page again. "
            "Check the cursor's parameter, or tell it where the totals are."
        )
    if earlier.recently_empty >= MAX_EMPTY_PAGES_IN_A_ROW and not (following.done or following.total_pages):
        raise CursorLoopError(f"{MAX_EMPTY_PAGES_IN_A_ROW} empty pages came in a row. Check the cursor's settings.")
