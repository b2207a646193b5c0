"""What it means when the page after a listing's stated end fails. Servers answer that in every way there is."""

from resources.cursors.boundary import PageBoundary, PageMarker
from resources.cursors.findings import Certainty, Finding
from resources.errors import (
    IngestError,
    RequestRefusedError,
    SupplierError,
    SupplierUnavailableError,
    is_rejection,
)
from resources.sources.connector import FetchResult

_NO_SUCH_PAGE = (404, 410, 416)
_SERVER_IS_BUSY = (408, 425, 429, 502, 503, 504)


def _end_listing(*findings: Finding) -> FetchResult:
    return FetchResult((), PageMarker(record_count=0, is_last=True, findings=findings))


def read_failure_past_end(boundary: PageBoundary, error: Exception) -> FetchResult | None:
    """An empty last page, or None if the failure says nothing about the end and the page must be asked for again."""
    status = getattr(error, "status", None)
    if status in _NO_SUCH_PAGE or not isinstance(error, IngestError):  # A plug-in may index past its list.
        return _end_listing()
    was_page_full = _was_page_full(boundary)
    if isinstance(error, RequestRefusedError) and not is_rejection(error):
        if was_page_full and boundary.page_number > 2:
            text = f"The page after the total was refused with {status}, which may be a limit and not the end."
            return _end_listing(Finding(Certainty.DOUBTFUL, text))
        return _end_listing()
    if not _has_stopped_at_total(boundary) or not _may_be_how_it_ends(error, status):
        return None
    text = f"The total could not be checked, because the page after it failed. {error}"
    remedy = " If this API always fails past its last page, set cursor.has_more or cursor.end_statuses."
    return _end_listing(Finding(Certainty.SHORT, text + remedy) if was_page_full else Finding(Certainty.UNPROVEN, text))


def read_repeat_past_end(boundary: PageBoundary) -> FetchResult:
    text = "The page after the total repeated an earlier one, so the total could not be checked."
    return _end_listing(Finding(Certainty.UNPROVEN, text)) if _was_page_full(boundary) else _end_listing()


def _was_page_full(boundary: PageBoundary) -> bool:
    """A capped total falls at the end of a full page, and a true one seldom does."""
    return not boundary.page_size or boundary.offset % boundary.page_size == 0


def _has_stopped_at_total(boundary: PageBoundary) -> bool:
    if boundary.total_records is not None:
        return boundary.offset == boundary.total_records
    return boundary.total_pages is None or boundary.page_number == boundary.total_pages + 1


def _may_be_how_it_ends(error: IngestError, status: int | None) -> bool:
    if isinstance(error, SupplierUnavailableError):
        return status not in _SERVER_IS_BUSY
    return status == 403 or type(error) is SupplierError
