"""Reads a source's first records as a sweep would, and stores nothing. For `ingest preview` and `ingest doctor`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ingestion_assets.sweeps.completeness import judge
from ingestion_assets.sweeps.fetcher import read_failure_past_end
from resources.cursors.boundary import PageBoundary
from resources.cursors.stages import Role, StagedStrategy
from resources.cursors.strategies import CursorStrategy
from resources.errors import SupplierError, WaitRequiredError
from resources.redaction import printable
from resources.sources.connector import Connector, FetchRequest, FetchResult
from resources.sources.deferred import parse_deferred
from resources.sources.memory import SampleMemory

_RECORDS_READ = 1000
_EMPTY_PAGES_TRIED = 20
_LOOKUP_PAGES_READ = 20


@dataclass(frozen=True)
class Sample:
    listing: str
    records: list[Any]
    record_count: int
    following: PageBoundary
    ending: str | None
    """How the sweep will know the listing's end."""
    warnings: list[str]


Wait = Callable[[WaitRequiredError], None]


def take_samples(connector: Connector, memory: SampleMemory, wait: Wait) -> Iterator[Sample]:
    """One for each step, lookup and list of parents. `wait` is called when the supplier asks for one, and may raise."""
    strategy, boundary = connector.strategy, connector.strategy.initial()
    while not boundary.done:
        boundary, result, following = _fetch_first_records(connector, boundary, wait)
        yield _describe(connector, boundary, result, following)
        if not isinstance(strategy, StagedStrategy):
            return
        stage, _ = strategy.locate(boundary.listing)
        memory.remember(boundary.listing, result.memory_entries)
        for _ in range(_LOOKUP_PAGES_READ if stage.role is Role.LOOKUP else 0):
            if following.listing != boundary.listing:
                break
            result = _fetch(connector, following, wait)
            memory.remember(boundary.listing, result.memory_entries)
            following = strategy.advance(following, result.marker)
        boundary = following if _has_left_stage(strategy, boundary, following) else strategy.leave_stage(following)


def _describe(connector: Connector, boundary: PageBoundary, result: FetchResult, following: PageBoundary) -> Sample:
    records = parse_deferred(list(islice(result.records, _RECORDS_READ)))
    of_mapping = connector.get_mapper(boundary.listing).review(records) if records else []
    warnings = [*(finding.text for finding in judge(result.marker)), *of_mapping, *connector.list_warnings()]
    return Sample(
        boundary.listing,
        records,
        result.marker.record_count,
        following,
        connector.describe_paging(boundary.listing),
        [printable(connector.credential.secrets.conceal(warning)) for warning in warnings],
    )


def _fetch_first_records(
    connector: Connector, boundary: PageBoundary, wait: Wait
) -> tuple[PageBoundary, FetchResult, PageBoundary]:
    """Goes through the pages that hold no records, such as starting an export and waiting for it."""
    strategy, tried = connector.strategy, 0
    while True:
        result = _fetch(connector, boundary, wait)
        following, tried = strategy.advance(boundary, result.marker), tried + 1
        if result.marker.record_count or tried == _EMPTY_PAGES_TRIED or _has_left_stage(strategy, boundary, following):
            return boundary, result, following
        boundary = following


def _fetch(connector: Connector, boundary: PageBoundary, wait: Wait) -> FetchResult:
    while True:
        try:
            return connector.fetch(FetchRequest(connector.credential, boundary))
        except WaitRequiredError as required:
            wait(required)
        except SupplierError as error:
            if boundary.is_past_end and (end := read_failure_past_end(boundary, error)):
                return end
            raise


def _has_left_stage(strategy: CursorStrategy, boundary: PageBoundary, following: PageBoundary) -> bool:
    if following.done or not isinstance(strategy, StagedStrategy):
        return following.done
    return strategy.locate(following.listing)[0] is not strategy.locate(boundary.listing)[0]
