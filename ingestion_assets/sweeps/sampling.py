"""Reads a source's first records as a sweep would, and stores nothing. For `ingest preview` and `ingest doctor`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from resources.cursors.boundary import PageBoundary
from resources.errors import WaitRequiredError
from resources.redaction import printable
from resources.sources.connector import Connector, FetchRequest, FetchResult

_RECORDS_READ = 1000
_EMPTY_PAGES_TRIED = 20


@dataclass(frozen=True)
class Sample:
    listing: str
    records: list[Any]
    record_count: int
    following: PageBoundary
    ending: str | None
    """How the sweep will know the listing's end."""
    warnings: list[str]


def take_samples(connector: Connector, wait: Callable[[WaitRequiredError], None]) -> Iterator[Sample]:
    """`wait` is called when the supplier asks for a wait. It may raise."""
    boundary, result = _fetch_first_records(connector, connector.strategy.initial(), wait)
    records = list(islice(result.records, _RECORDS_READ))
    warnings = [*(finding.text for finding in result.marker.findings), *connector.review(records, boundary.listing)]
    yield Sample(
        boundary.listing,
        records,
        result.marker.record_count,
        connector.strategy.advance(boundary, result.marker),
        connector.describe_paging(boundary.listing),
        [printable(connector.credential.secrets.conceal(warning)) for warning in warnings],
    )


def _fetch_first_records(
    connector: Connector, boundary: PageBoundary, wait: Callable[[WaitRequiredError], None]
) -> tuple[PageBoundary, FetchResult]:
    """Goes through the pages that hold no records, such as starting an export and waiting for it."""
    tried = 0
    while True:
        try:
            result = connector.fetch(FetchRequest(connector.credential, boundary))
        except WaitRequiredError as required:
            wait(required)
            continue
        following, tried = connector.strategy.advance(boundary, result.marker), tried + 1
        if result.marker.record_count or following.done or tried == _EMPTY_PAGES_TRIED:
            return boundary, result
        boundary = following
