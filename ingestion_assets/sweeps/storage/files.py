"""Remembers which version of a file a sweep read, and how old it was."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Engine

from resources.cursors.store import PartitionLock
from resources.database.queries import query
from resources.redaction import Secrets, printable
from resources.settings.source import Partition
from resources.sources.connector import SweptFile


class StoredFile(NamedTuple):
    """The view `files` documents the fields."""

    name: str
    renewed_at: datetime
    swept_at: datetime


def note_file(lock: PartitionLock, sweep_id: int, file: SweptFile, secrets: Secrets) -> None:
    values = {
        "partition_id": lock.partition_id,
        "name": printable(secrets.conceal(file.name)),
        "skipped": None if file.skipped is None else json.dumps(file.skipped),
    }
    lock.connection.execute(query("files/note"), file._asdict() | values)
    if file.skipped is None:
        lock.connection.execute(
            query("files/keep_quarantine"), {"partition_id": lock.partition_id, "sweep_id": sweep_id}
        )


def is_refused(kinds: Iterable[tuple[PartitionLock, dict[str, str]]], digest: str) -> bool:
    """Each kind that reads the file comes with its settings."""
    answers = [
        lock.connection.execute(
            query("files/is_refused"),
            {"partition_id": lock.partition_id, "digest": digest, "settings": json.dumps(settings)},
        ).one()
        for lock, settings in kinds
    ]
    return all(each.is_refused for each in answers) and not all(each.is_published for each in answers)


def may_be_cut(lock: PartitionLock, file: SweptFile) -> bool:
    values = {"partition_id": lock.partition_id}
    return file.ends_line is False and bool(lock.connection.scalar(query("files/has_ended_line"), values))


def read_files(engine: Engine) -> dict[Partition, StoredFile]:
    with engine.connect() as connection:
        return {Partition(*row[:3]): StoredFile(*row[3:]) for row in connection.execute(query("files/list"))}
