"""Files on this machine: reading one that has finished arriving, and replacing one whole."""

import glob
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from resources.errors import ConfigError, SupplierError, SupplierUnavailableError
from resources.files.transport import (
    CHUNK_BYTES,
    Entry,
    Stamp,
    Transport,
    Version,
    Write,
    check_file_size,
    fits_any,
    is_temporary,
    sort_by_age,
)


class LocalTransport(Transport):
    def __init__(self, folder: Path, pattern: str) -> None:
        """A relative `pattern` starts at `folder`."""
        self._folder = folder
        self._pattern = Path(pattern).expanduser()
        self._being_written: set[str] | None = None

    def list_matches(self) -> list[Entry]:
        self._being_written = None
        if entries := self._find_matches():
            return entries
        raise SupplierError(f"No file is at {self._folder / self._pattern}. Check `url`, or put the file there.")

    def list_beside(self, entry: Entry, patterns: Sequence[str]) -> list[Entry]:
        paths = Path(entry.path).parent.glob("*")
        return _describe(path for path in paths if fits_any(path.name, patterns) and not is_temporary(path.name))

    def _find_matches(self) -> list[Entry]:
        if (exact := self._folder / self._pattern).is_file():  # Its name may have brackets.
            return _describe([exact])
        matches = glob.iglob(str(self._pattern), root_dir=self._folder, recursive=True)  # noqa: PTH207 - it may be absolute.
        return _describe(self._folder / match for match in matches if not is_temporary(match))

    def fetch(self, entry: Entry, known: Stamp, write: Write) -> Version | None:
        path = Path(entry.path)
        try:
            before = path.stat()
            check_file_size(str(path), before.st_size)
            with path.open("rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    write(chunk)
            if self._being_written is None:  # It is slow, so it is asked once. A later writer changes the listed state.
                self._being_written = set(_list_files_being_written())
            is_changed = _describe([path]) != [entry] or identify_state(path.stat()) != identify_state(before)
            is_arriving = is_changed or str(path.resolve()) in self._being_written
        except OSError as error:
            raise SupplierError(f"{path} cannot be copied: {error.strerror}. Check its permissions.") from None
        if is_arriving:
            raise SupplierUnavailableError(f"{path} is still being written. Sweep it once it has arrived.")
        return Version(str(path), datetime.fromtimestamp(before.st_mtime, UTC), {})


def _describe(paths: Iterable[Path]) -> list[Entry]:
    entries = []
    for path in paths:
        with suppress(FileNotFoundError):
            if path.is_file():
                status = path.stat()
                entries.append(Entry(str(path), status.st_size, datetime.fromtimestamp(status.st_mtime, UTC)))
    return sort_by_age(entries)


def identify_state(status: os.stat_result) -> tuple[int, int]:
    """ctime, because a copy may keep the original's mtime."""
    return status.st_size, status.st_ctime_ns


def has_settled(path: Path, seconds: float) -> bool:
    return time.time() - path.stat().st_ctime >= seconds


def keep_closed(paths: list[Path]) -> list[Path]:
    """Those that no visible process has open for writing."""
    being_written = set(_list_files_being_written()) if paths else set()
    return [path for path in paths if str(path.resolve()) not in being_written]


def _list_files_being_written() -> Iterator[str]:
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            yield from (file.path for file in process.open_files() if getattr(file, "mode", "r") != "r")


@contextmanager
def replacing(file: Path, remedy: str = "Check the folder, and close the file if it is open.") -> Iterator[Path]:
    """A path to write a draft to, in a private folder. The draft takes the file's place unless the block fails."""
    try:
        with TemporaryDirectory(prefix=".draft-", dir=file.parent) as scratch:
            draft = Path(scratch) / file.name
            yield draft
            draft.replace(file)
    except OSError as error:
        raise ConfigError(f"{file} cannot be written: {error.strerror}. {remedy}") from None
