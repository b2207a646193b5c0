"""Shows what every thread is doing when the process gets a signal."""

import faulthandler
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

_STDERR = 2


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


def log_stacks() -> None:
    faulthandler.dump_traceback(_STDERR)
