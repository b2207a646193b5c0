"""Retires what a supplier no longer lists, unless so much is missing that a person should look first."""

from collections import Counter
from typing import Any

from ingestion_assets.sweeps.entities import ENTITIES_BY_KIND, STOCK, Entity
from ingestion_assets.sweeps.ledger import Sweep
from resources.cursors.store import ScopeLock

MISSING_ROWS_ALWAYS_ALLOWED = 10


def retire_skus(lock: ScopeLock, sweep: Sweep, skus: list[str]) -> int:
    """The supplier says that these are gone, so no guard applies."""
    return sum(
        _close(lock, entity, "sku = ANY(:skus)", to_zero=False, sweep_id=sweep.sweep_id, skus=skus)
        for entity in ENTITIES_BY_KIND[lock.scope.kind]
    )


def retire_missing(
    lock: ScopeLock, sweep: Sweep, max_retire_ratio: float, *, absent_stock_is_zero: bool
) -> Counter[str]:
    """Settle the rows that a complete full sweep lacked. Counts them as `retired` or, if zeroed, `changed`."""
    counts: Counter[str] = Counter()
    for entity in ENTITIES_BY_KIND[lock.scope.kind]:
        to_zero = absent_stock_is_zero and entity is STOCK
        # Stock that is already zero is expected to be absent.
        marking = entity.query("mark_missing", condition="quantity IS DISTINCT FROM 0" if to_zero else "true")
        values = {
            "sweep_id": sweep.sweep_id,
            "first_row_id": sweep.first_row_id,
            "confirmed_at": sweep.confirmed_at,
        }
        missing, expected = lock.connection.execute(marking, {"scope_id": lock.scope_id, **values}).one()
        if not missing:
            continue
        is_held = missing > max(MISSING_ROWS_ALWAYS_ALLOWED, max_retire_ratio * expected)
        lock.connection.execute(entity.query("hold"), {"scope_id": lock.scope_id, "is_held": is_held})
        if not is_held:
            # A list that moved under the sweep may have skipped a row, so one miss proves nothing.
            misses = 1 if to_zero and sweep.total_change is None else 2
            counts["changed" if to_zero else "retired"] += _close(
                lock,
                entity,
                "missed_sweeps >= :misses",
                to_zero=to_zero,
                sweep_id=sweep.sweep_id,
                misses=misses,
            )
    return counts


def retire_held(lock: ScopeLock, *, absent_stock_is_zero: bool) -> int:
    """A person has approved the rows that the guard held."""
    return sum(
        _close(lock, entity, "is_held", to_zero=absent_stock_is_zero and entity is STOCK, sweep_id=None)
        for entity in ENTITIES_BY_KIND[lock.scope.kind]
    )


def _close(lock: ScopeLock, entity: Entity, condition: str, *, to_zero: bool, **values: Any) -> int:
    closing = "quantity = 0, quantity_text = NULL, last_confirmed_at = NULL" if to_zero else "is_active = false"
    statement = entity.query("close", condition=condition, closing=closing)
    return int(lock.connection.scalar(statement, {"scope_id": lock.scope_id, **values}))
