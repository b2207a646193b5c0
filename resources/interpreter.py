"""Python's own settings, for processes that load Dagster and for those that sweep."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000
_ALLOCATIONS_IN_A_FEW_PAGES = 200_000
_SWITCH_SECONDS = 0.0002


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
