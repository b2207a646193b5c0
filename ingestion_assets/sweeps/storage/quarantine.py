"""Keeps the records that could not be stored, and what a replay must know so as to overwrite nothing newer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from ingestion_assets.sweeps.records import ParsedRecords
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, ENTITY_BY_ROW_TYPE, Entity
from resources.cursors.store import PartitionLock
from resources.database.arrays import to_array
from resources.database.queries import query
from resources.sources.rows import Row


def name_row(row: Row) -> str:
    entity = ENTITY_BY_ROW_TYPE[type(row)]
    return entity.name_row(*(getattr(row, key) for key in entity.keys))


class Quarantine:
    """What newer records have given is `outdated` in an older one: by `name_row`, or by entity for all a SKU's rows."""

    def __init__(self, lock: PartitionLock) -> None:
        self._lock = lock

    def add(
        self, reading: ParsedRecords, precedences: Sequence[int], whole: tuple[Entity, ...], sweep_id: int, listing: str
    ) -> None:
        """Of one sweep's records for a key, the one with the highest precedence counts."""
        given: dict[str | None, set[str]] = {record.sku: set() for record in reading.bad.values()}
        entries: dict[int, dict[str, Any]] = {}
        for place in sorted(range(len(precedences)), key=precedences.__getitem__, reverse=True):
            if record := reading.bad.get(place):
                entries.setdefault(
                    record.digest,
                    msgspec.structs.asdict(record)
                    | {"payload": msgspec.Raw(record.payload), "is_replayable": record.is_verbatim}
                    | {"precedence": precedences[place], "outdated": sorted(given[record.sku])},
                )
            elif reading.skus[place] in given and precedences[place] > 0:
                given[reading.skus[place]] |= _name_given(reading.rows[place], whole)
        records = msgspec.json.encode(list(entries.values())).decode()
        self._execute("stage/quarantine", sweep_id=sweep_id, listing=listing, records=records)

    def note_given(
        self, reading: ParsedRecords, whole: tuple[Entity, ...], places: Iterable[int] | None = None
    ) -> None:
        """Its good records, or those at these places, are newer than any that their SKUs have in quarantine."""
        quarantined = self._find_skus(reading.skus)
        outdated: dict[str | None, set[str]] = defaultdict(set)
        for place in (range(len(reading.skus)) if places is None else places) if quarantined else ():
            if reading.skus[place] in quarantined and place not in reading.bad:
                outdated[reading.skus[place]] |= _name_given(reading.rows[place], whole)
        self._outdate(outdated)

    def note_removed(self, skus: Iterable[str]) -> None:
        everything = {entity.name for entity in ENTITIES_BY_KIND[self._lock.partition.kind]}
        self._outdate(dict.fromkeys(self._find_skus(skus), everything))
        self._execute("stage/distrust_nameless")

    def list_in_sweep(self, sweep_id: int) -> Sequence[Any]:
        """Those that have a SKU."""
        return list(self._execute("stage/list_quarantined", sweep_id=sweep_id))

    def release(self, digests: Sequence[int]) -> None:
        self._execute("stage/release_quarantined", digests=list(digests))

    def _find_skus(self, skus: Iterable[str | None]) -> set[str | None]:
        return set(self._execute("stage/find_quarantined_skus", skus=to_array(list(skus))).scalars())

    def _outdate(self, names_by_sku: Mapping[str | None, set[str]]) -> None:
        if names_by_sku:
            skus = [{"sku": sku, "outdated": sorted(names)} for sku, names in names_by_sku.items()]
            self._execute("stage/outdate_quarantined", skus=msgspec.json.encode(skus).decode())

    def _execute(self, name: str, **values: Any) -> Any:
        values["partition_id"] = self._lock.partition_id
        return self._lock.connection.execute(query(name), values)


def _name_given(rows: list[Row], whole: tuple[Entity, ...]) -> set[str]:
    return {entity.name for entity in whole} | set(map(name_row, rows))
