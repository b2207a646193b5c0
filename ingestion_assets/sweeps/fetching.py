"""Fetches pages ahead of the writer, and hands them over in order."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from functools import partial
from typing import NamedTuple

from resources.background import run_in_background
from resources.cursors.boundary import PageBoundary
from resources.suppliers.connector import Connector, FetchRequest, FetchResult

_PATIENCE_SECONDS = 1


class FetchedPage(NamedTuple):
    boundary: PageBoundary
    result: FetchResult
    following: PageBoundary


class _Request(NamedTuple):
    boundary: PageBoundary
    future: Future[FetchResult]


def fetch_pages(
    connector: Connector, boundary: PageBoundary, concurrency: int, on_wait: Callable[[], None]
) -> Iterator[FetchedPage]:
    """Commit each page before taking the next: then at most `concurrency` are requested and not committed."""
    requests: deque[_Request] = deque()
    while not boundary.done:
        _request_ahead(connector, requests, boundary, concurrency)
        while wait([requests[0].future], _PATIENCE_SECONDS).not_done:
            on_wait()
        result = requests.popleft().future.result()
        following = connector.strategy.advance(boundary, result.marker)
        if following.done or (requests and requests[0].boundary.position != following.position):
            requests.clear()
        if not following.done:
            _request_ahead(connector, requests, following, concurrency - 1)
        yield FetchedPage(boundary, result, following)
        boundary = following


def _request_ahead(connector: Connector, requests: deque[_Request], first: PageBoundary, limit: int) -> None:
    while len(requests) < limit:
        boundary = connector.strategy.predict(requests[-1].boundary) if requests else first
        if boundary is None:
            return
        fetch = partial(connector.fetch, FetchRequest(connector.credential, boundary))
        requests.append(_Request(boundary, run_in_background(fetch)))
