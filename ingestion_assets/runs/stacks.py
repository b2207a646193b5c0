"""Shows what every thread is doing when the process gets a signal."""

import faulthandler
import signal

_STDERR = 2


def log_stacks_on_signals() -> None:
    """SIGUSR1 carries on, and SIGTERM goes on to the handler that is set now. It works even if Python is stuck."""
    faulthandler.register(signal.SIGUSR1, _STDERR)
    faulthandler.register(signal.SIGTERM, _STDERR, chain=True)


def log_stacks() -> None:
    faulthandler.dump_traceback(_STDERR)
