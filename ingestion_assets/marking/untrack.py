"""Stops checking codes, or takes an import back. All of it is safe while workers and importers run."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine

from ingestion_assets.marking.imports.chunks import read_chunks
from ingestion_assets.marking.imports.importer import Import, find_import, get_import
from ingestion_assets.marking.queue import compact_tally, delete_codes, look_up_codes, untrack_codes
from ingestion_assets.marking.readings import recall_readings
from ingestion_assets.marking.warnings import recount_warnings
from resources.database.arrays import to_integer_array
from resources.database.queries import query
from resources.errors import ConfigError
from resources.registry.settings import CodeRules, MarkingSettings
from resources.text import format_count

OUT_OF_CIRCULATION = ["RETIRED", "WITHDRAWN", "WRITTEN_OFF", "DISAGGREGATION", "DISAGGREGATED"]
_CODES_AT_ONCE = 20_000
_BATCHES_AT_ONCE = 20


class UndoPlan(NamedTuple):
    subject: Import
    codes: int
    states: int
    shared_codes: int

    def describe(self, verb: str) -> str:
        return (
            f"Undoing {self.subject} {verb} {format_count(self.codes, 'code')} and {format_count(self.states, 'row')} "
            f"of history. Codes that stay, because another import has them: {self.shared_codes:,}."
        )


def untrack_import(engine: Engine, import_id: int) -> str:
    with engine.connect() as connection:
        subject = get_import(connection, import_id)
        untracked = _untrack(
            engine, _stream(connection, "imports/list_code_ids", import_id=import_id, with_listed=True)
        )
    return f"Untracked {format_count(untracked, 'code')} of {subject}. History stays, and a new import resumes them."


def untrack_file(
    engine: Engine, rules: CodeRules, path: Path, encoding: str | None = None, column: str | None = None
) -> str:
    """With the codes that a verification of this very file found in its boxes. Nothing is imported."""
    counts: Counter[str] = Counter()

    def find_codes(connection: Connection) -> Iterator[Sequence[int]]:
        import_ids = set()
        for chunk in read_chunks(path, rules, encoding, column):
            chunk.replace_codes(recall_readings(connection, rules, chunk.lines))
            code_ids = look_up_codes(connection, list(chunk.lines)).code_ids
            counts.update(listed=len(code_ids), unknown=code_ids.count(None), refused=len(chunk.refused))
            import_ids.add(find_import(connection, chunk.origin))
            yield list(filter(None, code_ids))
        for import_id in filter(None, import_ids):
            yield from _stream(connection, "imports/list_code_ids", import_id=import_id, with_listed=False)

    with engine.connect() as connection:
        untracked = _untrack(engine, find_codes(connection))
    if not counts["listed"]:
        raise ConfigError(f"No line of {path} is a code, so nothing was untracked. Check the file.")
    return (
        f"Untracked {format_count(untracked, 'code')}. History stays, and a new import resumes them. "
        f"Codes of the file that were never imported: {counts['unknown']:,}. "
        f"Lines that are no code: {counts['refused']:,}."
    )


def untrack_long_gone(engine: Engine, settings: MarkingSettings, checked_since: datetime | None = None) -> int:
    """Untracks the codes that have been out of circulation or another's for `untrack_after_days`. Says how many."""
    if settings.untrack_after_days is None:
        return 0
    rule = {"days": settings.untrack_after_days, "statuses": OUT_OF_CIRCULATION, "own_inns": settings.own_inns}

    def find_codes(batch_ids: Sequence[int]) -> Sequence[int]:
        with engine.connect() as connection:
            return connection.scalars(query("marking/list_long_gone"), rule | {"batch_ids": batch_ids}).all()

    with engine.connect() as connection:
        batch_ids = connection.scalars(query("marking/list_checked_batches"), {"since": checked_since}).all()
    starts = range(0, len(batch_ids), _BATCHES_AT_ONCE)
    return _untrack(engine, (find_codes(batch_ids[start : start + _BATCHES_AT_ONCE]) for start in starts))


def plan_undo(engine: Engine, import_id: int) -> UndoPlan:
    """What `undo_import` would remove now."""
    with engine.connect() as connection:
        subject, codes, states = get_import(connection, import_id), 0, 0
        for code_ids in _stream(connection, "imports/list_sole_codes", import_id=import_id):
            codes += len(code_ids)
            states += connection.scalar(query("imports/count_states"), {"code_ids": to_integer_array(code_ids)})
        return UndoPlan(subject, codes, states, _count_codes(connection, import_id) - codes)


def undo_import(engine: Engine, import_id: int) -> UndoPlan:
    """One transaction, so a kill leaves the import whole. Importers wait for it."""
    with engine.begin() as connection:
        connection.execute(query("imports/lock"))
        subject, codes, states = get_import(connection, import_id), 0, 0
        for code_ids in _stream(connection, "imports/list_sole_codes", import_id=import_id):
            deleted = delete_codes(connection, code_ids)
            codes, states = codes + deleted.codes, states + deleted.states
        undone = UndoPlan(subject, codes, states, _count_codes(connection, import_id) - codes)
        connection.execute(query("imports/delete"), {"import_id": import_id})
    compact_tally(engine)
    recount_warnings(engine)
    return undone


def _untrack(engine: Engine, groups: Iterable[Sequence[int]]) -> int:
    """A transaction for each group. If it is stopped, doing it again does the rest."""
    untracked = 0
    for code_ids in filter(None, groups):
        with engine.begin() as connection:
            untracked += untrack_codes(connection, code_ids)
        compact_tally(engine)
    if untracked:
        recount_warnings(engine)
    return untracked


def _count_codes(connection: Connection, import_id: int) -> int:
    return int(connection.scalar(query("imports/count_codes"), {"import_id": import_id}))


def _stream(connection: Connection, name: str, **values: Any) -> Iterator[Sequence[int]]:
    options = {"yield_per": _CODES_AT_ONCE}
    return connection.scalars(query(name), values, execution_options=options).partitions(_CODES_AT_ONCE)
