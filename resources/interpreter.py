"""Python's own settings, for processes that load Dagster and for those that sweep."""

import atexit
import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000
_ALLOCATIONS_IN_A_FEW_PAGES = 200_000
_SWITCH_SECONDS = 0.0002
_PATIENT_NANOSECONDS = 20_000_000
_USUAL_SLACK = 0


def collect_garbage_seldom() -> None:
    """By default Python looks for cycles every 700 objects, and again as it exits.

    Dagster's modules make so many objects that this is over a quarter of a short run's time.
    """
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


@contextmanager
def tune_for_pages() -> Iterator[None]:
    """For work that makes many short-lived objects on one thread, and waits for PostgreSQL on another."""
    gc.freeze()  # Or a collection would walk through all of Dagster's objects.
    # Each reply from PostgreSQL waits this long for the thread that reads the next page. By default that is 5 ms,
    # so the two would take turns instead of working at once.
    usual_seconds, usual_threshold = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(_ALLOCATIONS_IN_A_FEW_PAGES)  # A page's objects are freed with it, and need no collection.
    try:
        yield
    finally:
        sys.setswitchinterval(usual_seconds)
        gc.set_threshold(*usual_threshold)


@contextmanager
def give_way() -> Iterator[None]:
    """For reading a page ahead. This thread then runs while the others wait, and seldom interrupts them.

    Otherwise the writer's Python would take twice as long, and PostgreSQL is idle meanwhile. A thread demands
    Python's global lock when a timer runs out, and Linux can let one thread's timers run late. On other systems this
    does nothing.
    """
    _set_timer_slack(_PATIENT_NANOSECONDS)
    try:
        yield
    finally:
        _set_timer_slack(_USUAL_SLACK)


def _set_timer_slack(nanoseconds: int) -> None:
    with suppress(OSError):
        Path(f"/proc/{threading.get_native_id()}/timerslack_ns").write_text(str(nanoseconds))
