"""Listings that depend on others: the parents of `for_each` and their children, details, and lookups.

`fill` puts a parent's or a record's values into a request, escaped so that they cannot change its syntax.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any, Protocol, TypeVar
from urllib.parse import quote

from resources.cursors.boundary import EMPTY_LAST_PAGE, Fact, PageBoundary, PageMarker
from resources.cursors.strategies import CursorStrategy, OpaqueStrategy
from resources.digests import compute_digest
from resources.errors import BadRecordError, BadReplyError, RequestRefusedError, SupplierError, is_rejection
from resources.formats.expressions import pick
from resources.formats.json import encode_loosely
from resources.formats.xml import as_list
from resources.http.client import HttpClient
from resources.http.replies import ACCEPT_HEADERS, ReplyReader
from resources.redaction import shorten
from resources.sources.batches import ask_batch, list_next_skus
from resources.sources.connector import Catalog, FetchResult
from resources.sources.memory import GONE_STATUSES, DetailRequest, Details, Memory, MemoryEntry
from resources.sources.rest.listing import Listing
from resources.sources.rest.step_settings import PLACEHOLDER, Endpoint, LookupSettings, Request
from resources.sources.values import UNSTORABLE, omit, parse_text

_Request = TypeVar("_Request", bound=Request)
_BARE_WORD = re.compile(r"[\w.,-]+")
_SKUS_PER_PAGE = 5000
_MAX_PAGES_OF_A_PART = 100
_CHUNK_RECORDS = 1000
# How 1C and others write a reference to nothing.
_NIL_UUID = "00000000-0000-0000-0000-000000000000"

NOTHING = FetchResult((), EMPTY_LAST_PAGE)


class Parents(Protocol):
    """What `for_each` goes through: a `Listing`, `FixedValues` or `SkuBatches`."""

    strategy: CursorStrategy

    def fetch(self, boundary: PageBoundary) -> FetchResult: ...

    def describe_end(self) -> str: ...


class FixedValues:
    strategy: CursorStrategy = OpaqueStrategy()

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = values

    def fetch(self, boundary: PageBoundary) -> FetchResult:
        return FetchResult(self._values, PageMarker(record_count=len(self._values), is_stable=True))

    def describe_end(self) -> str:
        return "They are the values in the config."


class SkuBatches:
    """The stored catalog's SKUs, as parents that are each one batch."""

    strategy: CursorStrategy = OpaqueStrategy()

    def __init__(self, catalog: Catalog, size: int, *, is_joined_by_commas: bool) -> None:
        self._catalog = catalog
        self._size = size
        self._is_joined_by_commas = is_joined_by_commas

    def fetch(self, boundary: PageBoundary) -> FetchResult:
        limit = self._size * max(_SKUS_PER_PAGE // self._size, 1)
        skus, marker = list_next_skus(self._catalog, boundary, limit)
        # Among others, a SKU with a comma of its own would be read as two.
        alone = {sku for sku in skus if "," in sku} if self._is_joined_by_commas else set()
        others = [sku for sku in skus if sku not in alone]
        batches = [others[start : start + self._size] for start in range(0, len(others), self._size)]
        batches += [[sku] for sku in sorted(alone)]
        return FetchResult(batches, replace(marker, record_count=len(batches)))

    def describe_end(self) -> str:
        return f"Each is a batch of up to {self._size} of the stored catalog's SKUs."


class Children:
    """A listing that is read once for each parent. A parent that answers 404 is skipped."""

    def __init__(self, listing: Listing, fill: Callable[[Any], Endpoint]) -> None:
        self._listing = listing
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
        return FetchResult((), EMPTY_LAST_PAGE.with_fact(Fact.PARENT_GONE), skipped_parents=1)

    def _ask(self, each: Any, boundary: PageBoundary) -> FetchResult | None:
        """None if the parent has gone."""
        try:
            return self._listing.fetch(boundary, self._fill(each))
        except RequestRefusedError as refusal:
            if refusal.status not in GONE_STATUSES or boundary.is_past_end:
                raise
            if boundary.page_number > 1 and self._ask(each, self._listing.strategy.initial()):
                raise  # The parent is there, so it is this page that is not.
        return None

    def _ask_in_halves(self, skus: list[str], first: PageBoundary) -> FetchResult:
        """One SKU that the supplier does not know may be why it refused a batch, and must not cost the others."""
        records, refused = ask_batch(skus, lambda part: None if part == skus else self._read_all(part, first))
        marker = PageMarker(record_count=len(records), is_last=True, is_stable=True)
        if refused:
            marker = marker.with_fact(Fact.BATCH_GONE if refused == len(skus) > 1 else Fact.SKU_GONE, count=refused)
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


class Lookup:
    """A listing, such as brands, that is read first and joined to the records by a key."""

    def __init__(
        self, name: str, settings: LookupSettings, stage: str, listing: Listing, memory: Memory, *, is_vital: bool
    ) -> None:
        """With `is_vital`, a record whose reference has no entry would be wrong, and not only incomplete."""
        self.name = name
        self.stage = stage
        self.listing = listing
        self._key = settings.key
        self._reference: str = getattr(settings, "from")
        self._memory = memory
        self._is_vital = is_vital
        self._lack = f"not in lookups.{name}"

    def fetch(self, boundary: PageBoundary) -> FetchResult:
        result = self.listing.fetch(boundary)
        remembered = [MemoryEntry(key, entry) for entry in result.records if (key := _read_key(pick(entry, self._key)))]
        if result.marker.record_count and not remembered:
            raise SupplierError(f"No entry has a key at `{self._key}`. Check lookups.{self.name}.key.")
        return replace(result, records=(), memory_entries=remembered)

    def add_to(self, records: list[dict[str, Any]], nested_at: list[str]) -> set[str]:
        """Gives each record its match, and each of its prices or warehouses that has a reference of its own.

        Returns the keys that have no match.
        """
        holders = [(record, holder) for record in records for holder in self._list_holders(record, nested_at)]
        references = [pick(holder, self._reference) for _, holder in holders]
        keys = {key for reference in references for item in as_list(reference) if (key := _read_key(item))}
        entries = self._memory.find_entries(self.stage, keys)
        unmatched = keys - entries.keys() - {_NIL_UUID}
        for (record, holder), reference in zip(holders, references, strict=True):
            wanted = [_read_key(item) or "" for item in as_list(reference)]
            matches = [entries.get(key) for key in wanted]
            holder[self.name] = matches if isinstance(reference, list) else next(iter(matches), None)
            if self._is_vital and (lacking := [key for key in wanted if key in unmatched]):
                record[self._lack] = lacking[0]
        return unmatched

    def check(self, record: dict[str, Any]) -> None:
        """Raises `BadRecordError` if the record lacks a match that it cannot do without."""
        if self.name not in record:
            raise BadRecordError(f"It was fetched before the block had lookups.{self.name}.")
        if key := record.get(self._lack):
            raise BadRecordError(f'lookups.{self.name} has no entry "{shorten(str(key), 60)}".')

    def _list_holders(self, record: dict[str, Any], nested_at: list[str]) -> list[dict[str, Any]]:
        entries = [entry for text in nested_at for entry in as_list(pick(record, text)) if isinstance(entry, dict)]
        return [record, *(entry for entry in entries if pick(entry, self._reference) is not None)]


def _read_key(value: Any) -> str | None:
    """7 and "7" are one key."""
    with suppress(BadRecordError):
        return parse_text(value, "key")
    return None


class Enricher:
    """Joins to each record its parent, its detail and its lookups' entries."""

    def __init__(self, details: Details | None, lookups: Sequence[Lookup], nested_at: list[str]) -> None:
        self._details = details
        self._lookups = lookups
        self._nested_at = nested_at

    def enrich(self, result: FetchResult, each: Any = None) -> FetchResult:
        if each is None and not (self._details or self._lookups):
            return result
        unmatched: dict[str, str] = {}  # The first key that each lookup lacks.
        limit = self._details.memory.record_limit if self._details else None

        def read_all() -> Iterator[Any]:
            remaining = islice(result.records, limit)
            while chunk := list(islice(remaining, _CHUNK_RECORDS)):
                yield from self._enrich_chunk(chunk, each, unmatched)

        if (limit or result.marker.record_count) <= _CHUNK_RECORDS:
            records: Any = list(read_all())
        else:
            if self._details or self._lookups:
                # The requests are made and the warnings found now. The page's transaction only reads what was kept.
                for _ in read_all():
                    pass
            records = read_all()
        marker = result.marker
        for name, key in unmatched.items():
            marker = marker.with_fact(Fact.LOOKUP_UNMATCHED, name=name, key=shorten(key, 60))
        return replace(result, records=records, marker=marker)

    def _enrich_chunk(self, chunk: list[Any], each: Any, unmatched: dict[str, str]) -> list[Any]:
        parent = {} if each is None else {"each": each}
        records = [record | parent if isinstance(record, dict) else record for record in chunk]
        if self._details:
            records = self._details.add_to(records)
        for lookup in self._lookups:
            if keys := lookup.add_to([record for record in records if isinstance(record, dict)], self._nested_at):
                unmatched.setdefault(lookup.name, min(keys))
        return records


def plan_detail(
    http: HttpClient, settings: Request, ignored: Sequence[Sequence[str]], record: dict[str, Any]
) -> DetailRequest | None:
    with suppress(BadRecordError):
        request = fill(settings, {"record": record} | ({"each": record["each"]} if "each" in record else {}))
        digest = compute_digest(encode_loosely(omit(record, [("each",), *ignored])).encode())
        key = f"{http.build_url('')} {identify(request)}"
        return DetailRequest(key, digest, partial(_send, http, request))
    return None


def _send(http: HttpClient, request: Request) -> Any:
    read = ReplyReader(format=request.format, encoding=request.encoding, error=request.error).read_one
    url, headers = http.build_url(request.path, request.params), ACCEPT_HEADERS[request.format]
    return http.send(url, read, method=request.method.upper(), json=request.body, headers=headers)


def fill(request: _Request, values: Mapping[str, Any]) -> _Request:
    """`values` has `each`, `record` or both. Raises `BadRecordError` if a placeholder selects nothing."""
    path = PLACEHOLDER.sub(lambda match: _format_for_path(match, values), request.path)
    params, body = _fill_within(request.params, values, keeps_types=False), _fill_within(request.body, values)
    return request.model_copy(update={"path": path, "params": params, "body": body})


def identify(request: Request) -> str:
    return encode_loosely([request.method, request.path, request.params, request.body])


def _fill_within(value: Any, values: Mapping[str, Any], *, keeps_types: bool = True, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _fill_within(item, values, keeps_types=keeps_types, key=name) for name, item in value.items()}
    if isinstance(value, list):
        return [_fill_within(item, values, keeps_types=keeps_types) for item in value]
    if not isinstance(value, str):
        return value
    if keeps_types and (whole := PLACEHOLDER.fullmatch(value)) and whole["name"] in values:
        return _select(whole, values)
    is_graphql = keeps_types and key == "query" and "{" in PLACEHOLDER.sub("", value)
    return PLACEHOLDER.sub(lambda match: _format_for_text(match, values, is_graphql=is_graphql), value)


def _format_for_path(match: re.Match[str], values: Mapping[str, Any]) -> str:
    if match["name"] not in values:
        return match[0]
    escaped = (quote(_escape(text, match), safe="") for text in _list_texts(match, values))
    return ",".join(text.replace(".", "%2E") if text in (".", "..") else text for text in escaped)


def _format_for_text(match: re.Match[str], values: Mapping[str, Any], *, is_graphql: bool) -> str:
    if match["name"] not in values:
        return match[0]
    text = ",".join(_list_texts(match, values))
    if is_graphql and _find_open_quote(match) != '"' and not _BARE_WORD.fullmatch(text):
        raise BadRecordError(f"{match[0]} would become part of the query's code. Pass it in `variables`.")
    return _escape(text, match)


def _escape(text: str, match: re.Match[str]) -> str:
    """A value must not close the quotes that it stands in, as in GraphQL's "…" or OData's '…'."""
    match _find_open_quote(match):
        case '"':
            return json.dumps(text, ensure_ascii=False)[1:-1]
        case "'":
            return text.replace("'", "''")
    return text


def _find_open_quote(match: re.Match[str]) -> str | None:
    before, after = match.string[: match.start()], match.string[match.end() :]
    return next((mark for mark in "\"'" if before.count(mark) % 2 and mark in after), None)


def _list_texts(match: re.Match[str], values: Mapping[str, Any]) -> list[str]:
    selected = _select(match, values)
    items = selected if isinstance(selected, list) else [selected]
    if not items or not all(isinstance(item, str | int | float | Decimal) for item in items):
        raise BadRecordError(f"{match[0]} is not text or a number. Name one of its keys, as in {{{match['name']}.id}}.")
    texts = [str(item).lower() if isinstance(item, bool) else str(item) for item in items]
    if any(map(UNSTORABLE.search, texts)):
        raise BadRecordError(f"{match[0]} holds a NUL or a lone surrogate, so it cannot be sent.")
    return texts


def _select(match: re.Match[str], values: Mapping[str, Any]) -> Any:
    value = values[match["name"]]
    for key in match["keys"].split(".")[1:]:
        value = value.get(key) if isinstance(value, dict) else None
    if value is None or value == "":
        raise BadRecordError(f"{match[0]} is missing or empty.")
    return value
