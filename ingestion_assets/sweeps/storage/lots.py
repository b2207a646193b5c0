"""Adds up the lots of one product in one warehouse."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Context, Decimal
from functools import reduce

from resources.sources.rows import Row, Stock

_EXACT = Context(prec=99)


def add_up_within(rows: list[Row]) -> list[Row]:
    """For a record that holds all its SKU's lots."""
    lots_by_key: dict[tuple[str, str], list[Stock]] = defaultdict(list)
    for row in rows:
        if isinstance(row, Stock):
            lots_by_key[row.sku, row.warehouse].append(row)
    return [*(row for row in rows if not isinstance(row, Stock)), *map(add_up, lots_by_key.values())]


def add_up(lots: Sequence[Stock]) -> Stock:
    """The same whatever the lots' order. If they cannot be added, the quantity is unknown and the text lists them."""
    if len(lots) == 1:
        return lots[0]
    # An empty lot is nothing in any unit.
    counted = [lot for lot in lots if lot.quantity != 0] or lots
    units = {lot.unit for lot in counted}
    terms = sorted({_format_term(lot.quantity_text or "?", lot.unit, units) for lot in counted if lot.quantity is None})
    totals = {
        unit: reduce(_EXACT.add, quantities)
        for unit in units
        if (quantities := [lot.quantity for lot in counted if lot.unit == unit and lot.quantity is not None])
    }
    quantity: Decimal | None = None
    text = None
    if not terms and (len(totals) == 1 or not any(totals.values())):
        quantity = next(iter(totals.values()))
    elif totals or terms != ["?"]:
        numbers = sorted(_format_term(f"{total.normalize(_EXACT):f}", unit, units) for unit, total in totals.items())
        text = " + ".join([*numbers, *terms])
    return Stock(
        sku=lots[0].sku,
        warehouse=lots[0].warehouse,
        quantity=quantity,
        quantity_text=text,
        unit=next(iter(units)) if len(units) == 1 else None,
        warehouse_name=min((lot.warehouse_name for lot in lots if lot.warehouse_name), default=None),
    )


def _format_term(amount: str, unit: str | None, units: set[str | None]) -> str:
    return f"{amount} {unit}" if unit and len(units) > 1 else amount
