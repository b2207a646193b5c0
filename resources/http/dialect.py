"""How a supplier says that a request has failed: by its status, or in the body of a 200."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx
import msgspec

from resources.errors import RequestRefusedError, SupplierUnavailableError
from resources.http.pacing import Budget, parse_retry_after

_PASSING_STATUSES = (408, 425, 429)
_SHORTEST_COOL_DOWN_SECONDS = 1

_SUCCESS_KEYS = {"success", "ok"}
_STATUS_KEYS = {"status", "result"}
_ERROR_KEYS = {"error", "errors", "errorcode", "error_code", "errormessage", "error_message", "odata.error"}
_WORDS_FOR_FAILURE = {"error", "fail", "failed", "failure"}
_WORDS_FOR_NO_ERROR = {"", "0", "200", "false", "none", "null", "ok", "success"}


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
