"""Keeps the records that could not be stored, and what a replay must know so as to overwrite nothing newer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from ingestion_assets.sweeps.records import GoodRecord
from ingestion_assets.sweeps.storage.batch import Quarantined, name_given
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, Entity
from ingestion_assets.sweeps.storage.tables import spell_json
from resources.cursors.store import PartitionLock
from resources.database.queries import query


class Quarantine:
    def __init__(self, lock: PartitionLock) -> None:
        self._lock = lock

    def add(self, entries: Sequence[Quarantined], sweep_id: int, listing: str) -> None:
        distinct = {entry.record.digest: entry for entry in sorted(entries, key=attrgetter("precedence"))}
        records = [
            {
                "digest": digest,
                "sku": entry.record.sku,
                "reason": entry.record.reason,
                "cause": entry.record.cause,
                "payload": msgspec.Raw(entry.record.payload),
                "is_replayable": entry.record.is_verbatim,
                "precedence": entry.precedence,
                "outdated": sorted(entry.outdated),
            }
            for digest, entry in distinct.items()
        ]
        self._execute("add", sweep_id=sweep_id, listing=listing, records=spell_json(records))

    def find_skus(self, skus: Iterable[str], since_sweep_id: int = 0) -> set[str]:
        """Those of the SKUs that have a record in quarantine."""
        return set(self._execute("find_skus", skus=spell_json(list(skus)), since_sweep_id=since_sweep_id).scalars())

    def note_given(self, records: Sequence[GoodRecord], replaced: tuple[Entity, ...]) -> None:
        """These records are newer than any that their SKUs have in quarantine."""
        quarantined = self.find_skus(record.sku for record in records)
        outdated: dict[str, set[str]] = defaultdict(set)
        for record in records:
            if record.sku in quarantined:
                outdated[record.sku] |= name_given(record, replaced)
        self._outdate(outdated)

    def note_removed(self, skus: Iterable[str]) -> None:
        everything = {entity.name for entity in ENTITIES_BY_KIND[self._lock.partition.kind]}
        self._outdate(dict.fromkeys(self.find_skus(skus), everything))
        self._execute("distrust_nameless")

    def release(self, digests: Sequence[int]) -> None:
        self._execute("release", digests=list(digests))

    def _outdate(self, names_by_sku: Mapping[str, set[str]]) -> None:
        if names_by_sku:
            skus = [{"sku": sku, "outdated": sorted(names)} for sku, names in names_by_sku.items()]
            self._execute("outdate", skus=spell_json(skus))

    def _execute(self, name: str, **values: Any) -> Any:
        values["partition_id"] = self._lock.partition_id
        return self._lock.connection.execute(query(f"quarantine/{name}"), values)
