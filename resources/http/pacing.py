"""When the next request may go: the configured rate, and the supplier's `Retry-After`."""

import math
import threading
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

LONGEST_RETRY_AFTER_SECONDS = 7 * 86400


class StoppedError(Exception):
    """The sweep is ending, so a waiting thread gives up."""


def sleep_unless(stop: threading.Event, seconds: float) -> None:
    if stop.wait(max(seconds, 0)):
        raise StoppedError


class Pacer:
    """Spaces requests evenly across threads, with no bursts. Retries count too."""

    def __init__(self, rate_rps: float, stop: threading.Event) -> None:
        self._interval = 1 / rate_rps
        self._stop = stop
        self._lock = threading.Lock()
        self._next_at = 0.0

    def wait_for_turn(self) -> None:
        delay = 0.0
        while True:
            sleep_unless(self._stop, delay)
            with self._lock:
                now = time.monotonic()
                delay = self._next_at - now
                if delay <= 0:
                    self._next_at = now + self._interval
                    return

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._next_at = max(self._next_at, time.monotonic() + seconds)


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
