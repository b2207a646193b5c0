"""Counts what a proposed source would store, by reading its records as a sweep would."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from ingestion_assets.sweeps.records import map_records
from ingestion_assets.sweeps.storage.publisher import MAX_REPEATS_RATIO
from ingestion_assets.sweeps.storage.stage import BAD_RECORDS_ALWAYS_ALLOWED
from resources.redaction import printable
from resources.settings.common import SourceSettings
from resources.sources.file.connector import PAGE_RECORDS
from resources.sources.mapper import Mapper
from resources.sources.rows import Price, Product, Row, Stock
from resources.text import format_count, format_first_few

_ROWS_KEPT = 1000
_REPEAT = "The SKU {} has come before, with other values. If they differ by a column, add that to `sku`."
_USUAL_BAD_RATIO = SourceSettings.model_fields["max_bad_ratio"].default


@dataclass
class Tally:
    first_rows: dict[type[Row], list[Row]] = field(default_factory=lambda: defaultdict(list))
    skipped: Counter[str] = field(default_factory=Counter)
    """What the file has besides its records."""
    _record_count: int = 0
    _counts: Counter[type[Row]] = field(default_factory=Counter)
    _amounts: Counter[str] = field(default_factory=Counter)
    """The prices that have an amount, by their type."""
    _priced: set[str] = field(default_factory=set)
    _bad: dict[int, str] = field(default_factory=dict)
    """Why each record would be quarantined, by its place."""
    _unreadable: set[int] = field(default_factory=set)
    """Those of them that are not just repeats."""

    def add(self, mapper: Mapper, records: Iterable[Any]) -> None:
        remaining, start = iter(records), 0
        seen: dict[tuple[Any, ...], int] = {}
        while page := list(islice(remaining, PAGE_RECORDS)):
            _, batch = map_records(mapper, page)
            for place, error in batch.errors.items():
                self._bad.setdefault(start + place, str(error))
                self._unreadable.add(start + place)
            for place, row in chain.from_iterable(((p, r) for r in rows) for p, rows in enumerate(batch.rows)):
                key, content = _identify(row), hash(repr(row))
                if key not in seen:
                    seen[key] = content
                    self._count(row)
                elif seen[key] != content and not mapper.rules.adds_up_stock:
                    self._bad.setdefault(start + place, _REPEAT.format(row.sku))
            start += len(page)
        self._record_count = max(self._record_count, start)

    def _count(self, row: Row) -> None:
        self._counts[type(row)] += 1
        if isinstance(row, Price) and row.amount is not None:
            self._amounts[row.price_type] += 1
        if isinstance(row, Price) and (row.amount is not None or row.on_request):
            self._priced.add(row.sku)
        if len(self.first_rows[type(row)]) < _ROWS_KEPT:
            self.first_rows[type(row)].append(row)

    @property
    def is_sound(self) -> bool:
        """Whether most records would be stored, and a sweep would not give up over the rest."""
        allowed = max(_USUAL_BAD_RATIO * self._record_count, BAD_RECORDS_ALWAYS_ALLOWED)
        repeats = len(self._bad) - len(self._unreadable)
        is_refused = len(self._unreadable) > allowed or repeats > max(allowed, MAX_REPEATS_RATIO * self._record_count)
        return self._record_count > 2 * len(self._bad) and not is_refused

    @property
    def has_distinct_keys(self) -> bool:
        return self._counts[Product] > 0.75 * self._record_count

    def describe(self) -> str:
        priced = self._amounts.total()
        details = [f"{name}: {count:,}" for name, count in self._amounts.items() if list(self._amounts) != ["base"]]
        details = [format_first_few(details, ", ", 10)] * bool(details)
        details += [f"{lacking:,} more with no amount"] if (lacking := self._counts[Price] - priced) else []
        prices = format_count(priced, "price") + (f" ({'; '.join(details)})" if details else "")
        products, stock = format_count(self._counts[Product], "product"), format_count(self._counts[Stock], "stock row")
        return printable(f"{products}, {prices} and {stock}")

    def list_losses(self, unread_rows: int) -> list[str]:
        """What would not be stored, with the share of the whole list last."""
        lines, lost, total = [], len(self._bad) + unread_rows, self._record_count + unread_rows
        if (unpriced := self._counts[Product] - len(self._priced) - len(self._unreadable)) > 0 and self._priced:
            lines.append(
                f"No price is found for {format_count(unpriced, 'product')}. Check `price`, or if they are headings."
            )
        if self._bad:
            lines.append(f"{len(self._bad):,} would be quarantined. The first: {printable(self._bad[min(self._bad)])}")
        if lost:
            share = f"{lost / total:.0%}" if lost > total / 100 else "under 1%"
            lines.append(f"The list would not be whole: {lost:,} of its {total:,} rows ({share}) would not be stored.")
        return lines


def _identify(row: Row) -> tuple[Any, ...]:
    if isinstance(row, Price):
        return row.sku, row.price_type, row.min_quantity
    return (row.sku, row.warehouse) if isinstance(row, Stock) else (row.sku,)
