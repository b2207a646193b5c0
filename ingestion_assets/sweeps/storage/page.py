"""Stores one page's rows, history and quarantined records, inside the caller's transaction."""

from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import msgspec

from ingestion_assets.sweeps.records import BadRecord, GoodRecord
from ingestion_assets.sweeps.storage.batch import Batch
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, ENTITY_BY_ROW_TYPE, PRICE, STOCK, Entity, Key
from ingestion_assets.sweeps.storage.ledger import Sweep
from ingestion_assets.sweeps.storage.lots import Lots, add_up_within
from ingestion_assets.sweeps.storage.merging import Merged, Merger
from ingestion_assets.sweeps.storage.quarantine import Quarantine
from ingestion_assets.sweeps.storage.repetition import Repetition
from ingestion_assets.sweeps.storage.retirement import retire_skus
from ingestion_assets.sweeps.storage.seen import Seen
from ingestion_assets.sweeps.storage.tables import SentRow
from resources.cursors.store import PartitionLock
from resources.digests import compute_digest
from resources.errors import SweepError
from resources.sources.rows import Price, RowRules

BAD_RECORDS_ALWAYS_ALLOWED = 10
_EXAMPLES_SHOWN = 3


class PageWriter:
    """Writes in batches, so a page of any length takes the same memory."""

    def __init__(
        self,
        lock: PartitionLock,
        sweep: Sweep,
        listing: str,
        seen: Seen,
        rules: RowRules,
        *,
        last_wins: bool,
        record_count: int | None = None,
        max_bad_ratio: float = 1,
    ) -> None:
        """Given the page's `record_count`, `write` gives up as soon as `max_bad_ratio` is certain to be passed."""
        seen.enter(listing)
        self.counts = Counter(dict.fromkeys(("records", "added", "changed", "retired", "quarantined", "duplicates"), 0))
        self.repeated = 0
        """Records that are, row for row, the same as one on an earlier page of this listing."""
        self.relisted = 0
        """Records whose rows an earlier page of this listing had, with any values."""
        self._lock = lock
        self._sweep = sweep
        self._listing = listing
        self._seen = seen
        self._rules = rules
        self._last_wins = last_wins
        self._record_count = record_count
        self._max_bad_ratio = max_bad_ratio
        # In a full sweep a SKU may have several records, and none is newer than another.
        self._replaced = tuple(ENTITY_BY_ROW_TYPE[row_type] for row_type in rules.whole) if last_wins else ()
        self._adds_within_record = rules.adds_up_stock and STOCK in self._replaced
        self._sets_lots_aside = rules.adds_up_stock and not self._adds_within_record
        self._merger = Merger(lock, sweep, seen, rules, self.counts)
        self._quarantine = Quarantine(lock)
        self._lots = Lots(lock, sweep.sweep_id)
        self._repetition = Repetition(lock, sweep, seen)
        self._examples: list[BadRecord] = []
        self._keys = blake2b()
        self._content = blake2b()

    @property
    def counts_by_entity(self) -> dict[str, Counter[str]]:
        return self._merger.tables.counts_by_entity

    @property
    def digests(self) -> dict[str, int | None]:
        """Of the page's SKUs and of all its values. None for an empty page."""
        is_empty = not self.counts["records"]
        return {
            "keys_digest": None if is_empty else compute_digest(self._listing.encode() + self._keys.digest()),
            "content_digest": None if is_empty else compute_digest(self._content.digest()),
        }

    def write(self, records: Iterable[GoodRecord | BadRecord], removed: Sequence[str]) -> None:
        gone = set(removed)
        batch = self._start_batch()
        for record in records:
            self.counts["records"] += 1
            if gone:
                gone.discard(record.sku or "")  # Listed and removed at once: keeping it is the safer mistake.
            if isinstance(record, BadRecord):
                self._add_bad(batch, record)
            else:
                batch.add_good(add_up_within(record) if self._adds_within_record else record)
                if not record.rows:
                    self._digest(record.sku.encode(), record.sku.encode())
            if batch.is_full:
                self._store(batch)
                batch = self._start_batch()
        self._store(batch)
        if gone:
            self._retire(list(gone))

    def store_sums(self) -> None:
        """Of the whole sweep's lots. Call it with the last page, so that readers see no partial one."""
        for sums in self._lots.list_sums():
            merged = self._merger.merge(STOCK, _add_fingerprints(sums), {key[0] for key in sums}, last_wins=True)
            self._seen.save(merged.ids, [])

    def check_bad_ratio(self, max_bad_ratio: float | None = None) -> None:
        ratio = self._max_bad_ratio if max_bad_ratio is None else max_bad_ratio
        self._check_bad_ratio(ratio, self.counts["records"])

    def note_committed(self) -> None:
        self._seen.add(self._merger.ids_on_page)

    def _check_bad_ratio(self, ratio: float, records: int) -> None:
        bad = self.counts["quarantined"]
        if bad > ratio * records and (bad > BAD_RECORDS_ALWAYS_ALLOWED or not ratio):
            at_least = "At least " if self.counts["records"] < records else ""
            examples = " ".join(f"[{record.sku or 'no SKU'}] {record.reason}" for record in self._examples)
            raise SweepError(
                f"{at_least}{bad} of {records} records are bad, more than max_bad_ratio ({ratio:g}) allows. "
                f"For example: {examples} Correct the mapping, or raise max_bad_ratio."
            )

    def _start_batch(self) -> Batch:
        set_aside = STOCK if self._sets_lots_aside else None
        return Batch(last_wins=self._last_wins, replaced=self._replaced, set_aside=set_aside)

    def _add_bad(self, batch: Batch, record: BadRecord) -> None:
        self.counts["quarantined"] += 1
        if len(self._examples) < _EXAMPLES_SHOWN:
            self._examples.append(record)
        if self._record_count is not None:
            self._check_bad_ratio(self._max_bad_ratio, max(self._record_count, self.counts["records"]))
        batch.add_bad(record, place_in_sweep=self._sweep.records + self.counts["records"])
        self._digest(record.payload, record.payload)

    def _digest(self, keys: bytes, content: bytes) -> None:
        self._keys.update(keys)
        self._content.update(content)

    def _store(self, batch: Batch) -> None:
        entities = dict.fromkeys([*batch.rows, *self._replaced] if batch.good else ())
        merged = {entity: self._merge(entity, batch) for entity in entities}
        if self._last_wins and batch.good:
            self._quarantine.note_given(batch.good, self._replaced)
        if batch.bad:
            self._quarantine.add(batch.bad, self._sweep.sweep_id, self._listing)
        if self._sets_lots_aside:
            self._set_lots_aside(batch)
        for entity, result in merged.items():
            if entity in self._replaced:
                self._merger.close_replaced(entity, batch.rows[entity], result)
            elif entity is PRICE and not self._last_wins:
                self._merger.close_left_tiers(batch.rows[entity], result, is_whole=Price in self._rules.whole)
        spared_ids = self._merger.spare(batch, last_wins=self._last_wins)
        self._seen.save([row_id for result in merged.values() for row_id in result.ids], spared_ids)
        self.counts["duplicates"] += batch.duplicates + sum(result.duplicates for result in merged.values())
        if self._rules.adds_up_stock:
            self.relisted += self._repetition.count_lots(batch)
        else:
            self._count_repeats(batch, merged)

    def _merge(self, entity: Entity, batch: Batch) -> Merged:
        rows = _add_fingerprints(batch.rows[entity])
        self._digest(msgspec.json.encode(list(rows)), msgspec.json.encode([row[0] for row in rows.values()]))
        skus = {record.sku for record in batch.good} if entity in self._replaced else {key[0] for key in rows}
        return self._merger.merge(entity, rows, skus, last_wins=self._last_wins)

    def _count_repeats(self, batch: Batch, merged: dict[Entity, Merged]) -> None:
        stored = {entity: result.stored for entity, result in merged.items()}
        has_seen_rows = any(result.duplicates for result in merged.values())
        repeated, relisted = self._repetition.count(batch, stored, has_seen_rows=has_seen_rows)
        self.repeated += repeated
        self.relisted += relisted
        self._repetition.save_variants(batch, (variant for result in merged.values() for variant in result.variants))

    def _set_lots_aside(self, batch: Batch) -> None:
        spared_skus = [entry.record.sku for entry in batch.bad if entry.record.sku]
        if batch.lots or spared_skus:
            self._lots.set_aside(batch.lots, spared_skus)
        # Many pages may rightly have the same keys, so only the same lots make a page a repeat.
        lots = b"".join(batch.lots)
        self._digest(lots, lots)

    def _retire(self, skus: list[str]) -> None:
        self._quarantine.note_removed(skus)
        tables = self._merger.tables
        for entity in ENTITIES_BY_KIND[self._lock.partition.kind]:
            tables.count(entity, retired=retire_skus(self._lock, self._sweep, entity, skus))
            tables.undo_returns(entity, [row_id for row_id, _ in tables.find(entity, skus).values()])


def _add_fingerprints(rows: dict[Key, bytes]) -> dict[Key, SentRow]:
    return {key: (compute_digest(encoded), encoded) for key, encoded in rows.items()}
