"""Fetches and reads pages ahead of the writer, and hands them over in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from functools import partial
from typing import NamedTuple

from ingestion_assets.sweeps.records import BadRecord, GoodRecord, read_record
from resources.background import run_in_background
from resources.cursors.boundary import PageBoundary
from resources.sources.connector import Connector, FetchRequest, FetchResult

_PATIENCE_SECONDS = 1
_MAX_RECORDS_READ_AHEAD = 1000


class FetchedPage(NamedTuple):
    boundary: PageBoundary
    result: FetchResult
    records: Iterable[GoodRecord | BadRecord]
    following: PageBoundary


class _Request(NamedTuple):
    boundary: PageBoundary
    result: Future[FetchResult]
    records: Future[Iterable[GoodRecord | BadRecord]]


def fetch_pages(
    connector: Connector, boundary: PageBoundary, concurrency: int, on_wait: Callable[[], None]
) -> Iterator[FetchedPage]:
    """Commit each page before taking the next: then at most `concurrency` are requested and not committed."""
    requests: deque[_Request] = deque()
    while not boundary.done:
        _request_ahead(connector, requests, boundary, concurrency)
        request = requests.popleft()
        while wait([request.result], _PATIENCE_SECONDS).not_done:
            on_wait()
        result = request.result.result()
        following = connector.strategy.advance(boundary, result.marker)
        if following.done or (requests and requests[0].boundary.position != following.position):
            requests.clear()
        if not following.done:
            _request_ahead(connector, requests, following, concurrency - 1)
        yield FetchedPage(boundary, result, request.records.result(), following)
        boundary = following


def _request_ahead(connector: Connector, requests: deque[_Request], first: PageBoundary, limit: int) -> None:
    while len(requests) < limit:
        boundary = connector.strategy.predict(requests[-1].boundary) if requests else first
        if boundary is None:
            return
        result = run_in_background(partial(connector.fetch, FetchRequest(connector.credential, boundary)))
        records = run_in_background(partial(_read_records, connector, result, boundary.listing))
        requests.append(_Request(boundary, result, records))


def _read_records(connector: Connector, result: Future[FetchResult], listing: str) -> Iterable[GoodRecord | BadRecord]:
    """A short page is read now, while PostgreSQL stores the one before. A long one is read as it is written."""
    sent = result.result().records
    records = (read_record(connector, record, listing) for record in sent)
    return list(records) if isinstance(sent, list) and len(sent) <= _MAX_RECORDS_READ_AHEAD else records
