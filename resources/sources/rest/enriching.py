"""Gives a step's records what they refer to: their parent, their detail and their lookups' matches."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from resources.cursors.findings import Certainty, Finding
from resources.digests import compute_digest
from resources.errors import BadRecordError
from resources.formats.json_stream import encode_loosely
from resources.http.client import HttpClient
from resources.http.reply import Body
from resources.redaction import shorten
from resources.sources.connector import FetchResult
from resources.sources.details import CHUNK_RECORDS, DetailRequest, Details, split_into_chunks
from resources.sources.rest.lookups import Lookup
from resources.sources.rest.placeholders import fill, identify
from resources.sources.rest.reading import ACCEPTS, NO_CONTENT, check_complaint, read_body
from resources.sources.rest.step_settings import Request
from resources.sources.values import omit


class Enricher:
    def __init__(self, details: Details | None, lookups: Sequence[Lookup], nested_at: list[str]) -> None:
        self._details = details
        self._lookups = lookups
        self._nested_at = nested_at

    def enrich(self, result: FetchResult, each: Any = None) -> FetchResult:
        if each is None and not (self._details or self._lookups):
            return result
        warnings: dict[str, Finding] = {}
        limit = self._details.memory.record_limit if self._details else None

        def read_all() -> Iterator[Any]:
            for chunk in split_into_chunks(islice(result.records, limit)):
                yield from self._enrich_chunk(chunk, each, warnings)

        if (limit or result.marker.record_count) <= CHUNK_RECORDS:
            records: Any = list(read_all())
        else:
            if self._details or self._lookups:
                # The requests are made and the warnings found now. The page's transaction only reads what was kept.
                for _ in read_all():
                    pass
            records = read_all()
        marker = replace(result.marker, findings=(*result.marker.findings, *warnings.values()))
        return replace(result, records=records, marker=marker)

    def _enrich_chunk(self, chunk: list[Any], each: Any, warnings: dict[str, Finding]) -> list[Any]:
        parent = {} if each is None else {"each": each}
        records = [record | parent if isinstance(record, dict) else record for record in chunk]
        if self._details:
            records = self._details.add_to(records)
        for lookup in self._lookups:
            if unmatched := lookup.add_to([record for record in records if isinstance(record, dict)], self._nested_at):
                text = f"lookups.{lookup.name} has no entry {shorten(min(unmatched), 60)}."
                warnings.setdefault(lookup.name, Finding(Certainty.WHOLE, text))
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
    def read(body: Body) -> Any:
        if body.status == NO_CONTENT:
            return None
        document = read_body(request, body).value
        check_complaint(request, document, has_data=False)
        return document

    url = http.build_url(request.path, request.params)
    return http.send(url, read, method=request.method.upper(), json=request.body, headers=ACCEPTS[request.format])
