"""Looks up stored rows for one run of a sweep. No row is changed before it has been found here."""

from collections.abc import Collection
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap64

from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, Entity
from ingestion_assets.sweeps.storage.tables import StoredRows, find_rows
from resources.cursors.store import PartitionLock


class Finder:
    def __init__(self, lock: PartitionLock) -> None:
        self.found_ids = BitMap64()
        self._lock = lock
        self._entities = ENTITIES_BY_KIND[lock.partition.kind]
        self._found_ahead: dict[Entity, StoredRows] = {}
        # In a table that was empty, only what this run has added can be found. That spares a first load its lookups.
        self._added = {
            entity: _SkuFilter()
            for entity in self._entities
            if not lock.connection.scalar(entity.query("has_any"), {"partition_id": lock.partition_id})
        }

    def find(self, entity: Entity, skus: Collection[str]) -> StoredRows:
        """All rows of these SKUs, closed ones included."""
        if (rows := self._found_ahead.pop(entity, None)) is not None:
            return {key: row for key, row in rows.items() if key[0] in skus}
        rows = find_rows(self._lock, entity, self._added[entity].keep_likely(skus) if entity in self._added else skus)
        self.found_ids.update([row_id for row_id, _ in rows.values()])
        return rows

    def find_ahead(self, skus: Collection[str]) -> None:
        """Until `end_batch`, each entity's first `find` must be for some of these, and before any write to it."""
        self._found_ahead = {entity: self.find(entity, skus) for entity in self._entities}

    def end_batch(self) -> None:
        self._found_ahead = {}

    def note_added(self, entity: Entity, skus: Collection[str]) -> None:
        if entity in self._added:
            self._added[entity].add(skus)


class _SkuFilter:
    """A set of a fixed size, which takes some SKUs for members that are none: 0.04% once it has a million.

    It is a Bloom filter. A SKU's hash chooses one word, and six bits to set in it.
    """

    _WORDS = 2**19
    _SHIFTS = np.arange(28, 64, 6, dtype=np.uint64)

    def __init__(self) -> None:
        self._words = np.zeros(self._WORDS, np.uint64)

    def add(self, skus: Collection[str]) -> None:
        places, bits = self._locate(skus)
        np.bitwise_or.at(self._words, places, bits)

    def keep_likely(self, skus: Collection[str]) -> list[str]:
        places, bits = self._locate(skus)
        return list(compress(skus, (self._words[places] & bits == bits).tolist()))

    def _locate(self, skus: Collection[str]) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        hashes = np.fromiter(map(hash, skus), np.int64, len(skus)).view(np.uint64)
        return hashes % self._WORDS, np.bitwise_or.reduce(1 << (hashes >> self._SHIFTS[:, None] & 63))
