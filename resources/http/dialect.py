"""How a supplier says that a request has failed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from resources.errors import RequestRefusedError, SupplierUnavailableError
from resources.http.pacing import Pacer, parse_retry_after

_PASSING_STATUSES = (408, 425, 429)
_PAUSE_AFTER_429_SECONDS = 1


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

    def explain(self, status: int, retry_after: str | None, request: str, body: str, pacer: Pacer) -> Exception:
        """The error for a failed request. A 429 or a lockout also pauses everyone who uses the host."""
        message = f"{request} answered {status}: {body or '(no body)'}."
        seconds = self.lockout_seconds.get(status) or parse_retry_after(retry_after)
        if status in self.lockout_seconds:
            message += " That is how this supplier locks out a client that asks too often. Check rate_rps."
        elif status < 500 and status not in (*_PASSING_STATUSES, *self.passing_statuses):
            remedy = "the credential and its rights" if status in (401, 403) else "the path and its parameters"
            return RequestRefusedError(f"{message} Check {remedy}.", status, body)
        if status == 429 or status in self.lockout_seconds:
            pacer.budget.pause(seconds or _PAUSE_AFTER_429_SECONDS, message)
        return SupplierUnavailableError(message, seconds, status)
