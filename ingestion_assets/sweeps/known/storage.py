"""Keeps entries in PostgreSQL. Each is checked against the rows when it is loaded, so nothing has to withdraw one."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import TextClause

from ingestion_assets.sweeps.known.digests import NO_DIGEST, Numbers
from ingestion_assets.sweeps.known.index import ENTRY, Entries, Index
from resources.cursors.store import PartitionLock
from resources.database.queries import query

MIN_WASTE_TO_REWRITE = 10_000

ENTRIES_IN_A_PIECE = 10_000
_COST_OF_A_PIECE = 100
"""Reading one takes as long as reading this many entries."""


def save_entries(lock: PartitionLock, entries: Entries) -> None:
    """All of a record's entries must be saved together."""
    if len(entries):
        lock.connection.execute(query("known/save"), {"partition_id": lock.partition_id, "entries": entries.tobytes()})


def load_index(lock: PartitionLock) -> Index:
    """Of the records whose rows are all stored just as they make them. Of two with one row, the later is kept."""
    pieces = (np.frombuffer(piece, ENTRY) for piece in _stream(lock, query("known/list"), 20))
    if (newest := next(pieces, None)) is None:
        return Index(np.zeros(0, ENTRY))
    rows, cost = _load_rows(lock), 0
    for piece in chain([newest], pieces):
        _claim_rows(rows, piece)
        cost += len(piece) + _COST_OF_A_PIECE
    for pairs in _stream(lock, query("known/list_tiers"), 1) if lock.partition.kind == "commerce" else ():
        _release_partial_tiers(rows, *_read_pairs(pairs))
    index = Index(rows)
    if cost - len(index) > max(len(index), MIN_WASTE_TO_REWRITE):
        lock.connection.execute(query("known/forget"), {"partition_id": lock.partition_id})
        for piece in index.cut(ENTRIES_IN_A_PIECE):
            save_entries(lock, piece)
    return index


def _load_rows(lock: PartitionLock) -> Entries:
    """In the order of their ids, with no digests yet. No row has the first one's id, so there always is one."""
    rows = bytearray(ENTRY.itemsize)
    for pairs in _stream(lock, query("known/list_rows"), 1):
        ids, fingerprints = _read_pairs(pairs)
        order = ids.argsort()
        piece = np.zeros(len(ids), ENTRY)
        piece["row_id"], piece["fingerprint"] = ids[order], fingerprints[order]
        rows += piece.tobytes()
    return np.frombuffer(rows, ENTRY)


def _claim_rows(rows: Entries, piece: Entries) -> None:
    """Give their digests to the rows of those records that have all of theirs as stored, and unclaimed."""
    positions = _locate(rows, piece["row_id"])
    found = rows[positions]
    fits = (positions > 0) & (found["fingerprint"] == piece["fingerprint"]) & (found["digest"] == NO_DIGEST)
    if not fits.all():
        fits = ~np.isin(piece["digest"], piece["digest"][~fits])
    rows["digest"][positions[fits]] = piece["digest"][fits]


def _release_partial_tiers(rows: Entries, ids: Numbers, first_ids: Numbers) -> None:
    """A record that lacks a stored tier of its price may withdraw that tier, so it has to be read."""
    digests = rows["digest"][_locate(rows, ids)]
    shared = first_ids[digests != rows["digest"][_locate(rows, first_ids)]]
    if len(shared):
        rows["digest"][np.isin(rows["digest"], digests[np.isin(first_ids, shared)])] = NO_DIGEST


def _locate(rows: Entries, ids: Numbers) -> Numbers:
    """0 for one that is not there."""
    positions = rows["row_id"].searchsorted(ids, "right") - 1
    return np.where(rows["row_id"][positions] == ids, positions, 0)


def _read_pairs(pairs: bytes) -> NDArray[np.int64]:
    return np.frombuffer(pairs, ">i8").astype(np.int64).reshape(-1, 2).T


def _stream(lock: PartitionLock, statement: TextClause, at_a_time: int) -> Iterator[bytes]:
    streamed = statement.execution_options(yield_per=at_a_time)
    return iter(lock.connection.scalars(streamed, {"partition_id": lock.partition_id}))
