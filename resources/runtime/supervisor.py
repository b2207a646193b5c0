"""Starts, signals and stops Dagster's processes, and passes on what they print.

`dagster dev` passes no signal on, so each process gets its own. The terminal sends Ctrl-C to all of them at once. A run
that is still importing, or a server in mid-request, then dies with a traceback that reports no fault. So from that
moment their output goes to a file, and not to the terminal.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from resources.runtime.dagster_home import prepare_dagster_home
from resources.settings.environment import Environment
from resources.threads import log_stacks

STDOUT, STDERR = 1, 2
_CHUNK_BYTES = 64 * 1024
_HANDLER_SECONDS = 0.05
_DRAIN_SECONDS = 0.5

QUIET = ("--log-level", "warning", "--code-server-log-level", "warning")
_SHUTDOWN_SECONDS = 7
# `dg dev` does the same with 30 more packages, and the choice is not the user's. Every other warning is shown.
_KNOWN_WARNING = "ignore:Function `dev_command` is superseded"
_descendants: set[psutil.Process] = set()


class Relay:
    def __init__(self) -> None:
        self._is_interrupted = False
        self._threads: list[threading.Thread] = []

    def follow(self, pipe: IO[bytes], descriptor: int, shutdown_log: Path) -> None:
        thread = threading.Thread(target=self._copy, args=(pipe, descriptor, shutdown_log), daemon=True, name="relay")
        self._threads.append(thread)
        thread.start()

    def note_interrupt(self) -> None:
        self._is_interrupted = True

    def drain(self) -> None:
        """Once the processes have stopped, so that their last words come before ours."""
        while self._threads:
            self._threads.pop().join(_DRAIN_SECONDS)

    def _copy(self, pipe: IO[bytes], descriptor: int, shutdown_log: Path) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), _CHUNK_BYTES):
                time.sleep(_HANDLER_SECONDS)  # They may have answered a Ctrl-C before our own handler has run.
                # Even with the terminal gone or the disk full, the pipe must be emptied, or they would block.
                with (
                    suppress(OSError),
                    shutdown_log.open("ab") if self._is_interrupted else open(descriptor, "wb", closefd=False) as out,
                ):
                    out.write(chunk)


_relay = Relay()


def catch_signals() -> threading.Event:
    """Returns what is set when it is time to stop."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        if number == signal.SIGINT:
            _relay.note_interrupt()
        if number in (signal.SIGUSR1, signal.SIGTERM):
            _log_all_stacks()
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
    shutdown_log = home / "shutdown.log"
    shutdown_log.unlink(missing_ok=True)
    for pipe, descriptor in ((process.stdout, STDOUT), (process.stderr, STDERR)):
        assert pipe is not None
        _relay.follow(pipe, descriptor, shutdown_log)
    return process


def stop_children() -> None:
    children = track_children()
    _send(signal.SIGINT, children)
    _, alive = psutil.wait_procs(children, timeout=_SHUTDOWN_SECONDS)
    alive = [*alive, *track_children()]  # A run may have started in the meantime.
    _send(signal.SIGKILL, alive)
    psutil.wait_procs(alive, timeout=1)
    _relay.drain()


def _log_all_stacks() -> None:
    log_stacks()
    _send(signal.SIGUSR1, track_children())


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
