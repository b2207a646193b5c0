"""Finds the stored rows that a record made, by its digest. It does no I/O."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingestion_assets.sweeps.known.digests import NO_DIGEST, Numbers

ENTRY = np.dtype([("digest", "<i8"), ("row_id", "<i8"), ("fingerprint", "<i8")])
"""A record with this digest makes this row, with these values. That stays true whatever becomes of the row."""

SIGHTING = np.dtype([("place", "<i8"), ("row_id", "<i8"), ("fingerprint", "<i8")])
"""The record at this place in a chunk has this row, with these values."""

Entries = NDArray[Any]
Sightings = NDArray[Any]

NO_SIGHTINGS: Sightings = np.zeros(0, SIGHTING)

_AS_BYTES = f"S{ENTRY.itemsize}"


class Index:
    def __init__(self, entries: Entries) -> None:
        """It takes the array over."""
        # As bytes, entries sort with no second copy. With its highest byte first, a digest then sorts as a number.
        entries["digest"].byteswap(inplace=True)
        entries.view(_AS_BYTES).sort()
        entries["digest"].byteswap(inplace=True)
        self._entries = entries[np.count_nonzero(entries["digest"] == NO_DIGEST) :]  # Those sort first.
        self._digests = self._entries["digest"]

    def __len__(self) -> int:
        return len(self._entries)

    def find(self, digests: Numbers) -> Sightings:
        if not len(self):
            return NO_SIGHTINGS
        places = digests.argsort()  # In order, each search passes through memory that the last one has just read.
        starts = self._digests.searchsorted(digests[places])
        counts = self._digests.searchsorted(digests[places], "right") - starts
        positions = np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
        sightings: Sightings = self._entries.take(positions).view(SIGHTING)
        sightings["place"] = np.repeat(places, counts)
        return sightings

    def cut(self, size: int) -> Iterator[Entries]:
        """Pieces of about this many entries. No record's are split."""
        starts = self._digests.searchsorted(self._digests[size::size])
        return (piece for piece in np.split(self._entries, starts) if len(piece))


def make_sightings(places: list[int], row_ids: list[int], fingerprints: list[int]) -> Sightings:
    sightings = np.empty(len(places), SIGHTING)
    sightings["place"], sightings["row_id"], sightings["fingerprint"] = places, row_ids, fingerprints
    return sightings


def drop_records(sightings: Sightings, places: Numbers | list[int]) -> Sightings:
    return sightings[~np.isin(sightings["place"], places)] if len(places) else sightings
