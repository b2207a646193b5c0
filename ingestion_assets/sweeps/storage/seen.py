"""The rows that a sweep has stored or found unchanged, however many runs that took."""

from collections.abc import Sequence

import numpy as np
from pyroaring import BitMap64

from resources.cursors.store import PartitionLock
from resources.database.arrays import spell_array
from resources.database.queries import query
from resources.digests import compute_digest

_IDS_AT_A_TIME = 100_000


class Seen:
    """What the committed pages held. Only the current listing is kept apart, so listings cost no memory."""

    def __init__(self, lock: PartitionLock, sweep_id: int, listing: str) -> None:
        self._lock = lock
        self._sweep_id = sweep_id
        self.listing_digest = _digest_listing(listing)
        self.ids = BitMap64()
        self.ids_in_listing = BitMap64()

    @classmethod
    def load(cls, lock: PartitionLock, sweep_id: int, listing: str) -> "Seen":
        """`listing` is the one that the sweep is about to go on with."""
        seen = cls(lock, sweep_id, listing)
        seen.ids = seen._read("seen/list_in_sweep")
        seen.ids_in_listing = seen._read("seen/list_in_listing")
        return seen

    def enter(self, listing: str) -> None:
        if (digest := _digest_listing(listing)) != self.listing_digest:
            self.listing_digest = digest
            self.ids_in_listing = self._read("seen/list_in_listing")

    def is_of_another_listing(self, row_id: int) -> bool:
        return row_id in self.ids and row_id not in self.ids_in_listing

    def save(self, seen_ids: Sequence[int], spared_ids: Sequence[int]) -> None:
        """Part of the page's transaction. Call `add` once that has committed."""
        if seen_ids or spared_ids:
            ids = {"seen_ids": spell_array(seen_ids), "spared_ids": spell_array(spared_ids)}
            self._lock.connection.execute(query("seen/save_batch"), self._identify() | ids)

    def add(self, ids: BitMap64) -> None:
        self.ids |= ids
        self.ids_in_listing |= ids

    def spell_ranges(self) -> str:
        """`ids` as a PostgreSQL multirange. Rows are added in runs, so it is short."""
        parts = []
        for start in range(0, len(self.ids), _IDS_AT_A_TIME):
            ids = np.array(self.ids[start : start + _IDS_AT_A_TIME].to_array())
            gaps = np.flatnonzero(np.diff(ids) > 1)
            firsts, lasts = ids[np.append(0, gaps + 1)], ids[np.append(gaps, -1)]
            parts.append(",".join(map("[{},{}]".format, firsts.tolist(), lasts.tolist())))
        return f"{{{','.join(parts)}}}"

    def _read(self, name: str) -> BitMap64:
        ids = BitMap64()
        for batch in self._lock.connection.scalars(query(name).execution_options(yield_per=20), self._identify()):
            ids.update(batch)
        return ids

    def _identify(self) -> dict[str, int]:
        return {"sweep_id": self._sweep_id, "listing_digest": self.listing_digest}


def _digest_listing(listing: str) -> int:
    return compute_digest(listing.encode())
