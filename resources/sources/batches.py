"""Asks a supplier about the stored catalog's SKUs, many to a call. A SKU that it does not know costs no other."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil
from typing import Any

from resources.cursors.boundary import PageBoundary, PageMarker
from resources.errors import SweepError, WaitRequiredError
from resources.retries import ask_in_halves
from resources.sources.connector import Catalog, FetchResult

_MAX_UNKNOWN_IN_A_ROW = 500

AskSkus = Callable[[list[str]], list[Any] | None]
"""Returns the SKUs' records, or None if the supplier refuses the call, which one unknown SKU may cause."""


def list_next_skus(catalog: Catalog, boundary: PageBoundary, limit: int) -> tuple[list[str], PageMarker]:
    """The next SKUs, and their page's marker. Its token is the last SKU, so a change to the catalog shifts nothing."""
    remaining = catalog.list_skus(boundary.token or "", limit + 1)  # One more, to know whether these are the last.
    if not remaining and boundary.page_number == 1:
        raise SweepError("The catalog has no active product to ask about. Look at the catalog's last sweep.")
    skus = remaining[:limit]
    token = skus[-1] if skus else None
    return skus, PageMarker(record_count=len(skus), next_token=token, is_last=len(remaining) <= limit, is_stable=True)


def ask_batch(skus: list[str], ask: AskSkus) -> tuple[list[Any], int]:
    """The records, and how many SKUs were unknown. A refused batch is halved until each of those stands alone."""
    answers = [answer for _, answer in ask_in_halves(skus, ask)]
    return [record for answer in answers for record in answer or ()], answers.count(None)


def fetch_batch(catalog: Catalog, boundary: PageBoundary, batch_size: int, ask: AskSkus) -> FetchResult:
    """A page that is one batch, for a connector whose listing is the stored catalog."""
    skus, marker = list_next_skus(catalog, boundary, batch_size)
    records: list[Any] = []
    in_a_row, answered = boundary.extra.get("unknown_in_a_row", 0), ""
    try:
        for part, answer in ask_in_halves(skus, ask):
            records += answer or ()
            in_a_row, answered = in_a_row + 1 if answer is None else 0, part[-1]
    except WaitRequiredError:
        if not answered:
            raise
        # The page ends here, or a batch that needs more calls than the supplier allows at a time would never end.
        marker = replace(marker, next_token=answered, is_last=False)
    if in_a_row > _MAX_UNKNOWN_IN_A_ROW:
        raise SweepError(
            f"The supplier knows none of {in_a_row} SKUs in a row. Check the account, and sweep the catalog again."
        )
    pages = ceil(catalog.count_skus() / batch_size) if boundary.page_number == 1 else None
    extra = {"unknown_in_a_row": 0 if marker.is_last else in_a_row}
    return FetchResult(records, replace(marker, record_count=len(records), total_pages=pages, extra=extra))
