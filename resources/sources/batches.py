"""Pages through the stored catalog, for calls that take a list of SKUs. Each call is a page."""

from collections.abc import Callable
from math import ceil
from typing import Any

from resources.cursors.boundary import PageBoundary, PageMarker
from resources.errors import SweepError
from resources.retries import BatchOutcome
from resources.sources.connector import Catalog, FetchResult

MAX_UNKNOWN_IN_A_ROW = 500


def fetch_batch(
    catalog: Catalog, boundary: PageBoundary, batch_size: int, ask: Callable[[list[str]], list[Any] | None]
) -> FetchResult:
    """The cursor is the last SKU asked for, so the list cannot shift under it.

    `ask` returns None if the supplier knows nothing of the batch. One unknown SKU may be the cause, so the batch
    is halved until that one stands alone, and then grows again.
    """
    after = boundary.token or ""
    size = min(boundary.extra.get("batch_size") or batch_size, batch_size)
    remaining = catalog.list_skus(after, size + 1)  # One more, to know whether this batch is the last.
    if not remaining and boundary.page_number == 1:
        raise SweepError("The catalog has no active product to ask about. Look at the catalog's last sweep.")
    skus = remaining[:size]
    records = ask(skus) if skus else []
    outcome = BatchOutcome.of(skus, records)
    unknown = _count_unknown(outcome, boundary.extra.get("unknown_in_a_row", 0))
    is_asked_again = outcome is BatchOutcome.HALVED
    is_last = len(remaining) <= size and not is_asked_again
    following = {"batch_size": outcome.choose_next_size(len(skus)), "unknown_in_a_row": unknown}
    marker = PageMarker(
        record_count=len(records or ()),
        next_token=after if is_asked_again or not skus else skus[-1],
        total_pages=ceil(catalog.count_skus() / batch_size) if boundary.page_number == 1 else None,
        is_last=is_last,
        is_stable=True,
        extra={"batch_size": None, "unknown_in_a_row": 0} if is_last else following,
    )
    return FetchResult(records or (), marker)


def _count_unknown(outcome: BatchOutcome, in_a_row: int) -> int:
    if outcome is BatchOutcome.ANSWERED:
        return 0
    if outcome is BatchOutcome.REFUSED_ALONE:
        in_a_row += 1
    if in_a_row > MAX_UNKNOWN_IN_A_ROW:
        raise SweepError(
            f"The supplier knows none of {in_a_row} SKUs in a row. Check the account, and sweep the catalog again."
        )
    return in_a_row
