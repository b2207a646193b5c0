"""What a run knows of the stored rows without asking, from one page to the next."""

from typing import NamedTuple

from ingestion_assets.sweeps.known.shortcut import Shortcut
from ingestion_assets.sweeps.storage.finding import Finder
from ingestion_assets.sweeps.storage.seen import Seen
from resources.cursors.store import PartitionLock


class Knowledge(NamedTuple):
    seen: Seen
    finder: Finder
    shortcut: Shortcut

    @classmethod
    def load(cls, lock: PartitionLock, sweep_id: int, listing: str) -> "Knowledge":
        """`listing` is the one that the sweep is about to go on with."""
        seen, finder = Seen.load(lock, sweep_id, listing), Finder(lock)
        return cls(seen, finder, Shortcut(lock, finder, seen.ids))
