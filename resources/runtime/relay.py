"""Passes on what Dagster's processes print: events to the terminal, and everything, with its stacks, to `output.log`.

A signal to the process group reaches all of them at once. A run that is still importing, or a server in mid-request,
then dies with a traceback that reports no fault. So from that moment their output goes only to `shutdown.log`.
"""

import logging
import os
import re
import subprocess
import threading
import time
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO

from resources.threads import log_stacks

_STDOUT, _STDERR = 1, 2
_CHUNK_BYTES = 64 * 1024
_LOG_BYTES = 20 * 1024**2
_HANDLER_SECONDS = 0.05
_DRAIN_SECONDS = 0.5

_COLOR = re.compile(r"\x1b\[[\d;]*m")
_ENTRY = re.compile(r"\d{4}-[\d :+-]+ - [\w.]+ - ([A-Z]+) - ")
_ECHO = re.compile(r" - (RUN_FAILURE - .* Steps failed: |Dependencies for step \w+ failed: )")
"""These only repeat that a step has failed."""
_STACK = re.compile(r"Stack Trace:|Traceback \(most recent call last\):|The above exception |During handling of the ")
_CLASS_PATH = re.compile(r"^(?:\w+\.)+(?=[A-Z]\w*: )")


class _EventFilter:
    """Takes one pipe's lines in order."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._is_in_stack = False
        self._is_in_description = False
        self._has_named_log = False
        self._last_shown = ""

    def condense(self, line: str) -> str:
        plain = _COLOR.sub("", line)
        entry = _ENTRY.match(plain)
        is_debug = entry[1] == "DEBUG" if entry else self._is_in_description
        # A check's event quotes its description, which may take several lines.
        is_quoting = is_debug and (not entry or " Description: '" in plain)
        self._is_in_description = is_quoting and not plain.rstrip().endswith("'")
        if is_debug or not plain.strip() or (self._is_in_stack and plain[0] in " ,"):
            return ""
        self._is_in_stack = bool(_STACK.match(plain))
        if _ECHO.search(plain) or (plain == self._last_shown and _CLASS_PATH.match(plain)):
            return ""
        if not self._is_in_stack:
            self._last_shown = plain
            return _CLASS_PATH.sub("", line)
        is_first, self._has_named_log = not self._has_named_log, True
        return f"The stacks of errors are in {self._log}.\n" * is_first


class Relay:
    def __init__(self) -> None:
        self._is_shutting_down = False
        self._threads: list[threading.Thread] = []
        self._output: RotatingFileHandler | None = None
        self._shutdown_log: Path | None = None

    def follow(self, process: subprocess.Popen[bytes], home: Path) -> None:
        self._shutdown_log = home / "shutdown.log"
        self._shutdown_log.unlink(missing_ok=True)
        if self._output is None:
            self._output = RotatingFileHandler(home / "output.log", "a", _LOG_BYTES, 1, "utf-8", delay=True)
            self._output.terminator = ""
        for pipe, descriptor in ((process.stdout, _STDOUT), (process.stderr, _STDERR)):
            arguments = (pipe, descriptor, self._output, self._shutdown_log)
            self._threads.append(threading.Thread(target=self._copy, args=arguments, daemon=True, name="relay"))
            self._threads[-1].start()

    def note_shutdown(self) -> None:
        self._is_shutting_down = True

    def log_own_stacks(self) -> None:
        if not self._is_shutting_down:
            log_stacks()
        elif self._shutdown_log:
            with suppress(OSError), self._shutdown_log.open("ab") as log:
                log_stacks(log.fileno())

    def drain(self) -> None:
        """Once the processes have stopped, so that their last words come before ours."""
        while self._threads:
            self._threads.pop().join(_DRAIN_SECONDS)

    def _copy(self, pipe: IO[bytes], descriptor: int, output: RotatingFileHandler, shutdown_log: Path) -> None:
        events, rest = _EventFilter(Path(output.baseFilename)), b""
        with pipe:
            while chunk := os.read(pipe.fileno(), _CHUNK_BYTES) or b"\n" * bool(rest):
                time.sleep(_HANDLER_SECONDS)  # They may have answered a signal before our own handler has run.
                *lines, rest = (rest + chunk).split(b"\n")
                texts = [f"{line.decode(errors='replace')}\n" for line in lines]
                # Even with the terminal gone or the disk full, the pipe must be emptied, or they would block.
                with suppress(OSError):
                    if self._is_shutting_down:
                        with shutdown_log.open("a", encoding="utf-8") as log:
                            log.writelines(texts)
                        continue
                    output.handle(logging.makeLogRecord({"msg": "".join(texts)}))
                    with open(descriptor, "wb", closefd=False) as terminal:
                        terminal.write("".join(map(events.condense, texts)).encode())
