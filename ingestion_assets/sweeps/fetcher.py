"""Fetches pages ahead of the loop, and hands them over in order.

A total is checked by asking for the page after it. Servers answer that in many ways, so it has rules of its own.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from time import monotonic
from typing import NamedTuple

from resources.cursors.boundary import EMPTY_LAST_PAGE, Fact, PageBoundary
from resources.errors import (
    IngestError,
    RequestRefusedError,
    SupplierError,
    SupplierUnavailableError,
    is_rejection,
)
from resources.sources.connector import Connector, FetchRequest, FetchResult
from resources.threads import run_in_background

_NO_SUCH_PAGE = (404, 410, 416)
_SERVER_IS_BUSY = (408, 425, 429, 502, 503, 504)

_PATIENCE_SECONDS = 1


class FetchedPage(NamedTuple):
    boundary: PageBoundary
    result: FetchResult
    following: PageBoundary

    @property
    def ends_listing(self) -> bool:
        return self.following.done or self.following.listing != self.boundary.listing


class Fetcher:
    """Commit each page before taking the next: then at most `concurrency` are requested and not committed."""

    def __init__(self, connector: Connector, concurrency: int, on_wait: Callable[[float], None]) -> None:
        """`on_wait` is called every second, with how long the page has been awaited."""
        self._connector = connector
        self._concurrency = concurrency
        self._on_wait = on_wait
        self._requests: dict[tuple[str, str | int], Future[FetchResult]] = {}

    def take(self, boundary: PageBoundary) -> FetchedPage:
        request = self._await(boundary)
        try:
            result = request.result()
        except Exception as error:
            if not (boundary.is_past_end and (end := read_failure_past_end(boundary, error))):
                raise
            return self.replace_result(boundary, end)
        following = self._advance(boundary, result)
        if not result.memory_entries:  # Later pages may need them, so none is asked for until they are committed.
            self._look_ahead(following, self._concurrency - 1)
        return FetchedPage(boundary, result, following)

    def replace_result(self, boundary: PageBoundary, result: FetchResult) -> FetchedPage:
        """The page, as if the supplier had answered with this result, which has no records."""
        return FetchedPage(boundary, result, self._advance(boundary, result))

    def _await(self, boundary: PageBoundary) -> Future[FetchResult]:
        if boundary.position not in self._requests:
            self._start(boundary)
        request, began_at = self._requests[boundary.position], monotonic()
        told_at = began_at
        while True:
            pending = [other for other in self._requests.values() if not other.done()]
            if request.done():
                return self._requests.pop(boundary.position)
            self._look_ahead(boundary, self._concurrency)
            pending += [other for other in self._requests.values() if not other.done()]
            wait(pending, _PATIENCE_SECONDS, FIRST_COMPLETED)
            if monotonic() - told_at >= _PATIENCE_SECONDS and not request.done():
                told_at = monotonic()
                self._on_wait(told_at - began_at)

    def _advance(self, boundary: PageBoundary, result: FetchResult) -> PageBoundary:
        """Also forgets the pages of this listing that were asked for in vain."""
        following = self._connector.strategy.advance(boundary, result.marker)
        ahead = {page.position for page in self._walk(following, self._concurrency)}
        for position in self._requests.keys() - ahead:
            if position[0] == boundary.listing:
                del self._requests[position]
        return following

    def _look_ahead(self, first: PageBoundary, limit: int) -> None:
        for boundary in self._walk(first, limit):
            if boundary.position not in self._requests and len(self._requests) < limit:
                self._start(boundary)

    def _walk(self, first: PageBoundary, limit: int) -> Iterator[PageBoundary]:
        """The coming pages, as far as the replies so far and the strategy's predictions tell them."""
        strategy = self._connector.strategy
        boundary: PageBoundary | None = first
        is_certain = True
        for _ in range(limit):
            if boundary is None or boundary.done:
                return
            yield boundary
            result = self._find_result(boundary)
            if result and result.memory_entries:
                return
            following = strategy.advance(boundary, result.marker) if result else None
            # After a prediction, what the skipped replies add is unknown, and the next listing may depend on that.
            if following and (is_certain or (following.listing == boundary.listing and not following.done)):
                boundary = following
            else:
                boundary, is_certain = strategy.predict(boundary), False

    def _find_result(self, boundary: PageBoundary) -> FetchResult | None:
        request = self._requests.get(boundary.position)
        has_succeeded = request and request.done() and not request.exception()
        return request.result() if request and has_succeeded else None

    def _start(self, boundary: PageBoundary) -> None:
        request = FetchRequest(self._connector.credential, boundary)
        self._requests[boundary.position] = run_in_background(partial(self._connector.fetch, request))


def read_failure_past_end(boundary: PageBoundary, error: Exception) -> FetchResult | None:
    """An empty last page, or None if the failure says nothing about the end and the page must be asked for again."""
    status, marker = getattr(error, "status", None), EMPTY_LAST_PAGE
    if status in _NO_SUCH_PAGE or not isinstance(error, IngestError):  # A plug-in may index past its list.
        return FetchResult((), marker)
    was_full = _was_page_full(boundary)
    if isinstance(error, RequestRefusedError) and not is_rejection(error):
        may_be_limit = was_full and boundary.page_number > 2
        return FetchResult((), marker.with_fact(Fact.REFUSED_PAST_TOTAL, status=status) if may_be_limit else marker)
    if not _has_stopped_at_total(boundary) or not _may_be_how_it_ends(error, status):
        return None
    fact = Fact.FAILED_PAST_FULL_PAGE if was_full else Fact.FAILED_PAST_SHORT_PAGE
    return FetchResult((), marker.with_fact(fact, error=str(error)))


def read_repeat_past_end(boundary: PageBoundary) -> FetchResult:
    marker = EMPTY_LAST_PAGE
    return FetchResult((), marker.with_fact(Fact.REPEATED_PAST_TOTAL) if _was_page_full(boundary) else marker)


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
