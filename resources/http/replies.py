"""A reply: its bytes, its records, and how it says that the request failed, by its status or in the body of a 200."""

import hashlib
import io
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import IO, Any

import httpx
import msgspec

from resources.errors import BadReplyError, RequestRefusedError, SupplierError, SupplierUnavailableError
from resources.formats.documents import Format, Records, read_document
from resources.formats.expressions import Expression, compile_expression
from resources.http.pacing import Budget, parse_retry_after

MAX_REPLY_BYTES = 1024**3
NO_CONTENT = 204
ACCEPT_HEADERS = {"json": {}, "xml": {"Accept": "application/xml, text/xml"}}

_MAX_BYTES_IN_MEMORY = 8 * 1024 * 1024
_PASSING_STATUSES = (408, 425, 429)
_SHORTEST_COOL_DOWN_SECONDS = 1

_SUCCESS_KEYS = {"success", "ok"}
_STATUS_KEYS = {"status", "result"}
_ERROR_KEYS = {"error", "errors", "errorcode", "error_code", "errormessage", "error_message", "odata.error"}
_WORDS_FOR_FAILURE = {"error", "fail", "failed", "failure"}
_WORDS_FOR_NO_ERROR = {"", "0", "200", "false", "none", "null", "ok", "success"}
_NO_NEWS = re.compile(r"(?i)[\d\W_TZ]*|ok|success|true|false")

# RFC 8288, section 3. httpx and requests cut a target at its first semicolon, and httplink refuses a bare parameter.
_PARAMETER = r'\s*;\s*([^\s=;,]*)\s*(?:=\s*("(?:[^"\\]|\\.)*"|[^;,]*))?'
# A target that is never closed takes the rest, or each `<` in it would be searched to the end again.
_LINK = re.compile(rf"<(?P<target>[^>]*)>?(?P<parameters>(?>(?:{_PARAMETER})*))")


class _Spool(tempfile.SpooledTemporaryFile[bytes]):
    """Streamed records are read long after their request, so the file is closed when the last reader lets go."""

    def __del__(self) -> None:
        self.close()


class Body:
    """A reply's bytes, on disk if there are many. An error's message follows the name of the request."""

    def __init__(self, response: httpx.Response, seconds: float) -> None:
        self.status = response.status_code
        self.url = response.url
        self.headers = response.headers
        self.size = 0
        chunks, head = self._receive(response, seconds), []
        for chunk in chunks:
            head.append(chunk)
            if self.size > _MAX_BYTES_IN_MEMORY:
                self.file: IO[bytes] = _Spool(1)
                for part in chain(head, chunks):
                    self.file.write(part)
                break
        else:
            self.file = io.BytesIO(b"".join(head))  # One copy. A buffer that grows takes twice as long.

    def _receive(self, response: httpx.Response, seconds: float) -> Iterator[bytes]:
        announced, deadline = int(response.headers.get("Content-Length", 0)), time.monotonic() + seconds
        for chunk in response.iter_bytes():
            self.size += len(chunk)
            if max(self.size, announced) > MAX_REPLY_BYTES:
                raise SupplierError("is over 1 GiB, the limit for a reply. Ask for smaller pages.")
            if time.monotonic() > deadline:
                raise SupplierUnavailableError(f"was still arriving after {seconds:.0f} s. Raise timeout_seconds.")
            yield chunk

    def peek(self, limit: int) -> str:
        self.file.seek(0)
        return self.file.read(limit).decode(errors="replace")

    @cached_property
    def digest(self) -> str:
        """It leaves the file where it was, as records may be streaming from it."""
        position = self.file.tell()
        self.file.seek(0)
        digest: str = hashlib.file_digest(self.file, "sha256").hexdigest()  # type: ignore[call-overload]
        self.file.seek(position)
        return digest


@dataclass(frozen=True)
class Reply:
    body: Body
    document: Any
    """If the records are streamed or cut out, their list is empty here."""
    records: Iterable[Any] = ()
    record_count: int = 0
    has_records: bool = False
    """False if there is no list where the records should be, which is not the same as an empty page."""
    complaint: str | None = None
    """An error that the reply reports beside its records."""

    @property
    def status(self) -> int:
        return self.body.status

    @property
    def url(self) -> httpx.URL:
        return self.body.url

    @property
    def headers(self) -> httpx.Headers:
        return self.body.headers

    @property
    def next_link(self) -> str | None:
        return find_next_link(self.headers.get("Link", ""))


def find_next_link(header: str) -> str | None:
    for link in _LINK.finditer(header):
        # Of a repeated parameter, the first counts.
        parameters = {name.lower(): value for name, value in reversed(re.findall(_PARAMETER, link["parameters"]))}
        is_about_another_page = parameters.get("anchor", "").strip('"')
        if "next" in parameters.get("rel", "").strip("\"' ").lower().split() and not is_about_another_page:
            return link["target"].strip()
    return None


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """What a supplier means by its statuses."""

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


class StatusInBodyError(Exception):
    """An HTTP 200 holds another status, which is the true one."""

    def __init__(self, status: int) -> None:
        self.status = status


@dataclass(frozen=True, kw_only=True)
class ReplyReader:
    """Finds the records in a reply, and tells an error from an empty page. Pass a method to `HttpClient.send`."""

    format: Format = "json"
    encoding: str | None = None
    error: str | None = None
    """An expression that selects something if the reply is a failure. It replaces the default rule."""
    read_status: Callable[[Any], int] = lambda document: 200
    may_stream: bool = True
    may_cut: bool = False
    or_bare: bool = False
    """Whether the whole reply may be the array."""
    left_out_as: tuple[Any, ...] = ()
    """What may stand in place of the array, such as None. The caller must then judge a reply without `has_records`."""
    is_record: Callable[[Any], bool] = lambda value: False
    """Tells a lone record, which counts as an array of one, from any other object."""
    is_keyed: bool = False
    """Whether an object counts as an array of `key` and `value`."""

    def read(self, body: Body, records: Expression | None = None) -> Reply:
        """Without `records`, the caller judges the document, unless its status or `error` says that it failed."""
        stream_at = records.keys if records and self.may_stream else None
        document = read_document(body.file, stream_at, self.format, self.encoding, may_cut=self.may_cut)
        value = document.value
        if (status := self.read_status(value)) != 200:
            raise StatusInBodyError(status)
        if self.error and (error := _search(compile_expression(self.error), value)):
            raise BadReplyError(f"reports an error: {_format_complaint(error)}.")
        if records is None:
            return Reply(body, value)
        selected = value if self.or_bare and isinstance(value, list) else _search(records, value)
        found = document.take_list(selected) or self._take_other_shape(selected, value, records)
        is_whole_reply = isinstance(selected, dict) and selected is value
        complaint = self._check_complaint(value, has_data=bool(found and found.count) and not is_whole_reply)
        if found:
            return Reply(body, value, found.items, found.count, True, complaint)
        if selected not in self.left_out_as:
            raise BadReplyError(f"has no array at `{records.text}`. Check the path and `records`.")
        return Reply(body, value)

    def read_one(self, body: Body) -> Any:
        """A reply that is one value, such as a product's card. None if it has no content."""
        if body.status == NO_CONTENT:
            return None
        document = self.read(body).document
        self._check_complaint(document, has_data=False)
        return document

    def _check_complaint(self, document: Any, *, has_data: bool) -> str | None:
        """The default rule for errors. One in place of data is raised, and one beside data is returned."""
        if self.error or not isinstance(document, dict):
            return None
        complaint = _find_complaint(document)
        if self.format == "xml":
            complaint = complaint or _find_complaint(next(iter(document.values())))
        if complaint and not has_data:
            raise BadReplyError("reports an error in place of records. If it is none, a `rest` source can set `error`.")
        if complaint and isinstance(document.get("errors"), list) and isinstance(document.get("data"), dict):
            # GraphQL puts null wherever an error struck, which would pass for a price that was withdrawn.
            raise BadReplyError(f"is a partial GraphQL reply: {complaint}. A `rest` source with `error` stores it.")
        return complaint

    def _take_other_shape(self, selected: Any, document: Any, records: Expression) -> Records | None:
        is_xml = self.format == "xml"
        if (isinstance(selected, dict) or (is_xml and isinstance(selected, str))) and self.is_record(selected):
            return Records.of([selected])
        if isinstance(selected, dict) and self.is_keyed:
            return Records.of([{"key": key, "value": value} for key, value in selected.items()])
        if selected is None and is_xml and self._has_empty_parent(document, records):
            return Records.of([])
        return None

    def _has_empty_parent(self, document: Any, records: Expression) -> bool:
        """XML has no empty list, only an element without children. One that lists others is a mistake in `records`."""
        parent = document
        for key in (records.keys or ())[:-1]:
            if not isinstance(parent, dict) or key not in parent:
                return False
            parent = parent[key]
        children = parent.values() if isinstance(parent, dict) else [parent]
        if parent is document or isinstance(parent, str) or any(isinstance(child, list) for child in children):
            return False
        if not self.error and _has_words(parent):
            raise BadReplyError(
                f"has words, and no records at `{records.text}`. If such a reply is an empty list, set `error` "
                "to what marks a failure."
            )
        return True


def _has_words(element: Any) -> bool:
    """Whether a child says more than a number, a date or that all is well. Attributes only describe the list."""
    if isinstance(element, dict):
        return any(_has_words(child) for name, child in element.items() if not name.startswith("@"))
    return element is not None and not _NO_NEWS.fullmatch(str(element))


def _search(expression: Expression, document: Any) -> Any:
    try:
        return expression.search(document)
    except ValueError as error:
        raise BadReplyError(f"cannot be read: {error}.") from None


def _find_complaint(document: Any) -> str | None:
    """The members at the top of a reply that report an error, in the ways that most APIs have."""
    if not isinstance(document, dict):
        return None
    members = {key: value for key, value in document.items() if _is_complaint(key.lower().lstrip("@"), value)}
    return _format_complaint(members) if members else None


def _format_complaint(value: Any) -> str:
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
