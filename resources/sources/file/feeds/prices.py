"""What the formats have in common in their prices."""

from collections.abc import Iterable
from decimal import Decimal

from msgspec.structs import replace

from resources.errors import BadRecordError
from resources.sources.rows import Price
from resources.sources.values import parse_identifier

_SPELLINGS = {
    "RUB": ("RUR", "РУБ", "РУБЛЬ", "Р", "₽", "643", "810"),
    "UAH": ("ГРН", "₴", "980"),
    "KZT": ("ТГ", "ТЕНГЕ", "₸", "398"),
    "BYN": ("933",),
    "USD": ("840",),
    "EUR": ("ЕВРО", "€", "978"),
}
_CURRENCIES = {spelling: code for code, spellings in _SPELLINGS.items() for spelling in spellings}

Market = tuple[str | None, ...]
"""What tells apart prices of one type that are not tiers of each other: their currency, unit or territory."""


def parse_currency(text: str | None) -> str | None:
    spelling = (text or "").upper().rstrip(".")
    return _CURRENCIES.get(spelling, spelling) or None


def name_apart(prices: Iterable[tuple[Price, Market]]) -> list[Price]:
    """A type's first market keeps its name. Any other gains what sets it apart, as in `net_list/CHF`."""
    first_markets: dict[str, Market] = {}
    tiers: dict[tuple[str, Decimal], Price] = {}
    for price, market in prices:
        first = first_markets.setdefault(price.price_type, market)
        differences = [part or "-" for part, usual in zip(market, first, strict=True) if part != usual]
        name = parse_identifier("/".join([price.price_type, *differences]), "The price type")
        named = replace(price, price_type=name)
        if tiers.setdefault((name, price.min_quantity or Decimal(1)), named).amount != price.amount:
            raise BadRecordError(f"There are two {name} prices for the same quantity. Ask the supplier which holds.")
    return list(tiers.values())


def apply_least_order(prices: list[Price], least: Decimal | None) -> list[Price]:
    """Of each type's tiers that start at or below the least order, only the last can be bought, and only from there."""
    if least is None:
        return prices
    ascending = sorted(prices, key=lambda price: price.min_quantity or 0)
    lowest = {price.price_type: price for price in ascending if (price.min_quantity or 0) <= least}
    higher = [price for price in ascending if (price.min_quantity or 0) > least]
    return [*(replace(price, min_quantity=least) for price in lowest.values()), *higher]
