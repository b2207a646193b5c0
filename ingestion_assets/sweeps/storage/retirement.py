"""Retires what a supplier no longer lists, unless so much is missing that a person should look first."""

from collections.abc import Sequence
from typing import Any

from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, STOCK, Entity
from ingestion_assets.sweeps.storage.ledger import Absences, Sweep
from ingestion_assets.sweeps.storage.seen import Seen
from resources.cursors.findings import Certainty
from resources.cursors.store import PartitionLock
from resources.database.queries import query

MISSING_ROWS_ALWAYS_ALLOWED = 10

# True of a stock row whose absence means 0.
_IS_IN_COMPLETE_LIST = """EXISTS (
    SELECT FROM ingest.partition s
    WHERE s.partition_id = :partition_id AND (cardinality(s.complete_stock) = 0 OR warehouse = ANY(s.complete_stock))
)"""


def retire_skus(lock: PartitionLock, sweep: Sweep, entity: Entity, skus: list[str]) -> int:
    """The supplier says that these are gone, so no guard applies."""
    return _retire(lock, entity, "sku = ANY(:skus)", sweep_id=sweep.sweep_id, skus=skus)


def settle_absences(
    lock: PartitionLock,
    sweep: Sweep,
    seen: Seen,
    certainty: Certainty,
    max_retire_ratio: float,
    complete_stock: Sequence[str] | None,
) -> Absences:
    """Deal with the rows that a full sweep lacked, as far as it is certain to have had everything."""
    partition = {"partition_id": lock.partition_id}
    counts_misses = certainty <= Certainty.UNPROVEN
    # `offers` reads a product with no stock row as 0 in these warehouses, which takes the same proof as a zero.
    is_proven = certainty is Certainty.WHOLE or (counts_misses and sweep.confirmed_at)
    warehouses = complete_stock if is_proven else None
    lock.connection.execute(query("sweeps/note_complete_stock"), partition | {"warehouses": warehouses})
    values = {
        "sweep_id": sweep.sweep_id,
        "seen_ids": seen.spell_ranges(),
        "confirmed_at": sweep.confirmed_at,
        "misses": int(counts_misses),
    }
    absences = Absences()
    for entity in ENTITIES_BY_KIND[lock.partition.kind]:
        # Stock that is already zero is expected to be absent from a complete list.
        is_expected = f"NOT (quantity IS NOT DISTINCT FROM 0 AND {_IS_IN_COMPLETE_LIST})" if entity is STOCK else "true"
        rows = lock.connection.execute(entity.query("mark_missing", condition=is_expected), partition | values).one()
        if not (rows.missing and counts_misses):
            continue
        is_mass = rows.missing > max(MISSING_ROWS_ALWAYS_ALLOWED, max_retire_ratio * rows.expected)
        # New rows make the missing ones a smaller share, which is no approval. Raising the ratio to 1 is.
        is_held = is_mass or (rows.held > MISSING_ROWS_ALWAYS_ALLOWED and max_retire_ratio < 1)
        lock.connection.execute(entity.query("hold"), partition | {"is_held": is_held})
        absences.missing += rows.newly_missing
        if is_held:
            continue
        if entity is STOCK:
            misses = 1 if certainty is Certainty.WHOLE else 2
            absences.zeroed = _zero(lock, "missed_sweeps >= :misses", sweep_id=sweep.sweep_id, misses=misses)
            absences.missing -= min(absences.zeroed, rows.newly_missing) if misses == 1 else 0
        absences.retired[entity.name] = _retire(lock, entity, "missed_sweeps >= 2", sweep_id=sweep.sweep_id)
    return absences


def retire_held(lock: PartitionLock) -> int:
    """A person has approved the rows that the guard held."""
    zeroed = _zero(lock, "is_held", sweep_id=None)
    return zeroed + sum(
        _retire(lock, entity, "is_held", sweep_id=None) for entity in ENTITIES_BY_KIND[lock.partition.kind]
    )


def retire_all(lock: PartitionLock) -> dict[str, int]:
    """A person has removed the source. Returns how many rows retired, by entity."""
    entities = ENTITIES_BY_KIND[lock.partition.kind]
    return {entity.name: _retire(lock, entity, "true", sweep_id=None) for entity in entities}


def _retire(lock: PartitionLock, entity: Entity, condition: str, **values: Any) -> int:
    statement = entity.query("close", condition=condition, closing="is_active = false")
    return int(lock.connection.scalar(statement, {"partition_id": lock.partition_id, **values}))


def _zero(lock: PartitionLock, condition: str, **values: Any) -> int:
    closing = "quantity = 0, quantity_text = NULL, last_confirmed_at = NULL"
    statement = STOCK.query("close", condition=f"{condition} AND {_IS_IN_COMPLETE_LIST}", closing=closing)
    return int(lock.connection.scalar(statement, {"partition_id": lock.partition_id, **values}))
