"""Renames, retires or deletes all that is stored under a source's name. Each is one transaction."""

from collections import Counter

from sqlalchemy import Connection, Engine

from ingestion_assets.sweeps.repairs import end_hold
from ingestion_assets.sweeps.storage.entities import ENTITIES
from ingestion_assets.sweeps.storage.ledger import Ledger
from ingestion_assets.sweeps.storage.publisher import Batch
from ingestion_assets.sweeps.storage.record_cache import StoredRows
from resources.cursors.store import CursorStore, PartitionLock
from resources.database.queries import query
from resources.errors import ConfigError, PartitionBusyError
from resources.redaction import shorten
from resources.settings.common import suggest
from resources.settings.source import Partition
from resources.text import format_count

_HOLDER = "ingest sources"


def rename_source(engine: Engine, old: str, new: str) -> None:
    """To the feed's readers, its rows leave under one name and arrive under the other."""
    with engine.begin() as connection:
        _lock_stored(connection, old)
        if old == new:
            raise ConfigError(f"The source is already called {new}. Give the old name, and then the new one.")
        _lock(connection, new)
        # A daemon that has seen the new name in the config has made empty partitions for it.
        if any((counts := _count(connection, new)).values()):
            raise ConfigError(
                f"{new} already has {format_counts(counts)}. Nothing was changed. "
                f"Choose another name, or first run: ingest sources remove {new} --purge"
            )
        _purge(connection, new)
        _announce(connection, old, is_leaving=True)
        connection.execute(query("sources/rename"), {"source": old, "new": new})
        connection.execute(query("sources/forget_problems"), {"source": old})
        _announce(connection, new, is_leaving=False)


def retire_source(engine: Engine, name: str) -> dict[str, int]:
    """Its history stays. Returns how many rows retired, by what they were."""
    cursors, retired = CursorStore(engine), Counter[str]()
    with engine.begin() as connection:
        locks, batch = _lock_stored(connection, name), Batch(connection)
        for lock in locks:
            Ledger(cursors, lock).give_up_unfinished("An operator removed the source.")
            end_hold(lock, None)
            for entity, ids in StoredRows(lock).active.items():
                retired[entity.noun] += batch.withdraw(lock, entity, ids, "removed")
            batch.write(lock, None)
        connection.execute(query("sources/start_afresh"), {"source": name})
        batch.tell_feed()
    return {entity.noun: retired[entity.noun] for entity in ENTITIES.values()}


def count_stored(engine: Engine, name: str) -> dict[str, int]:
    """What `purge_source` would delete. It raises what that would raise."""
    with engine.begin() as connection:
        _lock_stored(connection, name)
        return _count(connection, name)


def purge_source(engine: Engine, name: str) -> None:
    with engine.begin() as connection:
        _lock_stored(connection, name)
        _announce(connection, name, is_leaving=True)
        _purge(connection, name)


def format_counts(counts: dict[str, int]) -> str:
    *others, last = [format_count(count, noun) for noun, count in counts.items() if count] or ["no rows"]
    return f"{', '.join(others)} and {last}" if others else last


def _lock_stored(connection: Connection, name: str) -> list[PartitionLock]:
    if locks := _lock(connection, name):
        return locks
    names = sorted({row.source for row in connection.execute(query("sources/list_partitions"))})
    raise ConfigError(f"Nothing is stored under the name `{shorten(name)}`. {suggest(name, names) if names else ''}")


def _lock(connection: Connection, name: str) -> list[PartitionLock]:
    """Keeps sweeps out of the source's partitions until the transaction ends."""
    locks = [
        PartitionLock(Partition(row.source, row.kind, row.credential), row.partition_id, _HOLDER, connection)
        for row in connection.execute(query("sources/list_partitions"))
        if row.source == name
    ]
    connection.execute(query("sources/name_holder"), {"holder": _HOLDER})
    for lock in locks:
        values = {"partition_id": lock.partition_id}
        if not connection.scalar(query("sources/try_lock"), values):
            holder = connection.scalar(query("cursors/get_holder"), values)
            raise PartitionBusyError(str(lock.partition), holder or "that has just ended")
        connection.execute(query("cursors/end_deputies"), values)
    return locks


def _count(connection: Connection, name: str) -> dict[str, int]:
    return dict(connection.execute(query("sources/count"), {"source": name}).mappings().one())


def _announce(connection: Connection, name: str, *, is_leaving: bool) -> None:
    values = {"source": name, "is_leaving": is_leaving, "last_id": connection.scalar(query("changes/lock"))}
    connection.execute(query("changes/announce_source"), values)


def _purge(connection: Connection, name: str) -> None:
    for entity in ENTITIES.values():
        connection.execute(query("sources/purge_rows", entity=entity.name), {"source": name})
    connection.execute(query("sources/purge"), {"source": name})
    connection.execute(query("sources/forget_problems"), {"source": name})
