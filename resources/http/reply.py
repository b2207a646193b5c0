"""A JSON reply whose records can be read again and again without being held in memory."""

import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import httpx

from resources.config.expressions import Expression
from resources.http.json_stream import DECODER, MAX_VALUE_CHARACTERS, JsonStream, ValueTooLargeError

STREAM_ABOVE_BYTES = 2 * 1024 * 1024


@dataclass(frozen=True)
class Reply:
    url: httpx.URL
    headers: httpx.Headers
    next_link: str | None
    document: Any
    """The JSON. In a streamed reply, the array of records is empty here."""
    records: Iterable[Any] | None
    """None if there is no array where the records should be, which is not the same as an empty page."""
    record_count: int


class _StreamedRecords:
    def __init__(self, file: IO[str], keys: tuple[str, ...]) -> None:
        self._file = file
        self._keys = keys
        weakref.finalize(self, file.close)

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        return iter(JsonStream(self._file, self._keys))


def read_reply(response: httpx.Response, body: IO[str], size: int, records: Expression, *, or_bare: bool) -> Reply:
    """Parses the whole body, so a truncated reply fails before any of it is used. Takes over `body`."""
    found: Any
    if size > STREAM_ABOVE_BYTES and records.keys is not None:
        found = _StreamedRecords(body, records.keys)
        stream = JsonStream(body, records.keys)
        count, document = sum(1 for _ in stream), stream.envelope
        if _select(document, records, or_bare) is None:
            found = None
    else:
        with body:
            if size > MAX_VALUE_CHARACTERS:
                raise ValueTooLargeError
            document = DECODER.decode(body.read())
        found = _select(document, records, or_bare)
        count = len(found or ())
    links = (link for link in response.links.values() if "next" in link.get("rel", "").lower().split())
    return Reply(response.url, response.headers, next((link["url"] for link in links), None), document, found, count)


def _select(document: Any, records: Expression, or_bare: bool) -> list[Any] | None:
    selected = document if or_bare and isinstance(document, list) else records.search(document)
    return selected if isinstance(selected, list) else None
