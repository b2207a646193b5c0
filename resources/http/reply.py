"""A reply's bytes, and a reply that has been read as records."""

import hashlib
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import httpx

from resources.errors import SupplierError, SupplierUnavailableError
from resources.formats.documents import STREAM_ABOVE_BYTES, Records
from resources.http.links import find_next_link

MAX_REPLY_BYTES = 1024**3


@dataclass(frozen=True)
class Reply:
    status: int
    url: httpx.URL
    headers: httpx.Headers
    next_link: str | None
    document: Any
    """In a streamed reply, the list of records is empty here."""
    records: Iterable[Any]
    record_count: int
    has_records: bool
    """False if there is no list where the records should be, which is not the same as an empty page."""
    digest: str
    complaint: str | None = None
    """An error that the reply reports beside its records."""


class _Spool(tempfile.SpooledTemporaryFile[bytes]):
    """Streamed records are read long after their request, so the file is closed when the last reader lets go."""

    def __del__(self) -> None:
        self.close()


class Body:
    """A reply's bytes, on disk if there are many. Its errors read on from the name of the request."""

    def __init__(self, response: httpx.Response, seconds: float) -> None:
        self.status = response.status_code
        self.url = response.url
        self.headers = response.headers
        self.file = _Spool(STREAM_ABOVE_BYTES)
        self.size = 0
        digest = hashlib.sha256()
        deadline = time.monotonic() + seconds
        for chunk in response.iter_bytes():
            self.size += self.file.write(chunk)
            digest.update(chunk)
            if max(self.size, int(response.headers.get("Content-Length", 0))) > MAX_REPLY_BYTES:
                raise SupplierError("is over 1 GiB, the limit for a reply. Ask for smaller pages.")
            if time.monotonic() > deadline:
                raise SupplierUnavailableError(f"was still arriving after {seconds:.0f} s. Raise timeout_seconds.")
        self.digest = digest.hexdigest()

    def peek(self, limit: int) -> str:
        self.file.seek(0)
        return self.file.read(limit).decode(errors="replace")

    def as_reply(self, document: Any, records: Records | None, complaint: str | None = None) -> Reply:
        found = records or Records.of([])
        next_link = find_next_link(self.headers.get("Link", ""))
        return Reply(
            self.status,
            self.url,
            self.headers,
            next_link,
            document,
            found.items,
            found.count,
            records is not None,
            self.digest,
            complaint,
        )
