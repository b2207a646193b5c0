"""Stores one page's rows, history and quarantined records, inside the caller's transaction."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from ingestion_assets.sweeps.chunks import Chunk, Records
from ingestion_assets.sweeps.known.index import NO_SIGHTINGS, Sightings, drop_records, make_sightings
from ingestion_assets.sweeps.records import BadRecord
from ingestion_assets.sweeps.storage.batch import Batch
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, ENTITY_BY_ROW_TYPE, PRICE, STOCK, Entity
from ingestion_assets.sweeps.storage.knowledge import Knowledge
from ingestion_assets.sweeps.storage.ledger import Sweep
from ingestion_assets.sweeps.storage.lots import Lots, add_up_within
from ingestion_assets.sweeps.storage.merging import Merged, Merger
from ingestion_assets.sweeps.storage.page_digests import PageDigests
from ingestion_assets.sweeps.storage.quarantine import Quarantine
from ingestion_assets.sweeps.storage.repetition import Repetition
from ingestion_assets.sweeps.storage.retirement import retire_skus
from resources.cursors.store import PartitionLock
from resources.errors import SweepError
from resources.sources.rows import Price, RowRules

BAD_RECORDS_ALWAYS_ALLOWED = 10
_EXAMPLES_SHOWN = 3


class PageWriter:
    def __init__(
        self,
        lock: PartitionLock,
        sweep: Sweep,
        listing: str,
        knowledge: Knowledge,
        rules: RowRules,
        *,
        last_wins: bool,
        record_count: int | None = None,
        max_bad_ratio: float = 1,
    ) -> None:
        """Given the page's `record_count`, `write` gives up as soon as `max_bad_ratio` is certain to be passed."""
        self._seen, self._finder, self._shortcut = knowledge
        self._seen.enter(listing)
        self.counts = Counter(dict.fromkeys(("records", "added", "changed", "retired", "quarantined", "duplicates"), 0))
        self.repeated = 0
        """Records that are, row for row, the same as one on an earlier page of this listing."""
        self.relisted = 0
        """Records whose rows an earlier page of this listing had, with any values."""
        self._lock = lock
        self._sweep = sweep
        self._listing = listing
        self._rules = rules
        self._last_wins = last_wins
        self._record_count = record_count
        self._max_bad_ratio = max_bad_ratio
        # In a full sweep a SKU may have several records, and none is newer than another.
        self._replaced = tuple(ENTITY_BY_ROW_TYPE[row_type] for row_type in rules.whole) if last_wins else ()
        self._adds_within_record = rules.adds_up_stock and STOCK in self._replaced
        self._sets_lots_aside = rules.adds_up_stock and not self._adds_within_record
        self._merger = Merger(lock, sweep, knowledge, rules, self.counts)
        self._quarantine = Quarantine(lock)
        self._lots = Lots(lock, sweep.sweep_id)
        self._repetition = Repetition(lock, sweep, self._seen)
        self._examples: list[BadRecord] = []
        self._digests = PageDigests(listing)

    @property
    def counts_by_entity(self) -> dict[str, dict[str, int]]:
        counts = self._merger.tables.counts_by_entity
        return {
            entity.name: {action: counts[entity.name][action] for action in ("added", "changed", "retired")}
            for entity in ENTITIES_BY_KIND[self._lock.partition.kind]
        }

    @property
    def digests(self) -> dict[str, int | None]:
        return self._digests.finish(is_empty=not self.counts["records"])

    def write(self, chunks: Iterable[Chunk], removed: Sequence[str]) -> None:
        gone = set(removed)
        # A change, a lot and a removal each depend on more than whether their own rows are stored.
        may_skip = not (self._last_wins or self._rules.adds_up_stock or gone)
        for chunk in chunks:
            known, records = self._shortcut.sift(chunk, may_skip=may_skip)
            if gone:  # Listed and removed at once: keeping it is the safer mistake.
                gone.difference_update(record.sku for record in records.values())
            sightings, repeats = self._store(self._gather(records, len(chunk)), known["row_id"].tolist())
            self._digests.add_rows(np.concatenate([known, sightings]))
            if may_skip:
                self._shortcut.learn(chunk, drop_records(sightings, repeats))
        if gone:
            self._retire(list(gone))

    def store_sums(self) -> None:
        """Of the whole sweep's lots. Call it with the last page, so that readers see no partial one."""
        for sums in self._lots.list_sums():
            merged = self._merger.merge(STOCK, sums, {key[0] for key in sums}, last_wins=True)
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

    def _gather(self, records: Records, chunk_size: int) -> Batch:
        set_aside = STOCK if self._sets_lots_aside else None
        batch = Batch(last_wins=self._last_wins, replaced=self._replaced, set_aside=set_aside)
        earlier = self.counts["records"]
        for place, record in records.items():
            if isinstance(record, BadRecord):
                self.counts["records"] = earlier + place + 1
                self._add_bad(batch, record)
            else:
                batch.add_good(add_up_within(record) if self._adds_within_record else record, place)
                if not record.rows:
                    self._digests.add_other(record.sku.encode())
        self.counts["records"] = earlier + chunk_size
        return batch

    def _add_bad(self, batch: Batch, record: BadRecord) -> None:
        self.counts["quarantined"] += 1
        if len(self._examples) < _EXAMPLES_SHOWN:
            self._examples.append(record)
        if self._record_count is not None:
            self._check_bad_ratio(self._max_bad_ratio, max(self._record_count, self.counts["records"]))
        batch.add_bad(record, place_in_sweep=self._sweep.records + self.counts["records"])
        self._digests.add_other(record.payload)

    def _store(self, batch: Batch, known_ids: list[int]) -> tuple[Sightings, list[int]]:
        """Returns its rows, and the places of the records whose keys came more than once."""
        self._merger.ids_on_page.update(known_ids)
        entities = dict.fromkeys([*batch.rows, *self._replaced] if batch.good else ())
        merged = {entity: self._merge(entity, batch) for entity in entities}
        self._finder.end_batch()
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
        self._seen.save([*known_ids, *chain.from_iterable(result.ids for result in merged.values())], spared_ids)
        duplicates = [batch.places[entity][key] for entity, result in merged.items() for key in result.duplicate_keys]
        self.counts["duplicates"] += batch.duplicates + len(duplicates)
        if self._rules.adds_up_stock:
            self.relisted += self._repetition.count_lots(batch)
        else:
            self._count_repeats(batch, merged)
        sightings = [
            make_sightings(list(batch.places[entity].values()), result.ids, result.fingerprints)
            for entity, result in merged.items()
        ]
        return np.concatenate([NO_SIGHTINGS, *sightings]), batch.contested + duplicates

    def _merge(self, entity: Entity, batch: Batch) -> Merged:
        rows = batch.rows[entity]
        skus = {record.sku for record in batch.good} if entity in self._replaced else {key[0] for key in rows}
        return self._merger.merge(entity, rows, skus, last_wins=self._last_wins)

    def _count_repeats(self, batch: Batch, merged: dict[Entity, Merged]) -> None:
        stored = {entity: result.stored for entity, result in merged.items()}
        has_seen_rows = any(result.duplicate_keys for result in merged.values())
        repeated, relisted = self._repetition.count(batch, stored, has_seen_rows=has_seen_rows)
        self.repeated += repeated
        self.relisted += relisted
        self._repetition.save_variants(batch, (variant for result in merged.values() for variant in result.variants))

    def _set_lots_aside(self, batch: Batch) -> None:
        spared_skus = [entry.record.sku for entry in batch.bad if entry.record.sku]
        if batch.lots or spared_skus:
            self._lots.set_aside(batch.lots, spared_skus)
        # Many pages may rightly have the same keys, so only the same lots make a page a repeat.
        self._digests.add_other(b"".join(batch.lots))

    def _retire(self, skus: list[str]) -> None:
        self._quarantine.note_removed(skus)
        tables = self._merger.tables
        for entity in ENTITIES_BY_KIND[self._lock.partition.kind]:
            tables.count(entity, retired=retire_skus(self._lock, self._sweep, entity, skus))
            tables.undo_returns(entity, [row_id for row_id, _ in self._finder.find(entity, skus).values()])
