"""Retires what a supplier no longer lists, unless so much is missing that a person should look first."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, STOCK, Entity
from ingestion_assets.sweeps.storage.ledger import Sweep
from resources.cursors.store import PartitionLock
from resources.database.queries import query

MISSING_ROWS_ALWAYS_ALLOWED = 10

# True of a stock row whose absence means 0.
_IS_IN_COMPLETE_LIST = """EXISTS (
    SELECT FROM ingest.partition s
    WHERE s.partition_id = :partition_id AND (cardinality(s.complete_stock) = 0 OR warehouse = ANY(s.complete_stock))
)"""


def retire_skus(lock: PartitionLock, sweep: Sweep, skus: list[str]) -> int:
    """The supplier says that these are gone, so no guard applies."""
    entities = ENTITIES_BY_KIND[lock.partition.kind]
    return sum(_retire(lock, entity, "sku = ANY(:skus)", sweep_id=sweep.sweep_id, skus=skus) for entity in entities)


def retire_missing(
    lock: PartitionLock, sweep: Sweep, max_retire_ratio: float, complete_stock: Sequence[str] | None
) -> Counter[str]:
    """Settle the rows that a complete full sweep lacked. Counts them as `retired` or, if zeroed, `changed`."""
    partition = {"partition_id": lock.partition_id}
    lock.connection.execute(query("sweeps/note_complete_stock"), partition | {"warehouses": complete_stock})
    counts: Counter[str] = Counter()
    for entity in ENTITIES_BY_KIND[lock.partition.kind]:
        # Stock that is already zero is expected to be absent from a complete list.
        is_expected = f"NOT (quantity IS NOT DISTINCT FROM 0 AND {_IS_IN_COMPLETE_LIST})" if entity is STOCK else "true"
        values = {"sweep_id": sweep.sweep_id, "first_row_id": sweep.first_row_id, "confirmed_at": sweep.confirmed_at}
        missing, expected = lock.connection.execute(
            entity.query("mark_missing", condition=is_expected), partition | values
        ).one()
        if not missing:
            continue
        is_held = missing > max(MISSING_ROWS_ALWAYS_ALLOWED, max_retire_ratio * expected)
        lock.connection.execute(entity.query("hold"), partition | {"is_held": is_held})
        if is_held:
            continue
        if entity is STOCK:
            # A list that moved under the sweep may have skipped a row, so one miss proves nothing.
            misses = 1 if sweep.total_change is None else 2
            counts["changed"] += _zero(lock, "missed_sweeps >= :misses", sweep_id=sweep.sweep_id, misses=misses)
        counts["retired"] += _retire(lock, entity, "missed_sweeps >= 2", sweep_id=sweep.sweep_id)
    return counts


def retire_held(lock: PartitionLock) -> int:
    """A person has approved the rows that the guard held."""
    zeroed = _zero(lock, "is_held", sweep_id=None)
    return zeroed + sum(
        _retire(lock, entity, "is_held", sweep_id=None) for entity in ENTITIES_BY_KIND[lock.partition.kind]
    )


def _retire(lock: PartitionLock, entity: Entity, condition: str, **values: Any) -> int:
    statement = entity.query("close", condition=condition, closing="is_active = false")
    return int(lock.connection.scalar(statement, {"partition_id": lock.partition_id, **values}))


def _zero(lock: PartitionLock, condition: str, **values: Any) -> int:
    closing = "quantity = 0, quantity_text = NULL, last_confirmed_at = NULL"
    statement = STOCK.query("close", condition=f"{condition} AND {_IS_IN_COMPLETE_LIST}", closing=closing)
    return int(lock.connection.scalar(statement, {"partition_id": lock.partition_id, **values}))
