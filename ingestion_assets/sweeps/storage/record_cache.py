"""Knows a record by its digest, so that one which has not changed is neither mapped nor staged.

An entry says that a record with some digest makes rows with some fingerprints. That stays true whatever becomes of the
rows, so nothing has to withdraw an entry. A run uses those whose rows are all stored just so.
"""

import sys
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jmespath
import msgspec
import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap64
from xxhash import xxh3_64_intdigest

import resources
from ingestion_assets.sweeps import records
from ingestion_assets.sweeps.records import Numbers
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, Entity
from resources.cursors.store import PartitionLock
from resources.database.arrays import to_array
from resources.database.queries import query
from resources.digests import compute_digest
from resources.formats.json import CutRecords
from resources.settings.common import KINDS
from resources.sources.connector import Connector, LightRecords
from resources.sources.deferred import DeferredRecord, parse_deferred
from resources.sources.discovery import SHIPPED
from resources.sources.values import omit

Flags = NDArray[np.bool_]

MAX_CHUNK_RECORDS = 1000
RECORDS_IN_A_PIECE = 10_000

_MAX_CHUNK_BYTES = 1536 * 1024
_BYTES_IF_UNKNOWN = _MAX_CHUNK_BYTES // 100
_ENCODER = msgspec.json.Encoder(decimal_format="number")
_NO_JSON = np.uint64(xxh3_64_intdigest(b"")).view(np.int64)


class Chunk(NamedTuple):
    """Part of a page, so that a page of any length takes the same memory."""

    sent: list[Any]
    hashes: Numbers
    """Of each record's JSON, without what no row is made of."""
    decode: Callable[[list[Any]], list[Any]] = parse_deferred


def cut_into_chunks(sent: Iterable[Any], unread_paths: Sequence[tuple[str, ...]]) -> Iterator[Chunk]:
    if isinstance(sent, CutRecords) and not _has_unread_values(sent, unread_paths):
        salt = compute_digest(ascii(sent.joined).encode()) if sent.joined else 0
        for pieces in _regroup(sent.runs):
            yield Chunk(pieces, hash_each(pieces) ^ salt, sent.decode)
        return
    limit = len(sent) if isinstance(sent, LightRecords) else MAX_CHUNK_RECORDS
    chunk, encoded, size = [], [], 0
    for record in sent:
        try:
            read = omit(record, unread_paths) if unread_paths and isinstance(record, dict) else record
            json = record.identify() if type(record) is DeferredRecord else _ENCODER.encode(read)
        except (TypeError, ValueError, RecursionError):
            json = b""
        chunk.append(record)
        encoded.append(json)
        size += len(json) or _BYTES_IF_UNKNOWN
        if size > _MAX_CHUNK_BYTES or len(chunk) == limit:
            yield Chunk(chunk, hash_each(encoded))
            chunk, encoded, size = [], [], 0
    if chunk:
        yield Chunk(chunk, hash_each(encoded))


def _regroup(runs: Iterable[list[Any]]) -> Iterator[list[Any]]:
    pieces: list[Any] = []
    size = 0
    for run in runs:
        pieces += run
        size += sum(map(len, run))
        if size > _MAX_CHUNK_BYTES or len(pieces) >= MAX_CHUNK_RECORDS:
            yield from (pieces[at : at + MAX_CHUNK_RECORDS] for at in range(0, len(pieces), MAX_CHUNK_RECORDS))
            pieces, size = [], 0
    if pieces:
        yield pieces


def hash_each(contents: Iterable[Any]) -> Numbers:
    return np.fromiter(map(xxh3_64_intdigest, contents), np.uint64).view(np.int64)


def _has_unread_values(sent: CutRecords, unread_paths: Sequence[tuple[str, ...]]) -> bool:
    """To hash records as they were sent is never wrong, but they would look new whenever such a value changed."""
    sample = sent.decode(list(islice(sent.pieces, 1))) if unread_paths else []
    return any(isinstance(first, dict) and omit(first, unread_paths) != first for first in sample)


class CacheHits(NamedTuple):
    """The known records of a chunk."""

    places: Numbers
    marks: Numbers
    """Of each, the digests of its rows' keys and of their values. Only paged lists need them."""
    row_ids: Numbers
    row_places: Numbers


NO_HITS = CacheHits(*np.zeros((4, 0), np.int64))


class _Entries(NamedTuple):
    digests: Numbers
    keys: Numbers
    counts: Numbers
    fingerprints: Numbers
    """As many for each record as its count says."""

    @classmethod
    def from_bytes(cls, piece: bytes) -> "_Entries":
        numbers = np.frombuffer(piece, "<i8")
        return cls(*np.split(numbers[1:], numbers[0] * np.arange(1, 4)))

    def to_bytes(self) -> bytes:
        return np.concatenate([[len(self.digests)], *self]).astype("<i8").tobytes()

    def keep(self, is_kept: Any) -> "_Entries":
        rows = self.fingerprints[np.repeat(is_kept, self.counts)]
        return _Entries(self.digests[is_kept], self.keys[is_kept], self.counts[is_kept], rows)

    def keep_whole(self, rows: Numbers, is_sound: Flags) -> tuple["_Entries", Numbers]:
        """Those whose rows are all sound, and those rows."""
        is_kept = np.logical_and.reduceat(is_sound, self.counts.cumsum() - self.counts)
        return self.keep(is_kept), rows[np.repeat(is_kept, self.counts)]


class StoredRows:
    """The partition's active rows as a run found them, by fingerprint."""

    def __init__(self, lock: PartitionLock) -> None:
        self.active: dict[Entity, BitMap64] = {}
        # A search may end past the last, so there is one more that no row has.
        ids, fingerprints = bytearray(8), bytearray(np.int64(2**63 - 1).tobytes())
        for entity in ENTITIES_BY_KIND[lock.partition.kind]:
            self.active[entity] = BitMap64()
            statement = entity.query("stage/list_fingerprints").execution_options(yield_per=1)
            for pairs in lock.connection.scalars(statement, {"partition_id": lock.partition_id}):
                numbers = np.frombuffer(pairs, ">i8").astype(np.int64)
                self.active[entity] |= make_bitmap(numbers[::2])
                ids += numbers[::2].tobytes()
                fingerprints += numbers[1::2].tobytes()
        self.fingerprints, self.ids = np.frombuffer(fingerprints, np.int64), _shrink(np.frombuffer(ids, np.int64))
        del ids
        self.ids = self.ids[self.fingerprints.argsort()]
        self.fingerprints.sort()

    def find(self, fingerprints: Numbers) -> tuple[Numbers, Flags]:
        """The position of each, and whether it is there."""
        return _search(self.fingerprints, fingerprints)


def make_bitmap(ids: Numbers) -> BitMap64:
    return BitMap64(array("Q", ids.tobytes()))


def _search(in_order: Numbers, wanted: Numbers) -> tuple[Numbers, Flags]:
    order = wanted.argsort()  # In order, each search passes through memory that the last one has just read.
    positions = np.empty_like(order)
    positions[order] = in_order[:-1].searchsorted(wanted[order])
    return positions, (in_order[positions] == wanted) & (positions < len(in_order) - 1)


def _shrink(numbers: Numbers) -> Any:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


class RecordCache:
    """Serves one run. Its methods need the lock's transaction to be open."""

    def __init__(self, connector: Connector, lock: PartitionLock) -> None:
        self._lock = lock
        self._has_marks = connector.may_go_round
        self._learnt: list[_Entries] = []
        self._mapping = _digest_mapping(connector)
        self._name_mapping = connector.name_mapping
        self._distrusted: BitMap64 | None = None
        self._wholes: dict[tuple[Entity, ...], Numbers] = {}
        self.stored = StoredRows(lock)
        self._load()

    @staticmethod
    def serves(connector: Connector) -> bool:
        """A plug-in's rows may depend on more than its record, and its code may change unseen."""
        return connector.settings.connector in SHIPPED

    def find(self, hashes: Numbers, listing: str, whole: tuple[Entity, ...], last_wins: bool) -> CacheHits:
        """Where the last record wins, one is known only if it would overrule nothing, and withdraw nothing."""
        positions, is_known = _search(self._digests, hashes ^ self._salt(listing))
        hits = self._gather(positions, np.flatnonzero(is_known))
        if not (last_wins and len(hits.places)):
            return hits
        is_kept = np.ones(len(hits.places), bool)
        if whole:
            is_kept = _search(self._list_wholes(whole), hits.marks[:, 1])[1]
        if doubtful := self._get_distrusted() & make_bitmap(hits.row_ids):
            is_kept &= ~np.isin(hits.places, hits.row_places[np.isin(hits.row_ids, list(doubtful))])
        return hits if is_kept.all() else self._gather(positions, hits.places[is_kept])

    def distrust(self, skus: Sequence[str | None]) -> None:
        """These SKUs' records have been read, so a later one must be read too, to overrule them."""
        if len(self._digests) > 1:
            self._get_distrusted().update(self._list_ids("stage/list_ids", skus=to_array(skus)))

    def _get_distrusted(self) -> BitMap64:
        if self._distrusted is None:
            self._distrusted = BitMap64(self._list_ids("stage/list_unsettled"))
        return self._distrusted

    def _list_ids(self, name: str, **values: Any) -> Iterator[int]:
        for entity in self.stored.active:
            statement = entity.query(name)
            yield from self._lock.connection.scalar(statement, {"partition_id": self._lock.partition_id, **values})

    def _list_wholes(self, whole: tuple[Entity, ...]) -> Numbers:
        """For each SKU, the sum of its rows' fingerprints. Only a record that has them all has the same."""
        if whole not in self._wholes:
            packed = self._execute("stage/list_wholes", entities=[entity.name for entity in whole]).scalar()
            halves = np.frombuffer(packed or b"", ">i8").astype(np.int64)
            self._wholes[whole] = np.append(np.sort((halves[::2] << 32) + halves[1::2]), 0)
        return self._wholes[whole]

    def _gather(self, positions: Numbers, places: Numbers) -> CacheHits:
        numbers = self._numbers[positions[places]].astype(np.int64)
        starts = self._starts[numbers].astype(np.int64)
        counts = self._starts[numbers + 1] - starts
        firsts = counts.cumsum() - counts
        rows = self._rows[np.arange(counts.sum()) + np.repeat(starts - firsts, counts)]
        marks = np.zeros((len(places), 2), np.int64)
        if self._has_marks and len(places):
            marks[:, 0], marks[:, 1] = self._keys[numbers], np.add.reduceat(self.stored.fingerprints[rows], firsts)
        return CacheHits(places, marks, self.stored.ids[rows].astype(np.int64), np.repeat(places, counts))

    def learn(self, hashes: Numbers, listing: str, keys: Numbers, reading: records.ParsedRecords) -> None:
        if reading.by_entity:
            places = np.concatenate([rows.places for rows in reading.by_entity])
            fingerprints = np.concatenate([rows.fingerprints for rows in reading.by_entity])[places.argsort()]
            counts = np.bincount(places, minlength=len(hashes))
            entries = _Entries(hashes ^ self._salt(listing), keys, counts, fingerprints)
            self._remember(entries.keep((counts > 0) & (hashes != _NO_JSON)))

    def save(self) -> None:
        """A run that ends without this loses less than one piece, whose records are then read once more."""
        if self._learnt:
            self._execute(
                "stage/cache", entries=_Entries(*map(np.concatenate, zip(*self._learnt, strict=True))).to_bytes()
            )
            self._learnt = []

    def _remember(self, entries: _Entries) -> None:
        if len(entries.digests):
            self._learnt.append(entries)
        if len(self._learnt) > 100 or sum(len(each.digests) for each in self._learnt) >= RECORDS_IN_A_PIECE:
            self.save()

    def _load(self) -> None:
        """There are at most as many entries as rows. The end of an array that is never written takes no memory."""
        most, size = len(self.stored.ids), 0
        digests, self._keys = np.empty((2, most), np.int64)
        self._starts, self._rows = np.zeros((2, most), np.uint32)
        for entries, rows in self._list_usable():
            start, end = int(self._starts[size]), size + len(entries.digests)
            digests[size:end], self._starts[size + 1 : end + 1] = entries.digests, start + entries.counts.cumsum()
            self._rows[start : start + len(rows)] = rows
            if self._has_marks:
                self._keys[size:end] = entries.keys
            size = end
        self._digests, self._numbers = digests[: size + 1], _shrink(digests[:size].argsort())
        self._digests[:-1].sort()

    def _list_usable(self) -> Iterator[tuple[_Entries, Numbers]]:
        """With their rows' positions. Of two with one row, the later is kept. A half-empty piece is saved anew."""
        is_claimed, thin = np.zeros(len(self.stored.ids), bool), []
        for number, piece in self._execute("stage/list_cached", at_a_time=5):
            entries = _Entries.from_bytes(piece)
            rows, is_stored = self.stored.find(entries.fingerprints)
            entries, rows = entries.keep_whole(rows, is_stored & ~is_claimed[rows])
            is_last = np.zeros(len(rows), bool)
            is_last[::-1][np.unique(rows[::-1], return_index=True)[1]] = True
            entries, rows = entries.keep_whole(rows, is_last)
            is_claimed[rows] = True
            if len(entries.digests) < RECORDS_IN_A_PIECE / 2:
                thin.append(number)
                self._remember(entries)
            yield entries, rows
        if thin:
            self._execute("stage/uncache", numbers=thin)

    def _salt(self, listing: str) -> int:
        return compute_digest(f"{self._mapping} {self._name_mapping(listing)}".encode())

    def _execute(self, name: str, at_a_time: int | None = None, **values: Any) -> Any:
        options = {"yield_per": at_a_time} if at_a_time else {}
        values["partition_id"] = self._lock.partition_id
        return self._lock.connection.execute(query(name), values, execution_options=options)


def _digest_mapping(connector: Connector) -> int:
    """Both blocks count, as the catalog leaves out what commerce maps. So do the values of variables."""
    blocks = connector.settings.model_dump(include=set(KINDS))
    settings = connector.source.fingerprint_settings(connector.kind)
    return compute_digest(ascii([_digest_code(), connector.kind, blocks, sorted(settings.items())]).encode())


@cache
def _digest_code() -> int:
    """Of the code itself, so that no release can forget to say that it maps records differently."""
    files = [*sorted(Path(resources.__file__).parent.rglob("*.py")), Path(records.__file__)]
    versions = f"{sys.version} {jmespath.__version__} {msgspec.__version__}"
    return compute_digest(b"".join([versions.encode(), *(file.read_bytes() for file in files)]))
