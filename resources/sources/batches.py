"""Pages through the stored catalog, for calls that take a list of SKUs. Each call is a page."""

from collections.abc import Callable
from math import ceil
from typing import Any

from resources.cursors.boundary import PageBoundary, PageMarker
from resources.errors import SweepError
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
    *skus, beyond = [*catalog.list_skus(after, size + 1), ""][: size + 1]
    if not skus and boundary.page_number == 1:
        raise SweepError("The catalog has no active product to ask about. Look at the catalog's last sweep.")
    records = ask(skus) if skus else []
    is_halved = records is None and len(skus) > 1
    is_last = not (beyond or is_halved)
    unknown = boundary.extra.get("unknown_in_a_row", 0) + (not is_halved) if records is None else 0
    if unknown > MAX_UNKNOWN_IN_A_ROW:
        raise SweepError(
            f"The supplier knows none of {unknown} SKUs in a row. Check the account, and sweep the catalog again."
        )
    next_size = len(skus) // 2 if is_halved else size if records is None else size * 2
    marker = PageMarker(
        record_count=len(records or ()),
        next_token=after if is_halved or not skus else skus[-1],
        total_pages=ceil(catalog.count_skus() / batch_size) if boundary.page_number == 1 else None,
        is_last=is_last,
        extra={"batch_size": None if is_last else next_size, "unknown_in_a_row": 0 if is_last else unknown},
    )
    return FetchResult(records or (), marker)
