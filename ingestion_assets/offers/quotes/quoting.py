"""Prices a buyer's list, line for line."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Context, Decimal, localcontext
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection, Engine

from ingestion_assets.offers.matching.spelling import Brands
from ingestion_assets.offers.quotes.choosing import Choice, choose, format_number
from ingestion_assets.offers.quotes.finding import LookupResult, ProductLookup
from ingestion_assets.offers.quotes.lines import BuyerLine, RequestedItem
from ingestion_assets.offers.quotes.purchases import OfferedPrice, Purchase, Unit, plan_purchase
from ingestion_assets.offers.quotes.status import NotQuotedError, Status
from ingestion_assets.runs.words import format_first_few
from resources.database.queries import query

_EXACT = Context(prec=99)


class QuotedLine(NamedTuple):
    number: int
    item: RequestedItem
    status: Status
    note: str
    name: str | None = None
    choice: Choice | None = None


def quote_lines(engine: Engine, lines: Sequence[BuyerLine], brands: Brands) -> list[QuotedLine]:
    """Every line sees the same moment, whatever sweeps commit meanwhile."""
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        finder = ProductLookup(connection, lines, brands)
        outcomes = [(line, _find(finder, line)) for line in lines]
        market = _Market(connection, [found for _, found in outcomes if isinstance(found, LookupResult)])
    with localcontext(_EXACT):
        return [market.quote(line, found) if isinstance(found, LookupResult) else found for line, found in outcomes]


def _find(finder: ProductLookup, line: BuyerLine) -> LookupResult | QuotedLine:
    try:
        return finder.find(line)
    except NotQuotedError as error:
        return QuotedLine(line.number, line.items[0], error.status, str(error))


class _Market:
    """The offers of the products that were found. Each line takes from the stock that earlier ones have left."""

    def __init__(self, connection: Connection, found: Sequence[LookupResult]) -> None:
        match_ids = list({each.product.match_id for each in found})
        self._prices: dict[int, list[OfferedPrice]] = defaultdict(list)
        for price in map(OfferedPrice._make, connection.execute(query("quotes/list_prices"), {"match_ids": match_ids})):
            self._prices[price.match_id].append(price)
        units = connection.execute(query("quotes/read_units"), {"spellings": list({each.item.unit for each in found})})
        self._units = {row.spelling: Unit(row.name, row.size) for row in units}
        # In base units where those are known. A supplier's accounts share its warehouses.
        self._taken: dict[tuple[str, str], Decimal] = defaultdict(Decimal)

    def quote(self, line: BuyerLine, found: LookupResult) -> QuotedLine:
        prices = self._prices[found.product.match_id]
        is_repeated = any(self._taken[price.source, price.sku] for price in prices)
        remarks = [line.remark, "Earlier lines take some of its stock." if is_repeated else ""]
        try:
            purchases, unfit = self._plan(prices, found.item)
            choice = choose(purchases)
        except NotQuotedError as error:
            note = _join(str(error), found.doubt, *remarks)
            return QuotedLine(line.number, found.item, error.status, note, found.product.name)
        best = choice.best
        self._taken[best.price.source, best.price.sku] += best.quantity * best.base_units
        doubts = _join(found.doubt, *choice.doubts, unfit)
        status = Status.CHECK if doubts or line.remark else Status.OK
        note = _join(doubts, _explain_excess(best), *remarks)
        return QuotedLine(line.number, found.item, status, note, best.price.name or found.product.name, choice)

    def _plan(self, prices: Sequence[OfferedPrice], item: RequestedItem) -> tuple[list[Purchase], str]:
        """What each offer would sell, and a note on those that do not sell in the line's unit."""
        if not prices:
            raise NotQuotedError(Status.NO_PRICE, "It is listed, but no supplier gives a price to buy it at.")
        purchases, unfit = [], []
        for _, group in groupby(prices, lambda price: price.product_id):
            first, *_ = own = list(group)
            taken = self._taken[first.source, first.sku]
            if purchase := plan_purchase(own, item.quantity or Decimal(1), self._units.get(item.unit), taken):
                purchases.append(purchase)
            else:
                unfit.append(f'{first.source} sells by "{first.unit}"' if first.unit else f"{first.source} has no unit")
        note = f'"{item.unit}" cannot be converted: {format_first_few(list(dict.fromkeys(unfit)))}.' if unfit else ""
        if not purchases:
            raise NotQuotedError(Status.NOT_COMPARED, note)
        return purchases, note


def _explain_excess(purchase: Purchase) -> str:
    if purchase.quantity == purchase.wanted:
        return ""
    return f"The smallest order that covers {format_number(purchase.wanted)} is {format_number(purchase.quantity)}."


def _join(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
