"""A reply: its bytes, its records, and how it says that the request failed, by its status or in the body of a 200."""

import hashlib
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx
import msgspec

from resources.errors import BadReplyError, RequestRefusedError, SupplierError, SupplierUnavailableError
from resources.formats.documents import STREAM_ABOVE_BYTES, Records, read_document
from resources.formats.expressions import Expression, pick
from resources.http.links import find_next_link
from resources.http.pacing import Budget, parse_retry_after

MAX_REPLY_BYTES = 1024**3

_PASSING_STATUSES = (408, 425, 429)
_SHORTEST_COOL_DOWN_SECONDS = 1

_SUCCESS_KEYS = {"success", "ok"}
_STATUS_KEYS = {"status", "result"}
_ERROR_KEYS = {"error", "errors", "errorcode", "error_code", "errormessage", "error_message", "odata.error"}
_WORDS_FOR_FAILURE = {"error", "fail", "failed", "failure"}
_WORDS_FOR_NO_ERROR = {"", "0", "200", "false", "none", "null", "ok", "success"}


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


@dataclass(frozen=True, kw_only=True)
class Dialect:
    answer_statuses: tuple[int, ...] = ()
    """Read like a 200."""
    passing_statuses: tuple[int, ...] = ()
    """Retried, besides 408, 425, 429 and 5xx."""
    lockout_seconds: Mapping[int, float] = field(default_factory=dict)
    """Statuses that mean that the host has locked us out, and for how long."""
    read_status: Callable[[Any], int] = lambda document: 200
    """The status that a supplier puts inside an HTTP 200."""

    def explain(self, status: int, headers: httpx.Headers, request: str, body: str, budget: Budget) -> Exception:
        """The error for a failed request. Throttling or a lockout also cools down everyone who uses the host."""
        message = f"{request} answered {status}: {body or '(no body)'}."
        seconds = parse_retry_after(headers.get("Retry-After"))
        if status in self.lockout_seconds:
            seconds = self.lockout_seconds[status]
            message += " That is how this supplier locks out a client that asks too often. Check rate_rps."
        if status in self.lockout_seconds or _is_throttling(status, headers):
            budget.cool_down(seconds or _SHORTEST_COOL_DOWN_SECONDS, message)
            return SupplierUnavailableError(message, seconds, 429)
        if status >= 500 or status in (*_PASSING_STATUSES, *self.passing_statuses):
            return SupplierUnavailableError(message, seconds, status)
        remedy = "the credential and its rights" if status in (401, 403) else "the path and its parameters"
        return RequestRefusedError(f"{message} Check {remedy}.", status, body)


def _is_throttling(status: int, headers: httpx.Headers) -> bool:
    says_to_wait = "Retry-After" in headers or headers.get("X-RateLimit-Remaining") == "0"
    return status == 429 or (status == 403 and says_to_wait)


def find_complaint(document: Any) -> str | None:
    """The members at the top of a reply that report an error, in the ways that most APIs have."""
    if not isinstance(document, dict):
        return None
    members = {key: value for key, value in document.items() if _is_complaint(key.lower().lstrip("@"), value)}
    return format_complaint(members) if members else None


def format_complaint(value: Any) -> str:
    try:
        return value if isinstance(value, str) else msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        return ascii(value)


def _is_complaint(key: str, value: Any) -> bool:
    if key in _ERROR_KEYS:
        return _says_something(value)
    word = str(value).lower() if isinstance(value, str | int) else None
    return (key in _SUCCESS_KEYS and word in ("false", "0")) or (key in _STATUS_KEYS and word in _WORDS_FOR_FAILURE)


def _says_something(value: Any) -> bool:
    """Many APIs send `"error": {"code": 0, "message": ""}` when all is well."""
    if isinstance(value, dict):
        return any(map(_says_something, value.values()))
    if isinstance(value, list):
        return any(map(_says_something, value))
    return str(value).strip().lower() not in _WORDS_FOR_NO_ERROR


class StatusInBodyError(Exception):
    """An HTTP 200 holds another status, which is the true one."""

    def __init__(self, status: int) -> None:
        self.status = status


def read_json_reply(
    body: Body,
    *,
    dialect: Dialect,
    records: Expression | None = None,
    or_bare: bool = False,
    or_missing: bool = False,
    may_stream: bool = True,
) -> Reply:
    document = read_document(body.file, body.size, records.keys if records and may_stream else None)
    if (status := dialect.read_status(document.value)) != 200:
        raise StatusInBodyError(status)
    if records is None:
        return body.as_reply(document.value, None)
    is_bare = or_bare and isinstance(document.value, list)
    found = document.take_list(document.value if is_bare else pick(document.value, records.text))
    complaint = find_complaint(document.value)
    if complaint and not (found and found.count):
        raise BadReplyError("reports an error in place of records.")
    if found is None and not or_missing:
        raise BadReplyError(f"has no array at `{records.text}`.")
    return body.as_reply(document.value, found, complaint)
