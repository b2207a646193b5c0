"""When the next request may go: the host's shared budget, and the supplier's `Retry-After`."""

import math
import threading
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import NamedTuple, Protocol

from resources.errors import WaitRequiredError

LONGEST_WAIT_IN_RUN_SECONDS = 60
LONGEST_RETRY_AFTER_SECONDS = 7 * 86400


class Pause(NamedTuple):
    seconds: float
    reason: str


class Budget(Protocol):
    """One host's requests, across every process that uses the database."""

    def reserve(self) -> float | None:
        """Take the next free slot, and return the seconds until it. None while the host is paused."""

    def get_pause(self) -> Pause | None: ...

    def pause(self, seconds: float, reason: str) -> None: ...


class StoppedError(Exception):
    """The sweep is ending, so a waiting thread gives up."""


class Pacer:
    """Makes one client's threads wait."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._stopped = threading.Event()
        self._reserving = threading.Lock()
        self._reasons: list[str] = []

    @property
    def waiting_for(self) -> str:
        """Why the page that is needed has not come."""
        return next(iter(self._reasons.copy()), "The supplier has not answered yet.")

    def stop(self) -> None:
        self._stopped.set()

    def sleep(self, seconds: float, reason: str = "The request budget (rate_rps) is in use.") -> None:
        self._reasons.append(reason)
        is_stopped = self._stopped.wait(max(seconds, 0))
        self._reasons.remove(reason)
        if is_stopped:
            raise StoppedError

    def wait(self, seconds: float, reason: str) -> None:
        """Sleep through a short wait. A long one pauses the sweep and ends its run."""
        if seconds >= LONGEST_WAIT_IN_RUN_SECONDS:
            raise WaitRequiredError(reason, datetime.now(UTC) + timedelta(seconds=seconds))
        self.sleep(seconds, reason)

    def wait_for_turn(self) -> None:
        # A client holds one slot at a time, so runs take turns however many threads each has.
        with self._reserving:
            while True:
                self.sleep(0)
                delay = self.budget.reserve()
                if delay == 0:
                    return
                self.sleep(delay or 0)
                if pause := self.budget.get_pause():  # It may have begun since the slot was taken.
                    self.wait(*pause)
                elif delay:
                    return


def parse_retry_after(header: str | None) -> float | None:
    """Seconds to wait, or None if the header is absent, unreadable or already past."""
    if header is None:
        return None
    try:
        seconds = float(header)
    except ValueError:
        try:
            moment = parsedate_to_datetime(header)
        except ValueError:
            return None
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return min(seconds, LONGEST_RETRY_AFTER_SECONDS) if 0 < seconds < math.inf else None
