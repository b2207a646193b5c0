"""Prices a buyer's list: what each offer would cost, which supplier wins each line, and what leaves that in doubt."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import ROUND_CEILING, ROUND_HALF_UP, Decimal
from enum import IntEnum
from itertools import groupby
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from ingestion_assets.offers.quotes.buyer_list import BuyerLine, RequestedItem
from ingestion_assets.offers.quotes.lookup import LookupResult
from ingestion_assets.offers.quotes.status import NotQuotedError, Status
from ingestion_assets.offers.quotes.suggestions import Suggestion
from ingestion_assets.offers.search import Product
from resources.database.queries import query
from resources.text import format_first_few

_COUNTED_UNITS = ("piece", "pair", "set")
_CENT = Decimal("0.01")

Vat = Literal["included", "excluded", "unknown"]
_VAT: dict[bool | None, Vat] = {True: "included", False: "excluded", None: "unknown"}


class OfferedPrice(NamedTuple):
    """A row of the query `quotes/list_prices`."""

    match_id: int
    product_id: int
    source: str
    credential: str
    sku: str
    name: str | None
    brand: str | None
    price_type: str
    is_preferred: bool
    min_quantity: Decimal | None
    order_multiple: Decimal | None
    steps_from: Decimal | None
    amount: Decimal
    currency: str | None
    vat_included: bool | None
    unit: str | None
    unit_name: str | None
    is_divisible: bool
    base_unit: str | None
    base_units: Decimal | None
    least_unit_price: Decimal | None
    least_currency: str | None
    is_vat_counted: bool
    caveat: str | None
    in_stock: bool | None
    base_quantity_min: Decimal | None
    quantity_min: Decimal | None
    may_have_more: bool
    publishes_stock: bool
    confirmed_at: datetime
    as_of: datetime
    standing: Literal["sound", "in doubt", "void"]
    doubt: str | None
    list_amount: Decimal
    discount_percent: Decimal | None


class Unit(NamedTuple):
    name: str
    size: Decimal | None
    """How many of the base unit `name` it holds. None for one such as a pack."""


class Basis(NamedTuple):
    """Totals can be compared only if this is equal."""

    currency: str | None
    vat: Vat
    unit: str | None
    only_at: str | None = None
    """A unit of unknown size is one product's own."""


class Supply(IntEnum):
    """From the best to the worst."""

    ENOUGH = 0
    """Or to order, from a supplier that never publishes its stock."""
    SOME = 1
    UNKNOWN = 2
    SHORT = 3


class Purchase(NamedTuple):
    price: OfferedPrice
    basis: Basis
    wanted: Decimal
    """This and the other amounts are in the unit of `basis`."""
    quantity: Decimal
    unit_price: Decimal
    stock: Decimal | None
    """What earlier lines have left, at least."""

    @property
    def base_units(self) -> Decimal:
        """How many one unit of `basis` holds, or 1 if that is not known."""
        return (self.basis.only_at and self.price.base_units) or Decimal(1)

    @property
    def minimum(self) -> Decimal:
        """The smallest order to which the price applies."""
        return (self.price.min_quantity or Decimal(0)) * (self.price.base_units or 1) / self.base_units

    @property
    def total(self) -> Decimal:
        # A pack's price was divided by its size, so it is first rid of that rounding.
        return round(self.quantity * self.unit_price, 6).quantize(_CENT, ROUND_HALF_UP)

    @property
    def list_price(self) -> Decimal:
        """`unit_price` before the discount."""
        return round(self.unit_price * self.price.list_amount / self.price.amount, 6)

    @property
    def supply(self) -> Supply:
        if not self.price.publishes_stock or (self.stock is not None and self.stock >= self.quantity):
            return Supply.ENOUGH
        if self.price.in_stock is False or (self.stock is not None and not self.price.may_have_more):
            return Supply.SHORT
        return Supply.SOME if self.price.in_stock else Supply.UNKNOWN


def _plan_purchase(
    prices: Sequence[OfferedPrice], quantity: Decimal, unit: Unit | None, taken: Decimal
) -> Purchase | None:
    """`prices` are one product's, by type and then by break. None if it is not sold in the buyer's unit."""
    purchases, bulk_types = [], set()
    for price_type, breaks in groupby(prices, lambda price: price.price_type):
        options = [option for price in breaks if (option := _buy(price, quantity, unit, taken))]
        # The highest break that the order reaches. Nothing is added to an order just to reach one.
        reached = [option for option in options if option.minimum <= options[0].quantity]
        purchases += reached[-1:]
        if options and (options[0].price.min_quantity or 0) > 1:
            bulk_types.add(price_type)
    usual = next((purchase for purchase in purchases if purchase.price.is_preferred), None)
    if usual is None:
        return None
    # A lower price counts only if its condition is known: a smallest order. A higher one may have none, and cost less.
    others = [
        other
        for other in purchases
        if other.basis == usual.basis
        and (
            other.price.price_type in bulk_types
            if other.unit_price < usual.unit_price
            else usual.minimum > usual.wanted
        )
    ]
    return min([usual, *others], key=lambda other: (bool(other.price.doubt), other.total))


def _buy(price: OfferedPrice, quantity: Decimal, unit: Unit | None, taken: Decimal) -> Purchase | None:
    if price.base_units and price.least_unit_price is not None and (unit is None or unit.size):
        if unit and unit.name != price.base_unit:
            return None
        basis = Basis(price.least_currency, _VAT[price.is_vat_counted or price.vat_included], price.base_unit)
        wanted = quantity * (unit.size if unit and unit.size else 1)
        size, unit_price, stock = price.base_units, price.least_unit_price, price.base_quantity_min
        step = Decimal(price.base_unit in _COUNTED_UNITS) if price.is_divisible else size
    else:  # In the supplier's own unit, whatever that holds.
        if unit and (unit.name != price.unit_name if price.unit else unit.size != 1):
            return None
        basis = Basis(price.currency, _VAT[price.vat_included], price.unit, f"{price.source}/{price.sku}")
        wanted, size, unit_price, stock = quantity, Decimal(1), price.amount, price.quantity_min
        step, taken = Decimal(price.unit is not None), taken / (price.base_units or 1)
    start = (price.steps_from or 0) * size
    ordered = max(wanted, (price.min_quantity or 0) * size, start)
    if step := (price.order_multiple or 0) * size or step:
        ordered = start + ((ordered - start) / step).to_integral_value(ROUND_CEILING) * step
    return Purchase(
        price, basis, wanted, ordered, unit_price, None if stock is None else max(stock - taken, Decimal(0))
    )


class Choice(NamedTuple):
    best: Purchase
    runner_up: Purchase | None
    """The next cheapest at another source, among those whose stock is as sure."""
    doubts: list[str]
    remarks: list[str]
    """What the buyer may like to know, and which casts no doubt on the choice."""


def choose(purchases: Sequence[Purchase]) -> Choice:
    """Cheapest is by the line's total, so a low price with a large minimum order does not win."""
    if not (able := [purchase for purchase in purchases if purchase.supply is not Supply.SHORT]):
        fullest = sorted(purchases, key=lambda purchase: -(purchase.stock or 0))
        raise NotQuotedError(
            Status.SHORT, f"It is short of stock: {format_first_few(list(map(_describe_shortage, fullest)))}."
        )
    rivals = [purchase for purchase in able if not purchase.price.doubt] or able
    supply = min(purchase.supply for purchase in rivals)
    pool = [purchase for purchase in rivals if purchase.supply is supply]
    if len({purchase.basis for purchase in pool}) > 1:
        exact = [purchase for purchase in pool if not purchase.price.caveat and not purchase.basis.only_at]
        if len({purchase.basis for purchase in exact}) != 1:
            prices = format_first_few([f"{purchase.price.source} asks {_format_price(purchase)}" for purchase in pool])
            raise NotQuotedError(Status.NOT_COMPARED, f"The prices cannot be compared: {prices}.")
        pool = exact
    best, *others = sorted(pool, key=lambda each: (each.total, not each.price.publishes_stock, each.unit_price))
    runner_up = next((other for other in others if other.price.source != best.price.source), None)
    remarks = [
        f"{other.price.source} {_describe_cost(other, best)}, but is in doubt: {other.price.doubt}."
        for other in able
        if other.price.doubt and not best.price.doubt and _may_undercut(other, best)
    ]
    stocked = next((other for other in others if other.price.publishes_stock), None)
    if stocked and not best.price.publishes_stock:
        remarks.append(f"{stocked.price.source} has it in stock, for {stocked.total}.")
    doubts = _list_doubts(best, runner_up, rivals)
    return Choice(best, runner_up, list(dict.fromkeys(doubts)), list(dict.fromkeys(remarks)))


def format_number(number: Decimal) -> str:
    return format(number.normalize(), "f")


def _list_doubts(best: Purchase, runner_up: Purchase | None, rivals: Sequence[Purchase]) -> Iterator[str]:
    if best.price.doubt:
        yield f"The offer is in doubt: {best.price.doubt}."
    if best.supply is not Supply.ENOUGH:
        yield f"Ask about stock: {_describe_unsure_stock(best)}."
    if best.basis.only_at and best.basis.unit and best.price.base_units is None:
        yield f'The quantity was taken to be in "{best.basis.unit}", whose size is not known.'
    if runner_up and (best.basis.vat == "unknown" or best.basis.currency is None):
        yield f"The prices were compared as they stand, though {best.price.caveat}."
    for rival in rivals:
        if rival is best or not _may_undercut(rival, best):
            continue
        if rival.basis == best.basis:
            yield f"{rival.price.source} would cost {rival.total}, but {_describe_unsure_stock(rival)}."
        else:
            yield f"{rival.price.source} was not compared, and may be cheaper: it asks {_format_price(rival)}."


def _may_undercut(rival: Purchase, best: Purchase) -> bool:
    """VAT can only add to a price."""
    is_alike = rival.basis._replace(vat=best.basis.vat) == best.basis
    return not (is_alike and rival.total >= best.total and best.basis.vat in ("included", rival.basis.vat))


def _describe_cost(rival: Purchase, best: Purchase) -> str:
    return f"would cost {rival.total}" if rival.basis == best.basis else f"asks {_format_price(rival)}"


def _describe_unsure_stock(purchase: Purchase) -> str:
    if purchase.stock:
        return f"it promises only {format_number(purchase.stock)}, and may have more"
    return "it does not say how much it has" if purchase.supply is Supply.SOME else "its stock is not known"


def _describe_shortage(purchase: Purchase) -> str:
    if not purchase.stock:
        return f"{purchase.price.source} has none"
    stock, needed = format_number(purchase.stock), format_number(purchase.quantity)
    return f"{purchase.price.source} has {stock} of {needed}, at {format_number(round(purchase.unit_price, 6))}"


def _format_price(purchase: Purchase) -> str:
    basis = purchase.basis
    words = [format_number(round(purchase.unit_price, 6)), basis.currency, basis.unit and f"per {basis.unit}"]
    return " ".join(filter(None, [*words, purchase.price.caveat and f"({purchase.price.caveat})"]))


class QuotedLine(NamedTuple):
    number: int
    item: RequestedItem
    status: Status
    note: str
    product: Product | None = None
    choice: Choice | None = None
    suggestions: Sequence[Suggestion] = ()


class Market:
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
        is_repeated = any(self._taken[price.source, price.sku] for price in prices if price.publishes_stock)
        remarks = [line.remark, "Earlier lines take some of its stock." if is_repeated else ""]
        try:
            purchases, unfit = self._plan(prices, found.item)
            choice = choose(purchases)
        except NotQuotedError as error:
            note = _join(str(error), found.doubt, *remarks)
            return QuotedLine(line.number, found.item, error.status, note, found.product)
        best = choice.best
        self._taken[best.price.source, best.price.sku] += best.quantity * best.base_units
        asked = found.product
        is_mismatched = asked.doubt and asked.doubt != best.price.doubt
        mismatch = f"{asked.source}/{asked.sku} may be another product: {asked.doubt}." if is_mismatched else ""
        doubts = _join(found.doubt, mismatch, *choice.doubts, unfit)
        status = Status.CHECK if doubts or line.remark else Status.OK if best.price.publishes_stock else Status.TO_ORDER
        note = _join(doubts, *choice.remarks, _explain_excess(best), *remarks)
        return QuotedLine(line.number, found.item, status, note, found.product, choice)

    def _plan(self, listed: Sequence[OfferedPrice], item: RequestedItem) -> tuple[list[Purchase], str]:
        """What each offer would sell, and a note on those that do not sell in the line's unit."""
        offered = {price.product_id for price in listed if price.is_preferred and price.standing != "void"}
        if not (prices := [price for price in listed if price.product_id in offered and price.standing != "void"]):
            void = list(dict.fromkeys(f"{price.source}: {price.doubt}" for price in listed if price.standing == "void"))
            note = "It is listed, but no supplier gives a price to buy it at"
            raise NotQuotedError(Status.NO_PRICE, f"{note} ({format_first_few(void)})." if void else f"{note}.")
        purchases, unfit = [], []
        for _, group in groupby(prices, lambda price: price.product_id):
            first, *_ = own = list(group)
            taken = self._taken[first.source, first.sku]
            if purchase := _plan_purchase(own, item.quantity or Decimal(1), self._units.get(item.unit), taken):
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
