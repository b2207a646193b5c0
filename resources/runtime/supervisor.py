"""Starts, signals and stops Dagster's processes, and passes on what they print.

`dagster dev` passes no signal on, so each process gets its own.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress

import psutil

from resources.runtime.dagster_home import prepare_dagster_home
from resources.runtime.relay import Relay
from resources.settings.environment import Environment

QUIET = ("--log-level", "warning", "--code-server-log-level", "warning")
_SHUTDOWN_SECONDS = 7
# `dg dev` does the same with 30 more packages, and the choice is not the user's. Every other warning is shown.
_KNOWN_WARNING = "ignore:Function `dev_command` is superseded"
_descendants: set[psutil.Process] = set()
_relay = Relay()


def catch_signals() -> threading.Event:
    """Returns what is set when it is time to stop."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        if number != signal.SIGUSR1:
            _relay.note_shutdown()
        if number in (signal.SIGUSR1, signal.SIGTERM):
            _relay.log_own_stacks()
            _send(signal.SIGUSR1, track_children())
        if number != signal.SIGUSR1:
            stop.set()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, handle)
    return stop


def start_module(environment: Environment, *arguments: str) -> subprocess.Popen[bytes]:
    """Runs `python -m` on our Dagster instance."""
    home = prepare_dagster_home(environment)
    # SIGUSR1 would kill a process that has no handler. Being ignored is inherited, and runs set their own.
    handler = signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    try:
        process = subprocess.Popen(
            [sys.executable, "-W", _KNOWN_WARNING, "-m", *arguments],
            cwd=home,
            env={**os.environ, **environment.as_variables(), "DAGSTER_HOME": str(home), "PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    finally:
        signal.signal(signal.SIGUSR1, handler)
    _relay.follow(process, home)
    return process


def stop_children() -> None:
    children = track_children()
    _send(signal.SIGINT, children)
    _, alive = psutil.wait_procs(children, timeout=_SHUTDOWN_SECONDS)
    alive = [*alive, *track_children()]  # A run may have started in the meantime.
    _send(signal.SIGKILL, alive)
    psutil.wait_procs(alive, timeout=1)
    _relay.drain()


def track_children() -> list[psutil.Process]:
    """All descendants. Call it often: one whose parent has died can only be remembered, not found."""
    found = set(psutil.Process().children(recursive=True))
    for orphan in _descendants - found:
        with suppress(psutil.NoSuchProcess):
            if orphan.is_running() and orphan.status() != psutil.STATUS_ZOMBIE:
                found |= {orphan, *orphan.children(recursive=True)}
    _descendants.intersection_update(found)
    _descendants.update(found)
    return list(found)


def _send(number: int, processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
