"""Imports the files that other systems leave in a folder, once they are whole."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ingestion_assets.marking.importing.importer import Importer
from resources.database.queries import query
from resources.errors import ConfigError
from resources.files.local import has_settled, identify_state, keep_closed
from resources.files.transport import is_temporary
from resources.registry.settings import Marking


def list_ready_files(marking: Marking) -> list[Path]:
    """Not named as temporary, unchanged for a while, and not open for writing on this machine."""
    folder = marking.drop_folder
    if folder is None or not folder.is_dir():
        return []
    settled, settle_seconds = [], marking.settings.drop_settle_seconds
    for path in sorted(folder.iterdir()):
        with suppress(FileNotFoundError):
            if path.is_file() and not is_temporary(path.name) and has_settled(path, settle_seconds):
                settled.append(path)
    return keep_closed(settled)


def import_dropped_files(marking: Marking, importer: Importer) -> Iterator[tuple[Path, str | None]]:
    """Moves each file to `done/`, or to `failed/` with the reason beside it. Yields it with that reason."""
    for path in list_ready_files(marking):
        with suppress(FileNotFoundError):  # Another run has taken it.
            before = identify_state(path.stat())
            problem = _import(path, importer)
            if identify_state(path.stat()) == before:  # If it has grown meanwhile, it is read again later.
                _move_away(path, problem)
                yield path, problem


def _import(path: Path, importer: Importer) -> str | None:
    """The problem, if the file is unreadable or has only refused lines. A UPD is left due to be verified."""
    try:
        outcome = importer.import_file(path)
    except ConfigError as error:
        return str(error)
    with importer.engine.begin() as connection:  # Before the file is moved, so that a kill loses no verification.
        connection.execute(
            query("deliveries/note_dropped"), {"import_ids": outcome.import_ids if outcome.accepted else []}
        )
    if outcome.accepted or not (first := outcome.first_refused):
        return None
    return (
        f"{first.file}, line {first.line}: {first.problem}. No line of the file is a code: "
        f"{outcome.refused:,} refused, and listed in the view marking_refusals."
    )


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
