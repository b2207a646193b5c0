"""The rows that a sweep has stored or found unchanged, however many runs that took."""

from pyroaring import BitMap64

from resources.cursors.store import PartitionLock
from resources.database.queries import query


class Seen:
    def __init__(self, ids: BitMap64) -> None:
        self.ids = ids

    @classmethod
    def load(cls, lock: PartitionLock, sweep_id: int, listing: str) -> "Seen":
        """`listing` is the one that the sweep is about to go on with."""
        seen = BitMap64()
        statement = query("sweeps/list_seen").execution_options(yield_per=20)
        for ids in lock.connection.scalars(statement, {"sweep_id": sweep_id}):
            seen.update(ids)
        return cls(seen)
