"""What an operator can do to a scope between runs. Each takes the scope's lock."""

from ingestion_assets.sweeps.storage.ledger import Ledger
from ingestion_assets.sweeps.storage.retirement import retire_held
from resources.cursors.store import CursorStore
from resources.database.budget import HostBudget
from resources.settings.source import Scope, Source


def reset_sweep(source: Source, scope: Scope, cursors: CursorStore, holder: str) -> str:
    """Drop an unfinished sweep's cursor, so that the next run starts a full sweep. Stored rows stay."""
    with cursors.lock(scope, holder) as lock, lock.transaction():
        HostBudget(cursors.engine, source.settings.host, source.rate_rps).end_pause()
        cursor = cursors.get(scope)
        if cursor is None:
            return f"{scope} has no unfinished sweep."
        Ledger(cursors, lock).give_up(cursor.sweep_id, "An operator reset it.")
    return f"{scope} will start again from page 1."


def approve_retirements(source: Source, scope: Scope, cursors: CursorStore, holder: str) -> str:
    """Retire the rows that the mass-retire guard holds. Any that the supplier lists again come back."""
    with cursors.lock(scope, holder) as lock, lock.transaction():
        count = retire_held(lock)
    return f"{scope}: {count:,} held rows retired."
