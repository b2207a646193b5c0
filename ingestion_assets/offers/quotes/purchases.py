"""What it would take to fill one line from one offer: how much must be ordered, and at what price."""

from collections.abc import Sequence
from datetime import datetime
from decimal import ROUND_CEILING, ROUND_HALF_UP, Decimal
from enum import IntEnum
from itertools import groupby
from typing import Literal, NamedTuple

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
    price_type: str
    is_preferred: bool
    min_quantity: Decimal | None
    order_multiple: Decimal | None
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
    confirmed_at: datetime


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
    def supply(self) -> Supply:
        if self.stock is not None and self.stock >= self.quantity:
            return Supply.ENOUGH
        if self.price.in_stock is False or (self.stock is not None and not self.price.may_have_more):
            return Supply.SHORT
        return Supply.SOME if self.price.in_stock else Supply.UNKNOWN


def plan_purchase(
    prices: Sequence[OfferedPrice], quantity: Decimal, unit: Unit | None, taken: Decimal
) -> Purchase | None:
    """`prices` are one product's, by type and then by break. None if it is not sold in the buyer's unit."""
    purchases = []
    for _, breaks in groupby(prices, lambda price: price.price_type):
        options = [option for price in breaks if (option := _buy(price, quantity, unit, taken))]
        # The highest break that the order reaches. Nothing is added to an order just to reach one.
        reached = [option for option in options if option.minimum <= options[0].quantity]
        purchases += reached[-1:]
    usual = next((purchase for purchase in purchases if purchase.price.is_preferred), None)
    if usual is None or usual.minimum <= usual.wanted:
        return usual
    # The usual price is for larger orders than this, so a dearer one may cost less.
    return min((other for other in purchases if other.basis == usual.basis), key=lambda other: other.total)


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
    ordered = max(wanted, (price.min_quantity or 0) * size)
    if step := (price.order_multiple or 0) * size or step:
        ordered = (ordered / step).to_integral_value(ROUND_CEILING) * step
    return Purchase(
        price, basis, wanted, ordered, unit_price, None if stock is None else max(stock - taken, Decimal(0))
    )
