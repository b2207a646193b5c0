"""Reads a listing under one parent, which may have gone since the parents were read."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from resources.cursors.boundary import PageBoundary, PageMarker
from resources.cursors.findings import Certainty, Finding
from resources.errors import BadReplyError, RequestRefusedError, SupplierError, is_rejection
from resources.halving import ask_in_halves
from resources.http.client import HttpClient
from resources.sources.connector import FetchResult
from resources.sources.details import GONE_STATUSES
from resources.sources.rest.listing import Listing
from resources.sources.rest.step_settings import Endpoint

NOTHING = FetchResult((), PageMarker(record_count=0, is_last=True))
_MAX_PAGES_OF_A_PART = 100


class Children:
    def __init__(self, listing: Listing, get_http: Callable[[], HttpClient], fill: Callable[[Any], Endpoint]) -> None:
        self._listing = listing
        self._get_http = get_http
        self._fill = fill

    def fetch(self, parent: Any, boundary: PageBoundary, *, is_batch: bool) -> FetchResult:
        """With `is_batch`, the parent is a list of SKUs."""
        try:
            result = self._ask(parent, boundary)
        except (RequestRefusedError, BadReplyError) as error:
            if boundary.page_number == 1 and not (is_batch or is_rejection(error)):
                error.args = (f"{error} If this parent has gone, `ingest reset` has the parents read again.",)
            raise
        if result:
            return result
        if is_batch:
            return self._ask_in_halves(parent, boundary)
        finding = Finding(Certainty.UNPROVEN, "A parent answered 404, so it was taken for gone and skipped.")
        return FetchResult((), replace(NOTHING.marker, findings=[finding]), skipped_parents=1)

    def _ask(self, each: Any, boundary: PageBoundary) -> FetchResult | None:
        """None if the parent has gone."""
        try:
            return self._listing.fetch(self._get_http(), boundary, self._fill(each))
        except RequestRefusedError as refusal:
            if refusal.status not in GONE_STATUSES or boundary.is_past_end:
                raise
            if boundary.page_number > 1 and self._ask(each, self._listing.strategy.initial()):
                raise  # The parent is there, so it is this page that is not.
        return None

    def _ask_in_halves(self, skus: list[str], first: PageBoundary) -> FetchResult:
        """One SKU that the supplier does not know may be why it refused a batch, and must not cost the others."""
        parts = ask_in_halves(skus, lambda part: None if part == skus else self._read_all(part, first))
        answers = [answer for _, answer in parts]
        records = [record for answer in answers for record in answer or ()]
        refused = answers.count(None)
        if refused == len(skus) > 1:
            findings = [Finding(Certainty.DOUBTFUL, f"Each of a batch's {refused} SKUs answered 404. Check the path.")]
        elif refused:
            findings = [Finding(Certainty.UNPROVEN, "A SKU answered 404, so it was taken for gone and skipped.")]
        else:
            findings = []
        marker = PageMarker(record_count=len(records), is_last=True, is_stable=True, findings=findings)
        return FetchResult(records, marker, skipped_parents=refused)

    def _read_all(self, skus: list[str], boundary: PageBoundary) -> list[Any] | None:
        records: list[Any] = []
        for _ in range(_MAX_PAGES_OF_A_PART):
            if (result := self._ask(skus, boundary)) is None:
                return None
            records += result.records
            boundary = self._listing.strategy.advance(boundary, result.marker)
            if boundary.done or boundary.is_past_end:
                return records
        raise SupplierError(
            f"A batch of SKUs answered 404, and a half of it has over {_MAX_PAGES_OF_A_PART} pages. "
            "Check `cursor`, or lower for_each.skus."
        )
