"""Passes on what Dagster's processes print, until Ctrl-C.

The terminal sends Ctrl-C to all of them at once. A run that is still importing, or a server in mid-request, then dies
with a traceback that reports no fault. So from that moment their output goes to a file, and not to the terminal.
"""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

STDOUT, STDERR = 1, 2
_CHUNK_BYTES = 64 * 1024
_HANDLER_SECONDS = 0.05
_DRAIN_SECONDS = 0.5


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
