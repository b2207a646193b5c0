"""Chooses the cheapest supplier that has enough, and says what leaves that in doubt."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from ingestion_assets.offers.quotes.purchases import Purchase, Supply
from ingestion_assets.offers.quotes.status import NotQuotedError, Status
from ingestion_assets.runs.words import format_first_few


class Choice(NamedTuple):
    best: Purchase
    runner_up: Purchase | None
    """The next cheapest at another source, among those whose stock is as sure."""
    doubts: list[str]


def choose(purchases: Sequence[Purchase]) -> Choice:
    """Cheapest is by the line's total, so a low price with a large minimum order does not win."""
    supply = min(purchase.supply for purchase in purchases)
    if supply is Supply.SHORT:
        fullest = sorted(purchases, key=lambda purchase: -(purchase.stock or 0))
        raise NotQuotedError(
            Status.SHORT, f"It is short of stock: {format_first_few(list(map(_describe_shortage, fullest)))}."
        )
    pool = [purchase for purchase in purchases if purchase.supply is supply]
    if len({purchase.basis for purchase in pool}) > 1:
        exact = [purchase for purchase in pool if not purchase.price.caveat and not purchase.basis.only_at]
        if len({purchase.basis for purchase in exact}) != 1:
            prices = format_first_few([f"{purchase.price.source} asks {_format_price(purchase)}" for purchase in pool])
            raise NotQuotedError(Status.NOT_COMPARED, f"The prices cannot be compared: {prices}.")
        pool = exact
    best, *others = sorted(pool, key=lambda purchase: (purchase.total, purchase.unit_price))
    runner_up = next((other for other in others if other.price.source != best.price.source), None)
    return Choice(best, runner_up, list(dict.fromkeys(_list_doubts(best, runner_up, purchases))))


def format_number(number: Decimal) -> str:
    return format(number.normalize(), "f")


def _list_doubts(best: Purchase, runner_up: Purchase | None, purchases: Sequence[Purchase]) -> Iterator[str]:
    if best.supply is not Supply.ENOUGH:
        yield f"Ask about stock: {_describe_unsure_stock(best)}."
    if best.basis.only_at and best.basis.unit and best.price.base_units is None:
        yield f'The quantity was taken to be in "{best.basis.unit}", whose size is not known.'
    if runner_up and (best.basis.vat == "unknown" or best.basis.currency is None):
        yield f"The prices were compared as they stand, though {best.price.caveat}."
    for rival in purchases:
        if rival is best or rival.supply is Supply.SHORT:
            continue
        # VAT can only add to a price.
        is_alike = rival.basis._replace(vat=best.basis.vat) == best.basis
        if is_alike and rival.total >= best.total and best.basis.vat in ("included", rival.basis.vat):
            continue
        if rival.basis == best.basis:
            yield f"{rival.price.source} would cost {rival.total}, but {_describe_unsure_stock(rival)}."
        else:
            yield f"{rival.price.source} was not compared, and may be cheaper: it asks {_format_price(rival)}."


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
