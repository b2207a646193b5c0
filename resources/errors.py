"""Every error that a user is meant to read. Each message gives the cause and the remedy.

IngestError
├── ConfigError
├── DatabaseError
├── BadRecordError          one record is quarantined; the page goes on
└── SweepError              the page is not saved; the cursor stays
    ├── PartitionBusyError
    ├── LockLostError
    ├── CursorLoopError
    │   └── CursorSpoiltError
    ├── CursorExpiredError  the sweep starts again
    ├── FileReplacedError   the sweep starts again
    ├── WaitRequiredError   the sweep waits rather than fails
    │   └── PausedError
    └── SupplierError
        ├── SupplierUnavailableError
        │   └── BadReplyError
        ├── SignInError
        └── RequestRefusedError
"""

from datetime import UTC, datetime
from typing import Any


class IngestError(Exception):
    """A failure that is shown as its message alone, with no traceback."""


class ConfigError(IngestError):
    """The config, the environment or a command's argument is wrong."""


class DatabaseError(IngestError):
    """PostgreSQL cannot be reached, started or used."""


class BadRecordError(IngestError):
    """A record cannot be stored as it is."""


class SweepError(IngestError):
    """A sweep cannot go on for now."""

    is_in_file = False
    """Whether the fault lies in a file that arrived whole, so that no retry will help."""


class PartitionBusyError(SweepError):
    """Another run is the partition's writer."""

    def __init__(self, partition: str, holder: str) -> None:
        super().__init__(
            f"{partition} is held by run {holder}. Nothing was changed. Wait for that run, or terminate it."
        )
        self.holder = holder


class LockLostError(SweepError):
    """This run is no longer the partition's writer."""

    def __init__(self, partition: str) -> None:
        super().__init__(
            f"This run lost its lock on {partition}, most likely with its connection to PostgreSQL. "
            "The next run resumes after the last saved page."
        )


class CursorLoopError(SweepError):
    """The supplier's paging goes round."""


class CursorSpoiltError(CursorLoopError):
    """Asking again from the cursor could skip records, so the next run starts from the first page."""


class CursorExpiredError(SweepError):
    """What the cursor points at is gone. The sweep starts again: at a boundary if given one, else at its first."""

    def __init__(self, reason: str, *, restart_from: Any = None, restart_now: bool = True) -> None:
        super().__init__(reason)
        self.restart_from = restart_from
        self.restart_now = restart_now


class FileReplacedError(SweepError):
    """A sweep cannot go on from the middle of its file. It starts again: at a boundary if given one, else afresh."""

    def __init__(self, reason: str, *, restart_from: Any = None) -> None:
        super().__init__(reason)
        self.restart_from = restart_from


class WaitRequiredError(SweepError):
    """The supplier wants a wait that is too long to hold a run open for."""

    def __init__(self, reason: str, not_before: datetime) -> None:
        super().__init__(reason)
        self.not_before = not_before


class PausedError(WaitRequiredError):
    """An operator has paused the work."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, datetime.now(UTC))


class SupplierError(SweepError):
    """The supplier's reply cannot be used."""


class SupplierUnavailableError(SupplierError):
    """A fault that may pass: a timeout, a 5xx, a 429, a reply that is not JSON."""

    def __init__(self, message: str, retry_after_seconds: float | None = None, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after_seconds = retry_after_seconds


class BadReplyError(SupplierUnavailableError):
    """The status says that all is well, but the body is an error, or is not what was asked for."""


class SignInError(SupplierError):
    """The supplier gave no token."""

    def __init__(self, message: str, body: str = "") -> None:
        super().__init__(message)
        self.body = body


class RequestRefusedError(SupplierError):
    """A status that asking again will not change."""

    def __init__(self, message: str, status: int, body: str) -> None:
        super().__init__(message)
        self.status = status
        self.body = body


def is_rejection(error: BaseException) -> bool:
    """Whether the credential is at fault, so that no retry will help."""
    return isinstance(error, SignInError) or (isinstance(error, RequestRefusedError) and error.status in (401, 403))
