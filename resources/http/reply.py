"""A JSON reply whose records can be read again and again without being held in memory."""

import hashlib
import io
import tempfile
import time
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import httpx

from resources.errors import SupplierError, SupplierUnavailableError
from resources.formats.expressions import Expression
from resources.formats.json_stream import MAX_VALUE_CHARACTERS, JsonStream, ValueTooLargeError, decode

MAX_REPLY_BYTES = 1024**3
STREAM_ABOVE_BYTES = 2 * 1024 * 1024


@dataclass(frozen=True)
class Reply:
    status: int
    url: httpx.URL
    headers: httpx.Headers
    next_link: str | None
    document: Any
    """The JSON. In a streamed reply, the array of records is empty here."""
    records: Iterable[Any]
    record_count: int
    has_records: bool
    """False if there is no array where the records should be, which is not the same as an empty page."""
    digest: str


class Body:
    """A reply's bytes, on disk if there are many. Its errors read on from the name of the request."""

    def __init__(self, response: httpx.Response, seconds: float) -> None:
        self._response = response
        self._file = tempfile.SpooledTemporaryFile(STREAM_ABOVE_BYTES)  # noqa: SIM115 - closed with this object
        weakref.finalize(self, self._file.close)
        self._text = io.TextIOWrapper(self._file, encoding="utf-8-sig")
        self._digest = hashlib.sha256()
        self.size = 0
        deadline = time.monotonic() + seconds
        for chunk in response.iter_bytes():
            self.size += self._file.write(chunk)
            self._digest.update(chunk)
            if max(self.size, int(response.headers.get("Content-Length", 0))) > MAX_REPLY_BYTES:
                raise SupplierError("is over 1 GiB, the limit for a reply. Ask for smaller pages.")
            if time.monotonic() > deadline:
                raise SupplierUnavailableError(f"was still arriving after {seconds:.0f} s. Raise timeout_seconds.")

    def peek(self, limit: int) -> str:
        self._file.seek(0)
        return self._file.read(limit).decode(errors="replace")

    def rewind(self) -> IO[str]:
        self._text.seek(0)
        return self._text

    def parse(self, records: Expression | None, *, or_bare: bool, may_stream: bool) -> Reply:
        """Reads it all, so a truncated reply fails before any of it is used. Raises ValueError if it is not JSON."""
        try:
            return self._parse(records, or_bare, records.keys if records and may_stream else None)
        except ValueTooLargeError:
            raise SupplierError(
                "has a JSON value over 16 MiB, the limit for what is read in one piece. Ask for smaller pages, "
                "or use plain paths such as data.items for `records` and the cursor, so that it is streamed."
            ) from None
        except RecursionError:
            raise SupplierError("is nested too deeply to read. Check the path.") from None
        except UnicodeDecodeError:
            raise SupplierUnavailableError("is not UTF-8. Ask the supplier for JSON in UTF-8.") from None

    def _parse(self, records: Expression | None, or_bare: bool, stream_keys: tuple[str, ...] | None) -> Reply:
        found: Iterable[Any] = ()
        count = 0
        if self.size > STREAM_ABOVE_BYTES and stream_keys is not None:
            stream = JsonStream(self.rewind(), stream_keys)
            found, count = _StreamedRecords(self, stream_keys), sum(1 for _ in stream)
            document = stream.envelope
        elif self.size > MAX_VALUE_CHARACTERS:
            raise ValueTooLargeError
        else:
            self._file.seek(0)
            document = decode(self._file.read())
        selected = document if or_bare and isinstance(document, list) else records and records.search(document)
        has_records = isinstance(selected, list)
        if not isinstance(selected, list):
            found, count = (), 0
        elif selected:
            found, count = selected, len(selected)
        response = self._response
        links = (link["url"] for link in response.links.values() if "next" in link.get("rel", "").lower().split())
        return Reply(
            response.status_code,
            response.url,
            response.headers,
            next(links, None),
            document,
            found,
            count,
            has_records,
            self._digest.hexdigest(),
        )


@dataclass(frozen=True)
class _StreamedRecords:
    body: Body
    keys: tuple[str, ...]

    def __iter__(self) -> Iterator[Any]:
        yield from JsonStream(self.body.rewind(), self.keys)
