"""Takes sweeps back: the earlier values return, later states leave history, and the feed carries the corrections."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Engine

from ingestion_assets.sweeps.repairs import add_twins, end_hold, read_hold
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND
from ingestion_assets.sweeps.storage.ledger import Ledger
from ingestion_assets.sweeps.storage.publisher import Batch
from resources.cursors.store import CursorStore, PartitionLock
from resources.database.queries import query
from resources.errors import ConfigError, SweepError
from resources.settings.source import Partition, Source
from resources.text import format_count, format_time


def undo_sweeps(
    source: Source,
    partitions: Sequence[Partition],
    engine: Engine,
    holder: str,
    since_sweep_id: int | None,
    confirm: Callable[[str], bool],
) -> str | None:
    """Take back the last sweep that changed anything, or the given sweep and all after it.

    `confirm` is told what would change. If it declines, nothing does, and this returns None.
    """
    cursors = CursorStore(engine)
    found, since = _find_start(engine, source, partitions, since_sweep_id)
    chosen = add_twins(source, partitions if since_sweep_id else [found])
    with cursors.lock_all(chosen, holder) as locks, locks[0].transaction() as connection:
        if _find_start(engine, source, partitions, since_sweep_id) != (found, since):
            raise SweepError(f"{source.name} has just been swept again. Nothing was changed. Look, and try again.")
        connection.execute(query("database/limit_idling"), {"timeout": "0"})  # A person may take a while to answer.
        batch, lines = Batch(connection), []
        swept = [
            (lock, sweeps)
            for lock in locks
            if (sweeps := batch.execute("publish/list_sweeps_to_undo", lock, since=since).all())
        ]
        for lock, sweeps in swept:
            _take_earlier_states(batch, lock, sweeps[0])
            which = f"sweep {sweeps[0].sweep_id}, of {format_time(sweeps[0].started_at)}"
            later = f", and {format_count(len(sweeps) - 1, 'later one')}" if sweeps[1:] else ""
            lines.append(f"{lock.partition}: undoing {which}{later}.")
            lines += [f"  {effect.describe()}." for effect in batch.summarize(lock)] or ["  No present value changes."]
            if hold := read_hold(lock):
                lines.append(
                    f"  It also drops {format_count(hold.rows, 'held change')}, as `ingest reject` alone would."
                )
        if others := sorted({each.credential for each in partitions} - {each.credential for each in chosen}):
            lines.append(f"It leaves the other credentials as they are: {', '.join(others)}.")
        if not confirm("\n".join(lines)):
            return None
        for lock, sweeps in swept:
            Ledger(cursors, lock).give_up_unfinished("An operator undid it.")
            end_hold(lock, None)
            for entity in ENTITIES_BY_KIND[lock.partition.kind]:
                batch.execute("publish/restore_history", lock, entity, since=sweeps[0].started_at)
        partition_ids = [lock.partition_id for lock, _ in swept]
        connection.execute(query("publish/mark_sweeps_undone"), {"partition_ids": partition_ids, "since": since})
        batch.tell_feed()
    outlook = (
        "What was undone is not taken again until the file or its mapping changes."
        if source.settings.connector == "file"
        else "The next sweep is a full one, so mend the mapping, or pause the source, before it runs."
    )
    return f"Undone. The earlier values are back, unconfirmed. {outlook}"


def _find_start(
    engine: Engine, source: Source, partitions: Sequence[Partition], sweep_id: int | None
) -> tuple[Partition, datetime]:
    values = {"partitions": list(map(str, add_twins(source, partitions))), "sweep_id": sweep_id}
    with engine.connect() as connection:
        row = connection.execute(query("publish/find_undo_start"), values).one_or_none()
    if row is None:
        wanted = "changed anything and is not undone yet" if sweep_id is None else f"has the number {sweep_id}"
        raise ConfigError(f"No sweep of {', '.join(map(str, partitions))} {wanted}. See the view ingest.sweeps.")
    return Partition(source.name, row.kind, row.credential), row.started_at


def _take_earlier_states(batch: Batch, lock: PartitionLock, first: Any) -> None:
    values = {"since": first.started_at, "first_row_id": first.first_row_id}
    for entity in ENTITIES_BY_KIND[lock.partition.kind]:
        if batch.execute("publish/take_earlier_states", lock, entity, **values).scalar():
            raise SweepError(
                f"Retention has deleted the values that {lock.partition} had before sweep {first.sweep_id}. "
                "Nothing was changed. Give a later sweep."
            )
