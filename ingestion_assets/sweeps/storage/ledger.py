"""A sweep's own record, however many runs it takes, and the version of the file that it read."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine

from ingestion_assets.sweeps.summary import SweepFigures
from resources.cursors.store import CursorStore, PartitionLock
from resources.database.queries import query
from resources.redaction import Secrets, printable
from resources.settings.source import Partition
from resources.sources.connector import SweptFile


@dataclass(frozen=True, kw_only=True)
class Sweep(SweepFigures):
    """A sweep as the page loop needs it."""

    settings: dict[str, str]
    first_row_id: int
    evidence: dict[str, Any] | None


def add_counts(
    connection: Connection,
    sweep_id: int,
    counts: Mapping[str, Mapping[str, int]],
    duplicates: int = 0,
    quarantined: int = 0,
) -> None:
    """`counts` are by entity and action."""
    values = {"sweep_id": sweep_id, "counts": json.dumps(counts), "duplicates": duplicates, "quarantined": quarantined}
    connection.execute(query("sweeps/add_counts"), values)


class Ledger:
    """Reads and writes one partition's sweeps. Every method needs the lock's transaction to be open."""

    def __init__(self, cursors: CursorStore, lock: PartitionLock) -> None:
        self._cursors = cursors
        self._lock = lock

    def get(self, sweep_id: int | None = None) -> Sweep:
        """By default, the newest."""
        return Sweep(**self._execute("sweeps/get", sweep_id=sweep_id).mappings().one())

    def find_seed(self, settings: dict[str, str], full_every_days: float) -> str | None:
        """The watermark to go on from, or None if a full sweep is due."""
        seed: str | None = self._execute(
            "sweeps/get_seed", settings=json.dumps(settings), full_every_days=full_every_days
        ).scalar()
        return seed

    def start(
        self, *, is_full: bool, settings: dict[str, str], stale_threshold_seconds: int, reason: str | None
    ) -> int:
        result = self._execute(
            "sweeps/start",
            is_full=is_full,
            settings=json.dumps(settings),
            stale_threshold_seconds=stale_threshold_seconds,
            restart_reason=reason,
        )
        return int(result.scalar_one())

    def resume(self, sweep_id: int, stale_threshold_seconds: int) -> None:
        self._execute("sweeps/resume", sweep_id=sweep_id, stale_threshold_seconds=stale_threshold_seconds)

    def note_wait(self, waiting_for: str | None) -> None:
        self._execute("sweeps/note_wait", waiting_for=waiting_for)

    def stop(self, state: str, message: str, not_before: datetime | None = None) -> None:
        self._execute("sweeps/stop", state=state, message=message, not_before=not_before)

    def complete(self, sweep_id: int, **outcome: Any) -> None:
        """The query `sweeps/complete` names the rest of the arguments."""
        self._execute("sweeps/complete", sweep_id=sweep_id, **outcome)
        self._finish(sweep_id, "complete", outcome["message"])
        self.forget_details(is_forced=False)

    def forget_details(self, *, is_forced: bool) -> None:
        if not self._lock.is_dry_run:  # Its transaction would block the connections that save details.
            self._execute("sweeps/forget_details", is_forced=is_forced)

    def give_up(self, sweep_id: int, reason: str, state: str = "abandoned") -> None:
        """Drop the cursor. The rows that the sweep published stay, and the next sweep is a full one."""
        self._finish(sweep_id, state, reason)

    def give_up_unfinished(self, reason: str) -> bool:
        """Returns whether there was such a sweep."""
        if cursor := self._cursors.get(self._lock.partition):
            self.give_up(cursor.sweep_id, reason)
        return cursor is not None

    def _finish(self, sweep_id: int, state: str, message: str | None) -> None:
        self._execute("sweeps/finish", sweep_id=sweep_id, state=state, message=message)
        self._cursors.delete(self._lock)

    def count_expired(self) -> int:
        return int(self._execute("sweeps/count_expired").scalar_one())

    def _execute(self, name: str, **values: Any) -> Any:
        known = {"partition_id": self._lock.partition_id, "run_id": self._lock.holder}
        return self._lock.connection.execute(query(name), known | values)


class StoredFile(NamedTuple):
    """The view `files` documents the fields."""

    name: str
    renewed_at: datetime
    swept_at: datetime
    parts: list[str]
    skipped: dict[str, int]
    unread_files: int

    def describe_extent(self) -> str:
        """Empty for one file that was read whole."""
        counts = "; ".join(f"{kind}: {count:,}" for kind, count in self.skipped.items() if count)
        sentences = [
            len(self.parts) > 1 and f"Read {len(self.parts):,} files.",
            counts and f"Rows not read, by kind: {counts}.",
            self.unread_files and f"Other files not read: {self.unread_files:,}.",
        ]
        return printable(" ".join(sentence for sentence in sentences if sentence))


def note_file(lock: PartitionLock, sweep_id: int, file: SweptFile, secrets: Secrets) -> None:
    values = {
        "partition_id": lock.partition_id,
        "name": printable(secrets.conceal(file.name)),
        "parts": [printable(secrets.conceal(name)) for name in file.parts],
        "skipped": None if file.skipped is None else json.dumps(file.skipped),
    }
    lock.connection.execute(query("sweeps/note_file"), file._asdict() | values)
    if file.skipped is None:
        lock.connection.execute(
            query("sweeps/keep_quarantine"), {"partition_id": lock.partition_id, "sweep_id": sweep_id}
        )


def note_progress(lock: PartitionLock, file: SweptFile) -> None:
    values = {"partition_id": lock.partition_id, "progress": json.dumps(file.progress)}
    lock.connection.execute(query("sweeps/note_progress"), file._asdict() | values)


def read_progress(lock: PartitionLock, settings: dict[str, str]) -> tuple[Any, bool]:
    """What the last completed sweep left for the next, and whether the settings have changed since."""
    values = {"partition_id": lock.partition_id, "settings": json.dumps(settings)}
    progress, is_outdated = lock.connection.execute(query("sweeps/get_progress"), values).first() or (None, True)
    return progress, is_outdated


def is_refused(kinds: Iterable[tuple[PartitionLock, dict[str, str]]], digest: str) -> bool:
    """Each kind that reads the file comes with its settings."""
    answers = [
        lock.connection.execute(
            query("sweeps/is_file_refused"),
            {"partition_id": lock.partition_id, "digest": digest, "settings": json.dumps(settings)},
        ).one()
        for lock, settings in kinds
    ]
    return all(each.is_refused for each in answers) and not all(each.is_published for each in answers)


def may_be_cut(lock: PartitionLock, file: SweptFile) -> bool:
    values = {"partition_id": lock.partition_id}
    return file.ends_line is False and bool(lock.connection.scalar(query("sweeps/has_ended_line"), values))


def read_files(engine: Engine) -> dict[Partition, StoredFile]:
    with engine.connect() as connection:
        return {Partition(*row[:3]): StoredFile(*row[3:]) for row in connection.execute(query("sweeps/list_files"))}
