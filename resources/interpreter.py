"""Python's own settings, for processes that load Dagster and for those that sweep."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000
_ALLOCATIONS_IN_A_FEW_PAGES = 200_000


def collect_garbage_seldom() -> None:
    """By default Python looks for cycles every 700 objects, and again as it exits.

    Dagster's modules make so many objects that this is over a quarter of a short run's time.
    """
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


@contextmanager
def tune_for_pages() -> Iterator[None]:
    """For work that makes many short-lived objects."""
    gc.freeze()  # Or a collection would walk through all of Dagster's objects.
    usual_threshold = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_IN_A_FEW_PAGES)  # A page's objects are freed with it, and need no collection.
    try:
        yield
    finally:
        gc.set_threshold(*usual_threshold)
