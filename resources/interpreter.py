"""Python's own settings, for processes that load Dagster."""

import atexit
import gc

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def collect_garbage_seldom() -> None:
    """By default Python looks for cycles every 700 objects, and again as it exits.

    Dagster's modules make so many objects that this is over a quarter of a short run's time.
    """
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
