"""The rows that we store, and the batch in which a supplier's records become rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import chain, repeat
from typing import Any, Self

import msgspec

from resources.errors import BadRecordError
from resources.sources.values import ParsedNumber


class Product(msgspec.Struct, frozen=True, kw_only=True):
    sku: str
    name: str | None = None
    brand: str | None = None
    article: str | None = None
    barcode: str | None = None
    unit: str | None = None
    attributes: dict[str, Any] = {}
    pack_size: Decimal | str | None = None
    """How many base units one unit holds. As text, this and `order_multiple` must be plain numbers."""
    order_multiple: Decimal | str | None = None


class Terms(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What decides whether a price can be relied on. They are no part of history or of the feed."""

    starts_at: datetime | None = None
    ends_at: datetime | None = None
    """The first moment at which the price no longer holds. Both times have a zone."""
    is_on_sale: bool = True
    doubt: str | None = None
    """For a buyer to read, such as "its row is hidden"."""
    steps_from: Decimal | None = None
    """The least order, if `order_multiple` counts from there: with 5 and 2, one can buy 5, 7 or 9."""


class Price(msgspec.Struct, frozen=True, kw_only=True):
    """One tier of one type of price. Most prices have a single tier, with no `min_quantity`."""

    sku: str
    price_type: str = "base"
    amount: Decimal | None = None
    amount_text: str | None = None
    currency: str | None = None
    on_request: bool = False
    vat_included: bool | None = None
    unit: str | None = None
    min_quantity: Decimal | None = None
    vat_rate: Decimal | None = None
    """A percentage."""
    pack_size: Decimal | None = None
    """How many base units the priced unit holds."""
    order_multiple: Decimal | None = None
    terms: Terms | None = None

    @classmethod
    def read(cls, sku: str, price_type: str, reading: ParsedNumber, currency: str | None, **details: Any) -> "Price":
        """For suppliers that write 0 for a price that they do not have."""
        amounts: dict[str, Any] = {
            "amount": reading.number or None,
            "amount_text": reading.words,
            "on_request": reading.is_on_request,
        }
        return cls(sku=sku, price_type=price_type, currency=currency, **amounts | details)


class Stock(msgspec.Struct, frozen=True, kw_only=True):
    sku: str
    warehouse: str = ""
    quantity: Decimal | None = None
    quantity_text: str | None = None
    unit: str | None = None
    warehouse_name: str | None = None


Row = Product | Price | Stock
Record = dict[str, Any]
"""One product as the supplier sent it: a JSON object, an XML element or a row of a table."""


class RowRules(msgspec.Struct, frozen=True, kw_only=True):
    """How the rows of one listing's records relate to each other, and to the stored ones."""

    adds_up_stock: bool = False
    """Stock rows with one key are lots of one product, so their quantities are added."""
    has_all_lots: bool = False
    """With `adds_up_stock`: a record holds all the lots of its rows, so no sum waits for the sweep's end."""
    whole: tuple[type[Row], ...] = ()
    """A record holds all its SKU's rows of these kinds, so a stored one that it lacks is withdrawn."""
    only: tuple[type[Row], ...] | None = None
    """The kinds of row that the listing gives, where other listings give the rest."""
    is_a_share: bool = False
    """Other listings may repeat its rows. The first listing then wins, even in a sweep of changes."""


@dataclass(frozen=True)
class RecordBatch:
    """Records that are mapped together, a field at a time, as Python runs short loops much faster than a long one.

    It has a line for each record or, once `spread`, for each entry of a list in the record, such as its warehouses.
    A bad value makes its own record bad, and no other.
    """

    skus: Sequence[str]
    records: Sequence[Record]
    entries: Sequence[Any]
    """The records themselves, until they are `spread`."""
    places: Sequence[int]
    """For each line, its record's index in `rows` and `errors`."""
    rows: list[list[Row]]
    """By record. They are incomplete if it has an error."""
    errors: dict[int, BadRecordError]
    """Each bad record's first error."""

    @classmethod
    def of(cls, records: Sequence[Record]) -> Self:
        """Before their SKUs are read."""
        return cls([""] * len(records), records, records, range(len(records)), [[] for _ in records], {})

    def __len__(self) -> int:
        return len(self.places)

    def apply(self, read: Callable[..., Any], values: Iterable[Any], *options: Any, failed: Any = None) -> list[Any]:
        """`read(value, *options)` for each line's value. Where it raises `BadRecordError`, the result is `failed`."""
        results: list[Any] = []
        remaining = map(read, values, *map(repeat, options))
        while True:
            try:
                results.extend(remaining)  # It keeps what came before an error, and `map` goes on after one.
                return results
            except BadRecordError as error:
                self.errors.setdefault(self.places[len(results)], error.with_traceback(None))
                results.append(failed)

    def spread(self, list_entries: Callable[[Record], list[Any]]) -> "RecordBatch":
        """A line for each entry of each record. Its rows and errors are that record's."""
        lists = self.apply(list_entries, self.records, failed=[])
        owners = [line for line, entries in enumerate(lists) for _ in entries]
        return RecordBatch(
            skus=[self.skus[line] for line in owners],
            records=[self.records[line] for line in owners],
            entries=list(chain.from_iterable(lists)),
            places=[self.places[line] for line in owners],
            rows=self.rows,
            errors=self.errors,
        )

    def add(self, rows: Iterable[Row]) -> None:
        """One for each line."""
        for place, row in zip(self.places, rows, strict=True):
            self.rows[place].append(row)
