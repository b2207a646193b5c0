"""Dropped files from which no code could be read. Each is remembered until a person has seen to it."""

from pathlib import Path

from sqlalchemy import Engine

from ingestion_assets.runs.failures import Failure, clear_failures, note_failure, read_failures
from ingestion_assets.runs.words import format_count
from resources.redaction import printable
from resources.registry.settings import Marking

_SUBJECT_PREFIX = "dropped file "


def note_dropped_file(engine: Engine, path: Path, problem: str | None, run_id: str) -> None:
    """A file that is read takes the place of a failed one with its name."""
    subject = _SUBJECT_PREFIX + printable(path.name)
    if problem:
        note_failure(engine, subject, "check", printable(problem), run_id)
    else:
        clear_failures(engine, subject)


def select_failed_files(failures: list[Failure]) -> dict[str, Failure]:
    """By the file's name."""
    return {f.subject.removeprefix(_SUBJECT_PREFIX): f for f in failures if f.subject.startswith(_SUBJECT_PREFIX)}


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
    """Stop reporting the dropped files that could not be read. They stay in the folder `failed`."""
    failed = select_failed_files(read_failures(engine))
    for failure in failed.values():
        clear_failures(engine, failure.subject)
    return f"Dismissed {format_count(len(failed), 'failed file')}."
