"""When a request may go, and go again: the host's shared budget, the supplier's `Retry-After`, and retries."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

import tenacity

from resources.errors import SupplierUnavailableError, WaitRequiredError
from resources.formats.mime import parse_header_date

_LONGEST_WAIT_IN_RUN_SECONDS = 60
_LONGEST_RETRY_AFTER_SECONDS = 7 * 86400

# Slots come at a little under the limit. Part of that room lets late requests catch up with them.
_CATCH_UP_FACTOR = 1.015

_BACKOFF = tenacity.wait_random_exponential(multiplier=1, min=0.1, max=30)
_Result = TypeVar("_Result")


class CoolDown(NamedTuple):
    """A host has asked all its clients to stay away."""

    seconds: float
    reason: str


class Budget:
    """One host's requests. This one sets no limit. `HostBudget` shares one among all that use the database."""

    rate_rps: float | None = None
    """Of its slots."""

    def reserve(self) -> float | None:
        """Take the next free slot, and return the seconds until it. None while the host cools down."""
        return 0

    def get_cool_down(self) -> CoolDown | None:
        return None

    def cool_down(self, seconds: float, reason: str) -> None:
        pass


class _Turn(Enum):
    NO_SLOT = auto()
    SLOT_CAME = auto()
    """We slept until it. A cool-down may have begun meanwhile, which voids it."""
    READY = auto()


@dataclass
class _Departure:
    at: float = 0


class StoppedError(Exception):
    """The sweep is ending, so a waiting thread gives up."""


class Pacer:
    """Makes one client's threads wait."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._stopped = threading.Event()
        self._reserving = threading.Lock()
        self._reasons: list[str] = []
        self._departing = threading.Lock()
        self._departures: deque[_Departure] = deque()

    @property
    def waiting_for(self) -> str | None:
        """Why a thread sleeps, if one does."""
        return next(iter(self._reasons.copy()), None)

    def stop(self) -> None:
        self._stopped.set()

    def sleep(self, seconds: float, reason: str = "The request budget (rate_rps) is in use.") -> None:
        self._reasons.append(reason)
        is_stopped = self._stopped.wait(max(seconds, 0))
        self._reasons.remove(reason)
        if is_stopped:
            raise StoppedError

    def wait(self, seconds: float, reason: str) -> None:
        """Sleep through a short wait. A long one is saved with the sweep, and ends its run."""
        if seconds >= _LONGEST_WAIT_IN_RUN_SECONDS:
            raise WaitRequiredError(reason, datetime.now(UTC) + timedelta(seconds=seconds))
        self.sleep(seconds, reason)

    def wait_for_turn(self) -> None:
        # A client holds one slot at a time, so runs take turns however many threads each has.
        with self._reserving:
            turn = _Turn.NO_SLOT
            while turn is not _Turn.READY:
                turn = self._take_slot() if turn is _Turn.NO_SLOT else self._confirm_slot()

    def build_trace(self) -> Callable[[str, dict[str, Any]], None]:
        """One request's `trace` extension for httpx. It holds the request just before it is written, if need be.

        A request may leave well after its slot, as when it has to connect first. If those that follow all left
        on time, the supplier would count one too many in a second.
        """
        departure = _Departure()

        def trace(event: str, details: dict[str, Any]) -> None:
            if event == "http11.send_request_headers.started" and details["request"].method != b"CONNECT":
                self._depart(departure)
            elif event == "http11.send_request_headers.complete":
                departure.at = time.monotonic()

        return trace

    def _depart(self, departure: _Departure) -> None:
        if not self.budget.rate_rps:
            return
        rate = self.budget.rate_rps * _CATCH_UP_FACTOR
        count = math.ceil(rate)
        with self._departing:
            if len(self._departures) == count:
                self.sleep(self._departures.popleft().at + count / rate - time.monotonic())
            departure.at = time.monotonic()
            self._departures.append(departure)

    def _take_slot(self) -> _Turn:
        self.sleep(0)  # A thread that has been stopped takes none.
        seconds = self.budget.reserve()
        if seconds is None:
            self._sit_out_cool_down()
            return _Turn.NO_SLOT
        if seconds == 0:
            return _Turn.READY
        self.sleep(seconds)
        return _Turn.SLOT_CAME

    def _confirm_slot(self) -> _Turn:
        return _Turn.NO_SLOT if self._sit_out_cool_down() else _Turn.READY

    def _sit_out_cool_down(self) -> bool:
        """Returns whether there was one."""
        if cool_down := self.budget.get_cool_down():
            self.wait(*cool_down)
        return cool_down is not None


def parse_retry_after(header: str | None) -> float | None:
    """Seconds to wait, or None if the header is absent, unreadable or already past."""
    if header is None:
        return None
    try:
        seconds = float(header)
    except ValueError:
        moment = parse_header_date(header)
        seconds = (moment - datetime.now(UTC)).total_seconds() if moment else 0
    return min(seconds, _LONGEST_RETRY_AFTER_SECONDS) if 0 < seconds < math.inf else None


class Retry(Enum):
    ANY_FAULT = auto()
    ONLY_THROTTLING = auto()
    """For a request that moves the server on. After any other fault it may have done so, and its page is lost."""
    NEVER = auto()

    def covers(self, error: BaseException) -> bool:
        if not isinstance(error, SupplierUnavailableError):
            return False
        if (error.retry_after_seconds or 0) >= _LONGEST_WAIT_IN_RUN_SECONDS:
            return False
        return self is Retry.ANY_FAULT or (self is Retry.ONLY_THROTTLING and error.status == 429)


def call_with_retries(attempt: Callable[[], _Result], retry: Retry, max_attempts: int, pacer: Pacer) -> _Result:
    """A wait that the supplier still asks for at the end is raised as `WaitRequiredError`."""

    def wait(state: tenacity.RetryCallState) -> None:
        pacer.sleep(state.upcoming_sleep, f"A request will be retried. {_get_error(state)}")

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(retry.covers),
        stop=tenacity.stop_after_attempt(max_attempts),
        wait=lambda state: getattr(_get_error(state), "retry_after_seconds", None) or _BACKOFF(state),
        before_sleep=wait,
        sleep=lambda seconds: None,
        reraise=True,
    )
    try:
        return retrying(attempt)
    except SupplierUnavailableError as error:
        message, seconds, status = str(error), error.retry_after_seconds, error.status
    if seconds:
        raise WaitRequiredError(message, datetime.now(UTC) + timedelta(seconds=seconds))
    if (attempts := retrying.statistics["attempt_number"]) > 1:
        message += f" Gave up after {attempts} attempts (max_attempts)."
    raise SupplierUnavailableError(message, status=status)


def _get_error(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None
