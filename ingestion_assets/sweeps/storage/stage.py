"""Lands a sweep's pages: their new and changed rows, the ids of their known ones, and their bad records.

It does not choose among repeated keys, and knows nothing of tiers, history or the feed. That is for publishing.
"""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from pyroaring import BitMap64

from ingestion_assets.sweeps.completeness import Certainty, Evidence, estimate_records_left
from ingestion_assets.sweeps.fetcher import FetchedPage
from ingestion_assets.sweeps.paging_guards import EarlierPages, PageDigests, digest_position
from ingestion_assets.sweeps.records import (
    ENCODER,
    BadRecord,
    Numbers,
    ParsedRecords,
    Rows,
    add_up,
    read_records,
    sort_rows,
)
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, ENTITY_BY_ROW_TYPE, STOCK, Entity
from ingestion_assets.sweeps.storage.ledger import Sweep
from ingestion_assets.sweeps.storage.quarantine import Quarantine
from ingestion_assets.sweeps.storage.record_cache import (
    NO_HITS,
    CacheHits,
    Chunk,
    RecordCache,
    StoredRows,
    hash_each,
    make_bitmap,
)
from ingestion_assets.sweeps.summary import make_safe
from resources.connectors import remember
from resources.cursors.boundary import PageBoundary
from resources.cursors.store import PartitionLock
from resources.database.arrays import read_array, to_array, to_integer_array, to_json_array
from resources.database.queries import query
from resources.digests import compute_digest
from resources.errors import SweepError
from resources.sources.connector import Connector
from resources.sources.rows import Price, Stock

BAD_RECORDS_ALWAYS_ALLOWED = 10

_EXAMPLES_SHOWN = 3
_SUMS_AT_A_TIME = 1000
_KNOWN_ROWS_AT_A_TIME = 20_000
_LOT_DECODER = msgspec.json.Decoder(Stock)
_NONE: Numbers = np.zeros(0, np.int64)


class SeenRows:
    """The ids of the rows that a sweep has met. Landing and publishing add to them, each on its own thread."""

    def __init__(self) -> None:
        self.ids = BitMap64()
        self.has_repeats = False
        self._lock = threading.Lock()

    def add(self, ids: Numbers | BitMap64) -> BitMap64:
        """Returns those that it had already."""
        added = ids if isinstance(ids, BitMap64) else make_bitmap(ids)
        with self._lock:
            again = added & self.ids
            self.ids |= added
            self.has_repeats |= bool(again)
        return again


class Stage:
    """One partition's sweep, as one run takes it up. Make it while the lock's transaction is open."""

    def __init__(self, connector: Connector, lock: PartitionLock, sweep: Sweep, boundary: PageBoundary) -> None:
        self.connector = connector
        self.lock = lock
        self.sweep = sweep
        self.evidence = Evidence.load(sweep, boundary)
        self.policy = connector.source.get_policy(connector.kind)
        self.landed_rows = 0
        """By this run."""
        self.has_changes = False
        """Whether a removal or a page of changes has landed, after which a stored row may no longer stand."""
        self.has_unnoted_reads = False
        """Whether records were read, and the cache was not told their SKUs. It cannot serve a feed then."""
        self.seen = SeenRows()
        statement = query("stage/list_seen").execution_options(yield_per=20)
        for ids in lock.connection.scalars(statement, {"sweep_id": sweep.sweep_id}) if sweep.pages else ():
            self.seen.add(read_array(ids))
        self.earlier_pages = EarlierPages(lock.connection, sweep.sweep_id, sweep.pages - self.evidence.tally.pages + 1)

    @cached_property
    def cache(self) -> RecordCache:
        return RecordCache(self.connector, self.lock)

    def list_unseen(self) -> dict[Entity, BitMap64]:
        """The ids of the rows that were active before the sweep, and that it has not met. Some may be closed by now."""
        stored = self.cache.stored if "cache" in vars(self) else StoredRows(self.lock)
        unseen = {entity: ids - self.seen.ids for entity, ids in stored.active.items()}
        return {entity: BitMap64(i for i in ids if i < self.sweep.first_row_id) for entity, ids in unseen.items()}


class Landing:
    """One page on its way to a stage, in the lock's transaction. `add` each chunk, and then `finish`."""

    def __init__(self, stage: Stage, page: FetchedPage) -> None:
        self._stage = stage
        self._page = page
        self._listing = page.boundary.listing
        self._connection = stage.lock.connection
        self._quarantine = Quarantine(stage.lock)
        self._rules = rules = stage.connector.get_mapper(self._listing).rules
        marker = page.result.marker
        self._is_full = (stage.sweep.is_full or marker.is_snapshot) and not marker.has_only_changes
        self._last_wins = page.boundary.is_feed or not self._is_full
        # In a full sweep a SKU may have several records, and none is newer than another.
        self._whole = tuple(ENTITY_BY_ROW_TYPE[row_type] for row_type in rules.whole) if self._last_wins else ()
        self._has_loose_lots = rules.adds_up_stock and not (rules.has_all_lots or STOCK in self._whole)
        self._gone = set(page.result.removed)
        stage.has_changes |= bool(self._gone) or not self._is_full
        self._has_lots = rules.adds_up_stock and not rules.has_all_lots
        # These depend on more than what is stored.
        must_read = stage.has_changes or self._has_lots or (self._last_wins and stage.has_unnoted_reads)
        self._cache = stage.cache if not must_read and RecordCache.serves(stage.connector) else None
        self._records = 0
        self._bad: list[BadRecord] = []
        self._bad_count = 0
        self._known, self._known_count = BitMap64(), 0
        self._known_ids, self._known_places = [_NONE], [_NONE]  # Not yet saved.
        self._marks = [np.zeros((0, 4), np.int64)]

    def add(self, chunk: Chunk) -> None:
        first = self._stage.sweep.records + self._records + 1
        # For each record: digests of its keys and its values for the page's, and the same for counting repeats, or 0.
        marks = np.zeros((len(chunk.sent), 4), np.int64)
        hits = self._cache.find(chunk.hashes, self._listing, self._whole, self._last_wins) if self._cache else NO_HITS
        unknown, reading = self._read_others(chunk, hits)
        if reading and self._cache and self._last_wins:
            # Reading a known record changes nothing only if no other has had a word on its SKU.
            self._cache.distrust(reading.skus)
            known, hits = hits, self._cache.find(chunk.hashes, self._listing, self._whole, self._last_wins)
            if len(hits.places) < len(known.places):
                unknown, reading = self._read_others(chunk, hits)
        elif reading:
            self._stage.has_unnoted_reads = True
        if len(hits.places):
            marks[hits.places] = np.tile(hits.marks, 2)
            self._known_ids.append(hits.row_ids)
            self._known_places.append(hits.row_places + first)
        if reading:
            self._count_bad(reading, unknown)
            self._land(reading, unknown + first)
            if self._stage.connector.may_go_round:
                marks[unknown] = self._mark(reading, chunk.hashes[unknown])
            if self._cache:
                self._cache.learn(chunk.hashes[unknown], self._listing, marks[unknown, 0], reading)
        self._marks.append(marks)
        self._records += len(chunk.sent)
        if sum(map(len, self._known_ids)) >= _KNOWN_ROWS_AT_A_TIME:
            self._connection.execute(query("stage/land_known"), self._take_known())

    def finish(self) -> None:
        stage, page = self._stage, self._page
        self._check_bad_ratio(self._records, self._records)
        if self._gone:
            self._quarantine.note_removed(self._gone)
            places = np.full(len(self._gone), stage.sweep.records + self._records)
            for entity in ENTITIES_BY_KIND[stage.connector.kind]:
                self._land_skus(entity, "removed", list(self._gone), places)
        digests, repeated, relisted = self._compare_with_earlier_pages()
        evidence = stage.evidence.add_page(page, repeated, relisted, is_full=stage.sweep.is_full)
        if Price in self._rules.whole:
            evidence = msgspec.structs.replace(evidence, has_whole_prices=True)
        # A sum that may lack a lot is wrong, so the last good one stays.
        if page.following.done and stage.connector.kind == "commerce" and evidence.certainty < Certainty.DOUBTFUL:
            self._land_sums()
        if page.ends_listing and (page.following.done or page.result.marker.is_stable) and "cache" in vars(stage):
            stage.cache.save()
        known = self._take_known()
        duplicates = self._known_count - len(self._known) + len(stage.seen.add(self._known))
        counts = {"records": self._records, "quarantined": self._bad_count, "duplicates": duplicates}
        values = {
            "is_full": self._is_full,
            "records_left": estimate_records_left(page.following) if page.following.is_last_listing else None,
            "skipped_parents": page.result.skipped_parents,
            "total_change": evidence.total_change,
            "evidence": msgspec.json.encode(evidence.rewrite(partial(make_safe, stage.connector.credential))).decode(),
        }
        changed = self._connection.execute(query("stage/land_page"), values | known | counts | digests._asdict())
        stage.sweep, stage.evidence = replace(stage.sweep, **changed.mappings().one()), evidence

    def _read_others(self, chunk: Chunk, hits: CacheHits) -> tuple[Numbers, ParsedRecords | None]:
        """The records that are not known, and their places."""
        if len(hits.places) == len(chunk.sent):
            return _NONE, None
        unknown = np.delete(np.arange(len(chunk.sent)), hits.places)
        records = chunk.decode([chunk.sent[place] for place in unknown.tolist()])
        adds_lots = self._rules.adds_up_stock and not self._has_loose_lots
        return unknown, read_records(self._stage.connector, records, self._listing, adds_lots=adds_lots)

    def _take_known(self) -> dict[str, Any]:
        """The values of a row of `seen_rows`."""
        ids, places = np.concatenate(self._known_ids), np.concatenate(self._known_places)
        self._known_ids, self._known_places = [_NONE], [_NONE]
        self._known |= make_bitmap(ids)
        self._known_count += len(ids)
        return {
            "sweep_id": self._stage.sweep.sweep_id,
            "listing": self._stage.evidence.listings,
            "has_known": bool(len(ids)),
            "known_ids": to_integer_array(ids.tolist()),
            # Places settle which record came first. Where the last wins, a known one is like one that was read.
            "known_places": None if self._last_wins else to_integer_array(places.tolist()),
        }

    def _land(self, reading: ParsedRecords, places: Numbers) -> None:
        if self._gone:  # Listed and removed at once: keeping it is the safer mistake.
            self._gone.difference_update(reading.skus)
        if self._last_wins:
            self._quarantine.note_given(reading, self._whole)
        if reading.bad:
            precedences = (places if self._last_wins else -places).tolist()
            self._quarantine.add(reading, precedences, self._whole, self._stage.sweep.sweep_id, self._listing)
        lots: list[Stock] = []
        for rows in reading.by_entity:
            if rows.entity is STOCK and self._has_loose_lots:
                lots = rows.rows
            elif (changed := self._leave_out_stored(rows, places)).rows:
                self._land_rows(changed, places, last_wins=self._last_wins)
        spared_skus = [record.sku for record in reading.bad.values() if record.sku] if self._has_loose_lots else []
        if lots or spared_skus:
            values = {"lots": ENCODER.encode(lots).decode(), "spared_skus": spared_skus}
            self._connection.execute(query("stage/land_lots"), values | {"sweep_id": self._stage.sweep.sweep_id})
        good = [place for place in range(len(places)) if place not in reading.bad] if self._whole else []
        for entity in self._whole if good else ():
            self._land_skus(entity, "whole", [reading.skus[place] for place in good], places[good])

    def _leave_out_stored(self, rows: Rows, places: Numbers) -> Rows:
        """A record that was read may still have its product, or all its prices or stock, just as they are stored."""
        if not self._cache or self._last_wins:
            return rows
        positions, is_stored = self._cache.stored.find(rows.fingerprints)
        is_kept = np.bincount(rows.places, ~is_stored)[rows.places] > 0
        self._known_ids.append(self._cache.stored.ids[positions[~is_kept]].astype(np.int64))
        self._known_places.append(places[rows.places[~is_kept]])
        return Rows(rows.entity, list(compress(rows.rows, is_kept)), rows.places[is_kept], rows.fingerprints[is_kept])

    def _land_sums(self) -> None:
        """Of the whole sweep's lots. They land with the last page, so readers see no partial one."""
        statement = query("stage/list_lots").execution_options(yield_per=_SUMS_AT_A_TIME)
        groups = self._connection.scalars(statement, {"sweep_id": self._stage.sweep.sweep_id})
        for some in groups.partitions(_SUMS_AT_A_TIME):
            (sums,) = sort_rows([[add_up([_LOT_DECODER.decode(lot) for lot in lots]) for lots in some]])
            self._land_rows(sums, np.array([self._stage.sweep.records + self._records]), last_wins=True)

    def _land_rows(self, rows: Rows, places: Numbers, *, last_wins: bool) -> None:
        self._stage.landed_rows += len(rows.rows)
        land_rows(self._stage.lock, rows, places, **self._locate(last_wins))

    def _land_skus(self, entity: Entity, event: str, skus: Sequence[str | None], places: Numbers) -> None:
        self._stage.landed_rows += len(skus)
        _insert(self._stage.lock, entity, {"sku": to_array(skus)}, places, event=event, **self._locate(True))

    def _locate(self, last_wins: bool) -> dict[str, Any]:
        page, listing = self._stage.sweep.pages + 1, self._stage.evidence.listings
        return {"page": page, "listing": listing, "last_wins": last_wins, "is_a_share": self._rules.is_a_share}

    def _count_bad(self, reading: ParsedRecords, places: Numbers) -> None:
        """It gives up as soon as `max_bad_ratio` is certain to be passed."""
        for place, record in reading.bad.items():
            self._bad_count += 1
            self._bad += [record] * (len(self._bad) < _EXAMPLES_SHOWN)
            read = self._records + int(places[place]) + 1
            self._check_bad_ratio(read, max(read, self._page.result.marker.record_count))

    def _check_bad_ratio(self, read: int, records: int) -> None:
        bad, ratio = self._bad_count, self._stage.policy.max_bad_ratio
        if bad > ratio * records and (bad > BAD_RECORDS_ALWAYS_ALLOWED or not ratio):
            examples = " ".join(f"[{record.sku or 'no SKU'}] {record.reason}" for record in self._bad)
            raise SweepError(
                f"{'At least ' * (read < records)}{bad} of {records} records are bad, more than max_bad_ratio "
                f"({ratio:g}) allows. For example: {examples} Correct the mapping, or raise max_bad_ratio."
            )

    def _mark(self, reading: ParsedRecords, hashes: Numbers) -> Numbers:
        """A record has the same marks whether it is read or known."""
        keys, contents = np.zeros((2, len(hashes)), np.int64)
        for rows in reading.by_entity:
            np.add.at(keys, rows.places, hash_each(map(ENCODER.encode, map(attrgetter(*rows.entity.keys), rows.rows))))
            np.add.at(contents, rows.places, rows.fingerprints)
        marks = np.column_stack([keys, contents, keys, contents])
        for place in np.flatnonzero(contents == 0).tolist():  # It has no rows.
            bad = reading.bad.get(place)
            digest = bad.digest if bad else compute_digest(str(reading.skus[place]).encode())
            marks[place] = digest, digest, 0, digest if bad and bad.sku else 0
        if self._has_lots:
            # Many pages may rightly have the same keys. Even a record that comes again in every field may be a lot.
            marks[:, 0], marks[:, 2], marks[:, 3] = marks[:, 1], np.where(contents == 0, 0, hashes), 0
        return marks

    def _compare_with_earlier_pages(self) -> tuple[PageDigests, int, int]:
        page, marks = self._page, np.concatenate(self._marks).astype("<i8").T
        digests, repeated_entries = PageDigests(digest_position(page.boundary)), 0
        if not self._stage.connector.may_go_round:
            return digests, 0, 0
        if page.result.memory_entries:
            sweep_id = self._stage.sweep.sweep_id
            digest, repeated_entries = remember(self._connection, sweep_id, self._listing, page.result.memory_entries)
            digests = digests._replace(keys_digest=digest, content_digest=digest)
        elif self._records:
            of_page = hash_each(self._listing.encode() + row.tobytes() for row in marks[:2]).tolist()
            digests = PageDigests(digests.position_digest, *of_page, *(row[row != 0].tobytes() for row in marks[2:]))
        return digests, *self._stage.earlier_pages.add(page, digests, repeated_entries)


def land_rows(lock: PartitionLock, rows: Rows, places: Numbers, **where: Any) -> None:
    """`places` are those of the records in their sweep."""
    arrays = {"fingerprint": to_integer_array(rows.fingerprints.tolist())}
    columns = zip(*map(msgspec.structs.astuple, rows.rows), strict=True)
    for name, values in zip(rows.entity.row_type.__struct_fields__, columns, strict=True):
        if values[0] is not None or values.count(None) < len(values):
            arrays[name] = (to_json_array if name in ("attributes", "terms") else to_array)(values)
    _insert(lock, rows.entity, arrays, places[rows.places], event="sent", **where)


def _insert(lock: PartitionLock, entity: Entity, arrays: dict[str, str], places: Numbers, **where: Any) -> None:
    nulls = dict.fromkeys(("fingerprint", *entity.row_type.__struct_fields__))
    values = {"partition_id": lock.partition_id, "place": to_integer_array(places.tolist())}
    lock.connection.execute(entity.query("stage/land_rows"), nulls | arrays | values | where)
