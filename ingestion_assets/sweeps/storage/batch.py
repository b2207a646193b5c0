"""The records of one chunk that had to be read, gathered for one write. It does no I/O."""

from collections import defaultdict
from dataclasses import dataclass, field

from ingestion_assets.sweeps.records import BadRecord, GoodRecord
from ingestion_assets.sweeps.storage.entities import Entity, Key, SentRow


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
        self._latest_by_sku: dict[str, GoodRecord] = {}
        self._bad_by_sku: dict[str | None, list[Quarantined]] = defaultdict(list)
        self.good: list[GoodRecord] = []
        self.bad: list[Quarantined] = []
        self.rows: dict[Entity, dict[Key, SentRow]] = defaultdict(dict)
        self.places: dict[Entity, dict[Key, int]] = defaultdict(dict)
        """In the chunk, of the first record to have each of `rows`, and in the same order."""
        self.contested: list[int] = []
        """The places of records that had a key twice, or shared one."""
        self.lots: list[bytes] = []
        self.duplicates = 0
        self.losers: list[int] = []
        """The fingerprints of rows that gave way to a different one."""

    def add_good(self, record: GoodRecord, place: int) -> None:
        self.good.append(record)
        if self._replaced:
            self._drop_earlier_rows(record)
        if record.sku in self._bad_by_sku:
            for earlier in self._bad_by_sku[record.sku]:
                earlier.outdated |= name_given(record, self._replaced)
        for row in record.rows:
            if row.entity is self._set_aside:
                self.lots.append(row.encoded)
            elif self.rows[row.entity].setdefault(row.key, row) is row:
                self.places[row.entity][row.key] = place
            else:
                self._choose_between(self.rows[row.entity], row)
                self.contested += [self.places[row.entity][row.key], place]

    def add_bad(self, record: BadRecord, place_in_sweep: int) -> None:
        self.bad.append(Quarantined(record, place_in_sweep if self._last_wins else -place_in_sweep))
        self._bad_by_sku[record.sku].append(self.bad[-1])

    def _choose_between(self, rows: dict[Key, SentRow], later: SentRow) -> None:
        self.duplicates += 1
        earlier = rows[later.key]
        if later.encoded != earlier.encoded:
            rows[later.key], loser = (later, earlier) if self._last_wins else (earlier, later)
            self.losers.append(loser.fingerprint)

    def _drop_earlier_rows(self, record: GoodRecord) -> None:
        earlier = self._latest_by_sku.get(record.sku)
        self._latest_by_sku[record.sku] = record
        for row in earlier.rows if earlier else ():
            if row.entity in self._replaced and self.rows[row.entity].pop(row.key, None) is not None:
                del self.places[row.entity][row.key]
                self.duplicates += 1
                self.losers.append(row.fingerprint)


def name_given(record: GoodRecord, replaced: tuple[Entity, ...]) -> set[str]:
    """What the record gives anew, so that an older record of its SKU has no say in it."""
    return {entity.name for entity in replaced} | {row.entity.name_row(row.key) for row in record.rows}
