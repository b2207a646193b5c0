"""Imports the files that other systems leave in a folder, once they are whole."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil

from ingestion_assets.marking.importing.importer import Importer
from resources.errors import ConfigError
from resources.registry.settings import Marking

_UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".filepart", ".crdownload")


def list_ready_files(marking: Marking) -> list[Path]:
    """Not named as temporary, unchanged for a while, and not open for writing on this machine."""
    folder = marking.drop_folder
    if folder is None or not folder.is_dir():
        return []
    settled = []
    for path in sorted(folder.iterdir()):
        with suppress(FileNotFoundError):
            is_temporary = path.name.startswith((".", "~")) or path.suffix.lower() in _UNFINISHED_SUFFIXES
            # ctime, because a copy may keep the original's mtime.
            if (
                path.is_file()
                and not is_temporary
                and time.time() - path.stat().st_ctime >= marking.settings.drop_settle_seconds
            ):
                settled.append(path)
    being_written = set(_list_files_being_written()) if settled else set()
    return [path for path in settled if str(path.resolve()) not in being_written]


def import_dropped_files(marking: Marking, importer: Importer) -> Iterator[tuple[Path, str | None]]:
    """Moves each file to `done/`, or to `failed/` with the reason beside it. Yields it with that reason."""
    for path in list_ready_files(marking):
        with suppress(FileNotFoundError):  # Another run has taken it.
            before = _identify(path)
            problem = _import(path, importer)
            if _identify(path) == before:  # If it has grown meanwhile, it is read again later.
                _move_away(path, problem)
                yield path, problem


def _import(path: Path, importer: Importer) -> str | None:
    """The problem, if the file is unreadable or has only refused lines."""
    try:
        outcome = importer.import_file(path)
    except ConfigError as error:
        return str(error)
    if outcome.accepted or not (first := outcome.first_refused):
        return None
    return (
        f"{first.file}, line {first.line}: {first.problem}. No line of the file is a code: "
        f"{outcome.refused:,} refused, and listed in the view marking_refusals."
    )


def _identify(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_ctime_ns


def _move_away(path: Path, problem: str | None) -> None:
    target = path.parent / ("failed" if problem else "done") / path.name
    if target.exists():
        target = target.with_name(f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{path.name}")
    try:
        target.parent.mkdir(exist_ok=True)
        path.rename(target)
    except PermissionError:
        raise ConfigError(f"{path} was read, but cannot be moved away. Make marking.drop_folder writable.") from None
    if problem:
        target.with_name(f"{target.name}.error.txt").write_text(f"{problem}\n", encoding="utf-8", errors="replace")


def _list_files_being_written() -> Iterator[str]:
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            yield from (file.path for file in process.open_files() if getattr(file, "mode", "r") != "r")
