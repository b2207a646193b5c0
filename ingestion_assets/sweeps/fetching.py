"""Fetches and reads pages ahead of the writer, and hands them over in order."""

from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from time import monotonic
from typing import NamedTuple

from ingestion_assets.sweeps.chunks import MAX_RECORDS, Chunk, Chunker
from ingestion_assets.sweeps.past_end import read_failure_past_end
from resources.background import run_in_background
from resources.cursors.boundary import PageBoundary
from resources.interpreter import give_way
from resources.sources.connector import Connector, FetchRequest, FetchResult, LightRecords

_PATIENCE_SECONDS = 1


class FetchedPage(NamedTuple):
    boundary: PageBoundary
    result: FetchResult
    chunks: Iterable[Chunk]
    following: PageBoundary

    @property
    def ends_listing(self) -> bool:
        return self.following.done or self.following.listing != self.boundary.listing


class _Request(NamedTuple):
    result: Future[FetchResult]
    chunks: Future[Iterable[Chunk]]


class Fetcher:
    """Commit each page before taking the next: then at most `concurrency` are requested and not committed."""

    def __init__(
        self,
        connector: Connector,
        concurrency: int,
        read_ahead: Callable[[Chunk], None],
        on_wait: Callable[[float], None],
    ) -> None:
        """`on_wait` is called every second, with how long the page has been awaited."""
        self._connector = connector
        self._concurrency = concurrency
        self._chunker = Chunker(connector)
        self._read_ahead = read_ahead
        self._on_wait = on_wait
        self._requests: dict[tuple[str, str | int], _Request] = {}

    def take(self, boundary: PageBoundary) -> FetchedPage:
        request = self._await(boundary)
        try:
            result = request.result.result()
        except Exception as error:
            if not (boundary.is_past_end and (end := read_failure_past_end(boundary, error))):
                raise
            return self.replace_result(boundary, end)
        following = self._advance(boundary, result)
        if not result.asides:  # Later pages may need them, so none is asked for until they are committed.
            self._look_ahead(following, self._concurrency - 1)
        return FetchedPage(boundary, result, request.chunks.result(), following)

    def replace_result(self, boundary: PageBoundary, result: FetchResult) -> FetchedPage:
        """The page, as if the supplier had answered with this result, which has no records."""
        return FetchedPage(boundary, result, (), self._advance(boundary, result))

    def _await(self, boundary: PageBoundary) -> _Request:
        if boundary.position not in self._requests:
            self._start(boundary)
        request, began_at = self._requests[boundary.position], monotonic()
        told_at = began_at
        while True:
            pending = [other.result for other in self._requests.values() if not other.result.done()]
            if request.result.done():
                return self._requests.pop(boundary.position)
            self._look_ahead(boundary, self._concurrency)
            pending += [other.result for other in self._requests.values() if not other.result.done()]
            wait(pending, _PATIENCE_SECONDS, FIRST_COMPLETED)
            if monotonic() - told_at >= _PATIENCE_SECONDS and not request.result.done():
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
            if result and result.asides:
                return
            following = strategy.advance(boundary, result.marker) if result else None
            # After a prediction, what the skipped replies add is unknown, and the next listing may depend on that.
            if following and (is_certain or (following.listing == boundary.listing and not following.done)):
                boundary = following
            else:
                boundary, is_certain = strategy.predict(boundary), False

    def _find_result(self, boundary: PageBoundary) -> FetchResult | None:
        request = self._requests.get(boundary.position)
        has_succeeded = request and request.result.done() and not request.result.exception()
        return request.result.result() if request and has_succeeded else None

    def _start(self, boundary: PageBoundary) -> None:
        connector = self._connector
        result = run_in_background(partial(connector.fetch, FetchRequest(connector.credential, boundary)))
        chunks = run_in_background(partial(self._cut, result, boundary.listing))
        self._requests[boundary.position] = _Request(result, chunks)

    def _cut(self, awaited: Future[FetchResult], listing: str) -> Iterable[Chunk]:
        """A short page is read now, while PostgreSQL stores the one before. A long one is read as it is written."""
        result = awaited.result()
        records = result.records
        chunks = self._chunker.cut(records, listing, is_stable=result.marker.is_stable)
        if not (isinstance(records, LightRecords) or (isinstance(records, Sized) and len(records) <= MAX_RECORDS)):
            return chunks
        with give_way():
            read = list(chunks)
            for chunk in read:
                self._read_ahead(chunk)
        return read
