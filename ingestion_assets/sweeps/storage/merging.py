"""Decides what a batch does to the stored rows: which it adds, changes, leaves, spares and closes."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from pyroaring import BitMap64

from ingestion_assets.sweeps.storage.batch import Batch
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, PRICE, Entity, Key, SentRow
from ingestion_assets.sweeps.storage.knowledge import Knowledge
from ingestion_assets.sweeps.storage.ledger import Sweep
from ingestion_assets.sweeps.storage.quarantine import Quarantine
from ingestion_assets.sweeps.storage.tables import Leaver, Outcome, StoredRows, Tables
from resources.cursors.store import PartitionLock
from resources.sources.rows import RowRules


@dataclass
class Merged:
    """What came of one entity's rows in a batch."""

    stored: StoredRows
    """The rows of the batch's SKUs, as they were before."""
    ids: list[int] = field(default_factory=list)
    fingerprints: list[int] = field(default_factory=list)
    """These and `ids` are of the batch's rows, in their order."""
    duplicate_keys: list[Key] = field(default_factory=list)
    new_keys: list[Key] = field(default_factory=list)
    """Of rows that were absent or closed."""
    variants: list[int] = field(default_factory=list)
    """Fingerprints that the sweep was sent, and that are not the stored ones."""


class Merger:
    """Serves one page."""

    def __init__(
        self, lock: PartitionLock, sweep: Sweep, knowledge: Knowledge, rules: RowRules, counts: Counter[str]
    ) -> None:
        self._sweep = sweep
        self._seen = knowledge.seen
        self._finder = knowledge.finder
        self._is_a_share = rules.is_a_share
        entities = ENTITIES_BY_KIND[lock.partition.kind]
        self._entities = [entity for entity in entities if rules.only is None or entity.row_type in rules.only]
        self._quarantine = Quarantine(lock)
        self.tables = Tables(lock, sweep.sweep_id, counts)
        self.ids_on_page = BitMap64()

    def merge(self, entity: Entity, rows: dict[Key, SentRow], skus: Collection[str], *, last_wins: bool) -> Merged:
        merged = Merged(self._finder.find(entity, skus), fingerprints=[row.fingerprint for row in rows.values()])
        stored, on_page, on_earlier_pages = merged.stored, self.ids_on_page, self._seen.ids
        if not stored:  # As in a first load.
            merged.new_keys, merged.ids = list(rows), self.tables.insert(entity, list(rows.values()))
            self._finder.note_added(entity, skus)
            on_page.update(merged.ids)
            return merged

        different: dict[int, Key] = {}
        for key, fingerprint in zip(rows, merged.fingerprints, strict=True):
            if key not in stored:
                merged.new_keys.append(key)
                continue
            row_id, stored_fingerprint = stored[key]
            is_duplicate = row_id in on_page or row_id in on_earlier_pages
            if is_duplicate:
                merged.duplicate_keys.append(key)
            if fingerprint == stored_fingerprint:
                continue
            if is_duplicate and (not last_wins or (self._is_a_share and self._seen.is_of_another_listing(row_id))):
                merged.variants.append(fingerprint)
                continue
            different[row_id] = key
            if stored_fingerprint is not None and row_id in self._seen.ids_in_listing:
                merged.variants.append(stored_fingerprint)

        new_ids = iter(self.tables.insert(entity, [rows[key] for key in merged.new_keys]))
        merged.ids = [stored[key][0] if key in stored else next(new_ids) for key in rows]
        self._finder.note_added(entity, [key[0] for key in merged.new_keys])
        outcomes = self.tables.update(entity, {row_id: rows[key] for row_id, key in different.items()})
        merged.new_keys += [different[row_id] for row_id in outcomes[Outcome.RETURNED]]
        merged.variants += [rows[different[row_id]].fingerprint for row_id in outcomes[Outcome.RESPELT]]
        on_page.update(merged.ids)
        return merged

    def spare(self, batch: Batch, *, last_wins: bool) -> list[int]:
        """Let the rows of the batch's bad records keep their values. Returns their ids."""
        latest = {entry.record.sku: entry for entry in batch.bad if entry.record.sku}
        spared: list[int] = []
        for entity in self._entities if latest else ():
            doubted = []
            for key, (row_id, _) in self._finder.find(entity, latest).items():
                if last_wins:
                    is_confirmed = not latest[key[0]].outdated.isdisjoint((entity.name, entity.name_row(key)))
                else:
                    is_confirmed = self._has_seen(row_id)
                if not is_confirmed:
                    doubted.append(row_id)
            self.tables.spare(entity, doubted, self._sweep.confirmed_at)
            spared += doubted
        return spared

    def close_replaced(self, entity: Entity, rows: dict[Key, SentRow], merged: Merged) -> None:
        """In a feed, a whole record is its SKU's latest word, but for what another listing has given."""
        leavers = _list_leavers(rows, merged)
        self.tables.close(entity, [row for row in leavers if not self._seen.is_of_another_listing(row.row_id)])

    def close_left_tiers(self, rows: dict[Key, SentRow], merged: Merged, *, is_whole: bool) -> None:
        """A full sweep need not wait to miss a tier twice, while `prices` may be showing it.

        A tier has gone if a whole record has its type without it, or if a new tier of its type has come. Should a
        later page have it after all, it is reopened and leaves no trace.
        """
        leavers = [row for row in _list_leavers(rows, merged) if not self._has_seen(row.row_id)]
        if not leavers:
            return
        renewed = {key[:2] for key in (rows if is_whole else merged.new_keys)}
        if leavers := [row for row in leavers if row.key[:2] in renewed]:
            spared_skus = self._quarantine.find_skus({row.key[0] for row in leavers}, self._sweep.sweep_id)
            self.tables.close(PRICE, [row for row in leavers if row.key[0] not in spared_skus])

    def _has_seen(self, row_id: int) -> bool:
        return row_id in self.ids_on_page or row_id in self._seen.ids


def _list_leavers(rows: dict[Key, SentRow], merged: Merged) -> list[Leaver]:
    return [Leaver(key, merged.stored[key][0]) for key in merged.stored.keys() - rows.keys()]
