"""Decides which records need no reading, because storing them would do nothing but mark their rows as seen.

That holds for a record of a full list if its rows are stored as it makes them, and no other record of the sweep has
had to do with its SKU's rows. Every other record is read, so all the rules for repeats and bad records are elsewhere.
"""

import numpy as np
from pyroaring import BitMap64

from ingestion_assets.sweeps.chunks import Chunk, Records
from ingestion_assets.sweeps.known.digests import NO_DIGEST
from ingestion_assets.sweeps.known.index import ENTRY, NO_SIGHTINGS, Index, Sightings, drop_records
from ingestion_assets.sweeps.known.storage import ENTRIES_IN_A_PIECE, load_index, save_entries
from ingestion_assets.sweeps.storage.finding import Finder
from resources.cursors.store import PartitionLock


class Shortcut:
    """Serves one run's share of a sweep."""

    def __init__(self, lock: PartitionLock, finder: Finder, seen_ids: BitMap64) -> None:
        self._lock = lock
        self._finder = finder
        self._seen_ids = seen_ids.copy()
        self._index: Index | None = None
        self._was_declined = False
        self._learnt = bytearray()

    def read_ahead(self, chunk: Chunk) -> None:
        """Read the records that `sift` will want, to judge by the last chunk. Any thread may call this."""
        if self._was_declined:
            chunk.read()
        elif self._index is not None:
            chunk.read(but=_find_once(self._index, chunk)["place"])

    def sift(self, chunk: Chunk, *, may_skip: bool) -> tuple[Sightings, Records]:
        """The rows of the known records, and the other records."""
        self._was_declined = not may_skip
        if not may_skip:
            return NO_SIGHTINGS, chunk.read()
        if self._index is None:
            self._index = load_index(self._lock)
        known = self._drop_touched(_find_once(self._index, chunk))
        others = chunk.read(but=known["place"])
        if len(known) and others:
            self._finder.find_ahead({record.sku for record in others.values() if record.sku})
            if len(untouched := self._drop_touched(known)) < len(known):
                known, others = untouched, chunk.read(but=untouched["place"])
        self._seen_ids.update(known["row_id"].tolist())
        return known, others

    def learn(self, chunk: Chunk, sightings: Sightings) -> None:
        """`sightings` has all the rows of each record that it has any of."""
        entries = sightings.copy().view(ENTRY)
        entries["digest"] = chunk.digests[sightings["place"]]
        self._learnt += entries[entries["digest"] != NO_DIGEST].tobytes()
        if len(self._learnt) >= ENTRIES_IN_A_PIECE * ENTRY.itemsize:
            self.save_learnt()

    def save_learnt(self) -> None:
        """A run that ends before this loses less than one piece, whose records are then read once more."""
        save_entries(self._lock, np.frombuffer(self._learnt, ENTRY))
        self._learnt = bytearray()

    def _drop_touched(self, known: Sightings) -> Sightings:
        ids = BitMap64(known["row_id"].tolist())
        touched = (ids & self._seen_ids) | (ids & self._finder.found_ids)
        return drop_records(known, known["place"][np.isin(known["row_id"], list(touched))]) if touched else known


def _find_once(index: Index, chunk: Chunk) -> Sightings:
    if chunk.known is None:
        chunk.known = _drop_repeated(index.find(chunk.digests))
    return chunk.known


def _drop_repeated(known: Sightings) -> Sightings:
    ids, counts = np.unique(known["row_id"], return_counts=True)
    if len(ids) == len(known):
        return known
    return drop_records(known, known["place"][np.isin(known["row_id"], ids[counts > 1])])
