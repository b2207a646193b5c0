"""What an operator can do to a partition between runs. Each takes the partition's lock."""

from sqlalchemy import Engine

from ingestion_assets.sweeps.storage.ledger import Ledger
from ingestion_assets.sweeps.storage.retirement import retire_held
from resources.cursors.store import CursorStore
from resources.database.budget import HostBudget
from resources.settings.source import Partition, Source


def reset_sweep(source: Source, partition: Partition, engine: Engine, holder: str) -> str:
    """Drop an unfinished sweep's cursor, so that the next run starts a full sweep. Stored rows stay."""
    cursors = CursorStore(engine)
    with cursors.lock(partition, holder) as lock, lock.transaction():
        HostBudget(engine, source.settings.host, source.rate_rps).end_cool_down()
        cursor = cursors.get(partition)
        if cursor is None:
            return f"{partition} has no unfinished sweep."
        Ledger(cursors, lock).give_up(cursor.sweep_id, "An operator reset it.")
    return f"{partition} will start again from page 1."


def approve_retirements(source: Source, partition: Partition, engine: Engine, holder: str) -> str:
    """Retire the rows that the mass-retire guard holds. Any that the supplier lists again come back."""
    cursors = CursorStore(engine)
    with cursors.lock(partition, holder) as lock, lock.transaction():
        count = retire_held(lock)
    return f"{partition}: {count:,} held rows retired."
