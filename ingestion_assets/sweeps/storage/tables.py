"""Finds, writes and closes one partition's rows, with their history. What to write is the caller's decision."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec

from ingestion_assets.sweeps.storage.entities import STOCK, Entity, Key, SentRow
from resources.cursors.store import PartitionLock
from resources.database.arrays import spell_array, spell_documents, spell_values
from resources.database.queries import query

StoredRows = dict[Key, tuple[int, int | None]]
"""Each row's id and fingerprint."""

_BY_ID = "id = ANY(CAST(:ids AS bigint[]))"


class Outcome(StrEnum):
    """What became of a stored row whose fingerprint was not the one sent."""

    CONFIRMED = "confirmed"
    """It was in doubt, and the values are the same."""
    RESPELT = "respelt"
    """The same values are spelt another way, so nothing was written."""
    CHANGED = "changed"
    CHANGED_AGAIN = "changed_again"
    """This sweep had already changed it."""
    RETURNED = "returned"
    """It had been closed."""
    REOPENED = "reopened"
    """This sweep had closed it."""


class Leaver(NamedTuple):
    """A stored row that its SKU's record no longer has."""

    key: Key
    row_id: int


class Tables:
    def __init__(self, lock: PartitionLock, sweep_id: int | None, counts: Counter[str]) -> None:
        """`sweep_id` is None outside a sweep. `counts` is kept up with the rows added, changed and retired."""
        self._connection = lock.connection
        self._identity = {"partition_id": lock.partition_id, "sweep_id": sweep_id}
        self._counts = counts
        self.counts_by_entity: dict[str, Counter[str]] = defaultdict(Counter)

    def count(self, entity: Entity, **rows: int) -> None:
        self._counts.update(rows)
        self.counts_by_entity[entity.name].update(rows)

    def insert(self, entity: Entity, rows: Sequence[SentRow]) -> list[int]:
        """Returns their ids, in the same order."""
        if not rows:
            return []
        self.count(entity, added=len(rows))
        return sorted(msgspec.json.decode(self._execute(entity, "insert", **_pack_columns(entity, rows)).scalar_one()))

    def update(self, entity: Entity, rows_by_id: Mapping[int, SentRow]) -> dict[Outcome, list[int]]:
        ids: dict[Outcome, list[int]] = defaultdict(list)
        if rows_by_id:
            result = self._execute(
                entity, "update", ids=spell_array(list(rows_by_id)), **_pack_rows(rows_by_id.values())
            )
            ids.update((Outcome(row.outcome), row.ids) for row in result)
        self.count(entity, changed=len(ids[Outcome.CHANGED]) + len(ids[Outcome.RETURNED]))
        self.count(entity, changed=-self.undo_flips(entity, ids[Outcome.CHANGED_AGAIN]))
        self.count(entity, retired=-self.undo_flips(entity, ids[Outcome.REOPENED]))
        return ids

    def close(self, entity: Entity, leavers: Sequence[Leaver]) -> None:
        """Where a stock list is complete by contract, absence means 0, so such a row stays, at 0."""
        if not leavers:
            return
        emptied = self._find_in_complete_stock(leavers) if entity is STOCK else []
        if emptied:
            closing = "quantity = 0, quantity_text = NULL, last_confirmed_at = NULL"
            self.count(
                entity, changed=self._close(STOCK, emptied, f"{_BY_ID} AND quantity IS DISTINCT FROM 0", closing)
            )
            self.count(entity, changed=-self.undo_flips(STOCK, emptied))
        if gone := list({leaver.row_id for leaver in leavers}.difference(emptied)):
            self.count(entity, retired=self._close(entity, gone, _BY_ID, "is_active = false"))
            self.undo_returns(entity, gone)

    def undo_returns(self, entity: Entity, closed_ids: Sequence[int]) -> None:
        """A feed replayed from its start brings back, and then removes, what had already been closed."""
        undone = self.undo_flips(entity, closed_ids)
        self.count(entity, changed=-undone, retired=-undone)

    def undo_flips(self, entity: Entity, ids: Sequence[int]) -> int:
        """Forget that this sweep changed those rows which are now as it found them. Returns how many those are."""
        return int(self._execute(entity, "undo_flips", ids=list(ids)).scalar_one()) if ids else 0

    def spare(self, entity: Entity, ids: Sequence[int], confirmed_at: datetime | None) -> None:
        if ids:
            self._execute(entity, "spare", ids=spell_array(ids), confirmed_at=confirmed_at)

    def _find_in_complete_stock(self, leavers: Sequence[Leaver]) -> list[int]:
        warehouses = self._connection.scalar(query("rows/get_complete_stock"), self._identity)
        if warehouses is None:
            return []
        return [row_id for (_, warehouse), row_id in leavers if not warehouses or warehouse in warehouses]

    def _close(self, entity: Entity, ids: Sequence[int], condition: str, closing: str) -> int:
        statement = entity.query("close", condition=condition, closing=closing)
        return int(self._connection.scalar(statement, self._identity | {"ids": spell_array(ids)}))

    def _execute(self, entity: Entity, name: str, /, **values: Any) -> Any:
        return self._connection.execute(entity.query(name), self._identity | values)


def find_rows(lock: PartitionLock, entity: Entity, skus: Collection[str]) -> StoredRows:
    """All rows of these SKUs, closed ones included."""
    if not skus:
        return {}
    values = {"partition_id": lock.partition_id, "skus": spell_json(list(skus))}
    found: Any = lock.connection.execute(entity.query("find"), values).all()
    return {row[2:]: row[:2] for row in found}


def spell_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def join_json(items: Iterable[bytes]) -> str:
    return "[" + b",".join(items).decode() + "]"


def _pack_columns(entity: Entity, rows: Sequence[SentRow]) -> dict[str, str]:
    arrays = {"fingerprints": spell_array([sent.fingerprint for sent in rows])}
    columns = zip(*map(msgspec.structs.astuple, [sent.row for sent in rows]), strict=True)
    for name, values in zip(entity.row_type.__struct_fields__, columns, strict=True):
        is_all_null = values[0] is None and values.count(None) == len(values)
        spell = spell_documents if name == "attributes" else spell_values
        arrays[name] = spell(() if is_all_null else values)
    return arrays


def _pack_rows(rows: Collection[SentRow]) -> dict[str, str]:
    fingerprints, encoded = [row.fingerprint for row in rows], [row.encoded for row in rows]
    return {"fingerprints": spell_array(fingerprints), "rows": join_json(encoded)}
