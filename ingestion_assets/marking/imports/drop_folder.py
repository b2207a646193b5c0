"""The folder in which other systems leave code lists.

A file is imported once it is whole. One from which no code could be read is remembered until a person has seen to it.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Engine

from ingestion_assets.marking.imports.importer import Importer
from ingestion_assets.runs.failures import Failure, clear_failures, note_failure, read_failures
from resources.database.queries import query
from resources.errors import ConfigError
from resources.files.local import has_settled, identify_state, keep_closed
from resources.files.transport import is_temporary
from resources.redaction import printable
from resources.registry.settings import Marking
from resources.text import format_count

_FAILED, _FLAWED = "dropped file ", "flawed file "
_BAD_LINES_ALLOWED, _BAD_SHARE_ALLOWED = 10, 0.1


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


def import_dropped_files(
    marking: Marking, importer: Importer, run_id: str | None = None
) -> Iterator[tuple[Path, str | None]]:
    """Moves each file to `done/`, or to `failed/` with the reason beside it. Yields it with that reason."""
    for path in list_ready_files(marking):
        with suppress(FileNotFoundError):  # Another run has taken it.
            before = identify_state(path.stat())
            problem, warning = _import(path, importer)
            if identify_state(path.stat()) == before:  # If it has grown meanwhile, it is read again later.
                _move_away(path, problem)
                _note(importer.engine, _FAILED + printable(path.name), problem, run_id)
                _note(importer.engine, _FLAWED + printable(path.name), warning, run_id)
                yield path, problem


def _import(path: Path, importer: Importer) -> tuple[str | None, str | None]:
    """Why it gave no code, or else why it is flawed. A UPD is left due to be verified."""
    try:
        outcome = importer.import_file(path)
    except ConfigError as error:
        return str(error), None
    first = outcome.first_refused
    cause = f"{first.file}, line {first.line}: {first.problem}." if first else ""
    with importer.engine.begin() as connection:  # Before the file is moved, so that a kill loses no verification.
        import_ids = outcome.import_ids if outcome.accepted or not outcome.bad else []
        documents = connection.execute(query("deliveries/note_dropped"), {"import_ids": import_ids}).rowcount
    if first and not (outcome.accepted or documents):
        refused = f"{outcome.refused:,} refused, and listed in the view marking_refusals."
        return f"{cause} No line of the file is a code: {refused}", None
    lines = outcome.accepted + outcome.bad
    if outcome.bad > min(outcome.accepted, max(_BAD_LINES_ALLOWED, _BAD_SHARE_ALLOWED * lines)):
        return None, f"{outcome.bad:,} of {lines:,} lines are not codes. {cause}"
    return None, None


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


def _note(engine: Engine, subject: str, message: str | None, run_id: str | None) -> None:
    """A file that is read takes the place of a bad one with its name."""
    if message:
        note_failure(engine, subject, "check", printable(message), run_id)
    else:
        clear_failures(engine, subject)


def select_failed_files(failures: list[Failure]) -> dict[str, Failure]:
    """By the file's name."""
    return {f.subject.removeprefix(_FAILED): f for f in failures if f.subject.startswith(_FAILED)}


def select_flawed_files(failures: list[Failure]) -> dict[str, Failure]:
    """Those that gave some codes, and many lines that are none."""
    return {f.subject.removeprefix(_FLAWED): f for f in failures if f.subject.startswith(_FLAWED)}


def forget_removed_files(engine: Engine, marking: Marking) -> None:
    """To take a file out of the folder `failed` is to have seen to it."""
    failed = select_failed_files(read_failures(engine))
    if not (failed and marking.drop_folder and marking.drop_folder.is_dir()):
        return
    kept = [printable(path.name) for path in marking.drop_folder.glob("failed/*")]
    for name, failure in failed.items():
        if not any(other.endswith(name) for other in kept):  # A second file of one name is kept with a time before it.
            clear_failures(engine, failure.subject)


def dismiss_failed_files(engine: Engine) -> str:
    """Stop reporting the dropped files that could not be read, or had many bad lines. The files stay."""
    failed = [failure for failure in read_failures(engine) if failure.subject.startswith((_FAILED, _FLAWED))]
    for failure in failed:
        clear_failures(engine, failure.subject)
    return f"Dismissed {format_count(len(failed), 'failed file')}."
