"""A page's records, gathered until there are enough to be worth a write. It does no I/O."""

from collections import defaultdict
from dataclasses import dataclass, field

from ingestion_assets.sweeps.records import BadRecord, GoodRecord
from ingestion_assets.sweeps.storage.entities import ENTITY_BY_ROW_TYPE, Entity, Key

_MAX_RECORDS = 1000
_MAX_BYTES = 4 * 1024 * 1024


@dataclass
class Quarantined:
    record: BadRecord
    precedence: int
    """Of one sweep's records for a key, the one with the highest counts."""
    outdated: set[str] = field(default_factory=set)
    """What later records have given anew, as named by `Entity.name_row`, or by `Entity.name` for all of a SKU's."""


class Batch:
    def __init__(self, *, last_wins: bool, replaced: tuple[Entity, ...], set_aside: Entity | None) -> None:
        """A record replaces its SKU's rows of the `replaced` entities. Rows of `set_aside` are gathered as lots."""
        self._last_wins = last_wins
        self._replaced = replaced
        self._set_aside = set_aside
        self._size = 0
        self._count = 0
        self._latest_by_sku: dict[str, GoodRecord] = {}
        self._bad_by_sku: dict[str | None, list[Quarantined]] = defaultdict(list)
        self.good: list[GoodRecord] = []
        self.bad: list[Quarantined] = []
        self.rows: dict[Entity, dict[Key, bytes]] = defaultdict(dict)
        self.lots: list[bytes] = []
        self.duplicates = 0
        self.losers: list[bytes] = []
        """Rows that gave way to a different one."""

    @property
    def is_full(self) -> bool:
        return self._count >= _MAX_RECORDS or self._size > _MAX_BYTES

    def add_good(self, record: GoodRecord) -> None:
        self._count += 1
        self.good.append(record)
        if self._replaced:
            self._drop_earlier_rows(record)
        if record.sku in self._bad_by_sku:
            for earlier in self._bad_by_sku[record.sku]:
                earlier.outdated |= name_given(record, self._replaced)
        for row, encoded in record.rows:
            self._size += len(encoded)
            entity = ENTITY_BY_ROW_TYPE[type(row)]
            if entity is self._set_aside:
                self.lots.append(encoded)
                continue
            key, rows = entity.get_key(row), self.rows[entity]
            if key in rows:
                self._choose_between(rows, key, encoded)
            else:
                rows[key] = encoded

    def add_bad(self, record: BadRecord, place_in_sweep: int) -> None:
        self._count += 1
        self._size += len(record.payload)
        self.bad.append(Quarantined(record, place_in_sweep if self._last_wins else -place_in_sweep))
        self._bad_by_sku[record.sku].append(self.bad[-1])

    def _choose_between(self, rows: dict[Key, bytes], key: Key, later: bytes) -> None:
        self.duplicates += 1
        earlier = rows[key]
        if later != earlier:
            rows[key], loser = (later, earlier) if self._last_wins else (earlier, later)
            self.losers.append(loser)

    def _drop_earlier_rows(self, record: GoodRecord) -> None:
        earlier = self._latest_by_sku.get(record.sku)
        self._latest_by_sku[record.sku] = record
        for row, encoded in earlier.rows if earlier else ():
            entity = ENTITY_BY_ROW_TYPE[type(row)]
            if entity in self._replaced and self.rows[entity].pop(entity.get_key(row), None) is not None:
                self.duplicates += 1
                self.losers.append(encoded)


def name_given(record: GoodRecord, replaced: tuple[Entity, ...]) -> set[str]:
    """What the record gives anew, so that an older record of its SKU has no say in it."""
    names = {entity.name for entity in replaced}
    for row, _ in record.rows:
        entity = ENTITY_BY_ROW_TYPE[type(row)]
        names.add(entity.name_row(entity.get_key(row)))
    return names
