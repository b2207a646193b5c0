"""This process's threads: working in the background, showing their stacks, and how seldom garbage is collected."""

import atexit
import faulthandler
import gc
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import TypeVar

_Result = TypeVar("_Result")

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000
_ALLOCATIONS_IN_A_FEW_PAGES = 200_000

_STDERR = 2


def run_in_background(work: Callable[[], _Result]) -> Future[_Result]:
    """Not a pool: Python joins those at exit, so one hung request would hold up a cancellation."""
    future: Future[_Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def collect_garbage_seldom() -> None:
    """By default Python looks for cycles every 700 objects, and again as it exits.

    Dagster's modules make so many objects that this is over half of the time that importing them takes.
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


@dataclass(frozen=True)
class _LogStacksFirst:
    handler: Callable[[int, FrameType | None], object]

    def __call__(self, number: int, frame: FrameType | None) -> None:
        log_stacks()
        self.handler(number, frame)


def log_stacks_on_signals() -> None:
    """SIGUSR1 carries on, and SIGTERM goes on to the handler that is set now.

    `faulthandler.register` would read the other threads while they run, and that can crash the process.
    """
    if threading.current_thread() is not threading.main_thread():
        return  # No other may set a handler.
    signal.signal(signal.SIGUSR1, lambda *_: log_stacks())
    handler = signal.getsignal(signal.SIGTERM)
    if callable(handler) and not isinstance(handler, _LogStacksFirst):
        signal.signal(signal.SIGTERM, _LogStacksFirst(handler))


def log_stacks(descriptor: int = _STDERR) -> None:
    faulthandler.dump_traceback(descriptor)
