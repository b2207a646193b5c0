"""One product beside its rivals, in words: each offer, how its unit price was worked out, and its past.

The product's page and `ingest show` both show this. Every figure and verdict is that of the views.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Engine, Row

from resources.database.queries import query
from resources.text import format_decimal

MOST_OFFERS = 30
MOST_STATES = 1000
"""Of one product's price, and of its stock."""
USUAL_DAYS = 90

Steps = list[tuple[datetime, Decimal | None]]
"""Each value holds until the next. None is a gap, and the last step only ends the one before it."""

_VAT = {True: "with VAT", False: "without VAT", None: "VAT not stated"}
_STANDINGS = ("sound", "in doubt", "void")


@dataclass(frozen=True)
class Offer:
    label: str
    """Its source, with whatever else tells it from the others."""
    product: Row[Any]
    row: Row[Any] | None
    """Of `offers`. None if the product has retired."""
    prices: Sequence[Row[Any]]
    """Of `unit_prices`."""
    price_states: Sequence[Row[Any]]
    stock_states: Sequence[Row[Any]]

    @property
    def price(self) -> Row[Any] | None:
        """The one that `row` shows."""
        return next((p for p in self.prices if self.row and p.price_type == self.row.price_type), None)

    @property
    def standing(self) -> str:
        return "retired" if not self.row else "our own" if self.row.is_own else str(self.row.standing)

    @property
    def is_cheapest(self) -> bool:
        return bool(self.row and self.row.is_cheapest)

    @property
    def remark(self) -> str | None:
        """Why it is not sound, or else why it was not compared."""
        if not self.row:
            return f"The supplier has not listed it since {self.product.changed_at.astimezone(UTC):%Y-%m-%d}."
        return f"{self.row.doubt[0].upper()}{self.row.doubt[1:]}." if self.row.doubt else self.row.not_compared

    def describe_unit_price(self) -> tuple[str, str]:
        """The figure, and what it is for."""
        if not (price := self.price) or not price.amount:
            return "On request" if price and price.on_request else "No price", ""
        if price.unit_price is None:
            return _format_money(price.amount, price.currency), _describe_basis(price.unit, price.vat_included)
        return _format_money(price.unit_price, price.unit_currency), _describe_basis(price.base_unit, True)

    def list_working(self) -> Iterator[tuple[str, str]]:
        """From the supplier's figure to the unit price."""
        if not (price := self.price) or not price.amount:
            return
        listed = f"Listed as {_name_price(price)}, {_describe_basis(price.unit, price.vat_included)}"
        yield listed, _format_money(price.list_amount, price.currency)
        if price.discount_percent:
            yield "Our discount", f"{format_decimal(-price.discount_percent)}%"
        if price.vat_rate:
            yield "VAT", f"+{format_decimal(price.vat_rate)}%"
        if price.exchange_rate:
            yield f"{price.currency} rate of {price.rate_date}", f"× {format_decimal(price.exchange_rate)}"
        if price.base_units not in (None, 1):
            yield f"Units ({price.base_unit}) in that price", f"÷ {format_decimal(price.base_units)}"
        if price.caveat:
            yield "Note", price.caveat

    def list_other_prices(self) -> Iterator[tuple[str, str]]:
        for price in self.prices:
            if price is not self.price:
                amount = "on request" if price.on_request else _format_money(price.list_amount, price.currency)
                doubt = f" ({price.doubt})" if price.doubt and self.row and price.doubt != self.row.doubt else ""
                yield f"{_name_price(price)}, {_describe_basis(price.unit, price.vat_included)}{doubt}", amount

    def describe_stock(self) -> str:
        if not (row := self.row):
            return "none"
        if row.quantity_min is not None:
            is_exact = row.quantity == row.quantity_min
            return f"{'at least ' * (not is_exact)}{format_decimal(row.quantity_min)} {row.stock_unit or ''}".strip()
        if row.in_stock is not None:
            return "in stock" if row.in_stock else "none"
        return "not known" if row.publishes_stock else "not published"

    def list_warehouses(self) -> list[tuple[str, str]]:
        now = [state for state in self.stock_states if state.part and not state.valid_to]
        return [(s.part, s.quantity_text or "—" if s.value is None else format_decimal(s.value)) for s in now]


@dataclass(frozen=True)
class Comparison:
    product: Row[Any]
    """The one that was asked for."""
    offers: list[Offer]
    """The cheapest first."""
    has_more: bool
    near_misses: Sequence[Row[Any]]
    since: datetime
    """Where its history begins: later than was asked, if there is too much."""
    is_cut: bool

    def describe_match(self) -> str:
        rows = [offer.row for offer in self.offers if offer.row]
        if reasons := list(dict.fromkeys(row.match_reason for row in rows if row.match_reason)):
            return f"They are one product by: {'; '.join(reasons)}."
        if any(row.match_id is None for row in rows):
            return "It is new or has changed, and is matched when its sweep ends."
        return "No other supplier's product matches it." if rows else "A retired product is matched with no other."

    def trace_prices(self) -> dict[str, dict[str, Steps]]:
        """As listed. Prices share a title only if they are in the same money, for the same unit."""
        return self._trace(
            lambda offer: offer.price_states,
            _entitle_price,
            lambda offer, state: offer.label if offer.price else f"{offer.label}, {state.part}",
        )

    def trace_stock(self) -> dict[str, dict[str, Steps]]:
        """The sum of the warehouses that give a number."""
        return self._trace(
            lambda offer: offer.stock_states,
            lambda state: f"Stock, {state.unit}" if state.unit else "Stock",
            lambda offer, state: offer.label,
        )

    def _trace(
        self,
        list_states: Callable[[Offer], Sequence[Row[Any]]],
        entitle: Callable[[Row[Any]], str],
        name: Callable[[Offer, Row[Any]], str],
    ) -> dict[str, dict[str, Steps]]:
        grouped: dict[str, dict[str, list[Row[Any]]]] = defaultdict(lambda: defaultdict(list))
        for offer in self.offers:
            for state in list_states(offer):
                if state.value is not None and not (state.valid_to and state.valid_to <= self.since):
                    grouped[entitle(state)][name(offer, state)].append(state)
        now = datetime.now(UTC)
        return {
            title: {label: _add_up(states, self.since, now) for label, states in series.items()}
            for title, series in grouped.items()
        }


def read_comparison(engine: Engine, source: str, sku: str, days: int = USUAL_DAYS) -> Comparison | None:
    """None if the source has never listed the SKU."""
    since = datetime.now(UTC) - timedelta(days=days)
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        key = {"source": source, "sku": sku, "limit": MOST_OFFERS + 1}
        if not (members := connection.execute(query("comparison/list_members"), key).all()):
            return None
        offers = sorted(_read_offers(connection, members[:MOST_OFFERS], since), key=_rank)
        match = {"match_id": members[0].match_id, "limit": MOST_OFFERS}
        near_misses = connection.execute(query("comparison/list_near_misses"), match).all()
    histories = [states for offer in offers for states in (offer.price_states, offer.stock_states)]
    cuts = [states[-1].valid_to or datetime.now(UTC) for states in histories if len(states) == MOST_STATES]
    return Comparison(members[0], offers, len(members) > MOST_OFFERS, near_misses, max([since, *cuts]), bool(cuts))


def _read_offers(connection: Connection, members: Sequence[Row[Any]], since: datetime) -> Iterator[Offer]:
    ids = {"ids": [member.id for member in members]}
    rows = {row.product_id: row for row in connection.execute(query("comparison/list_offers"), ids)}
    prices = connection.execute(query("comparison/list_prices"), ids).all()
    for member in members:
        row, siblings = rows.get(member.id), [other for other in members if other.source == member.source]
        values = member._asdict() | {"price_type": row and row.price_type, "since": since, "limit": MOST_STATES}
        sku = f"/{member.sku}" * any(other.sku != member.sku for other in siblings)
        credential = f" ({member.credential})" * any(other.credential != member.credential for other in siblings)
        yield Offer(
            f"{member.source}{sku}{credential}",
            member,
            row,
            [price for price in prices if price.product_id == member.id],
            connection.execute(query("comparison/list_price_states"), values).all(),
            connection.execute(query("comparison/list_stock_states"), values).all(),
        )


def _rank(offer: Offer) -> tuple[object, ...]:
    unit_price = offer.row.unit_price if offer.row else None
    standing = _STANDINGS.index(offer.row.standing) if offer.row else len(_STANDINGS)
    return not offer.is_cheapest, standing, unit_price is None, unit_price or 0, offer.label


def _add_up(states: Sequence[Row[Any]], since: datetime, now: datetime) -> Steps:
    events = [(max(state.valid_from, since), 1, state.value) for state in states]
    events += [(state.valid_to, -1, state.value) for state in states if state.valid_to]
    steps: Steps = []
    count, total = 0, Decimal(0)
    for moment, together in groupby(sorted(events), lambda event: event[0]):
        for _, sign, value in together:
            count, total = count + sign, total + sign * value
        if not steps or steps[-1][1] != (total if count else None):
            steps.append((moment, total if count else None))
    return [*steps, (max(now, steps[-1][0]), None)]


def _entitle_price(state: Row[Any]) -> str:
    basis = _describe_basis(state.unit, state.vat_included, state.pack_size)
    return f"Listed price, {state.currency or 'no currency'} {basis}"


def _name_price(price: Row[Any]) -> str:
    return f"“{price.price_type}”" + (f" from {format_decimal(price.min_quantity)}" if price.min_quantity else "")


def _describe_basis(unit: str | None, vat_included: bool | None, pack_size: Decimal | None = None) -> str:
    pack = f" of {format_decimal(pack_size)}" if pack_size and pack_size != 1 else ""
    return f"per {unit or 'unstated unit'}{pack}, {_VAT[vat_included]}"


def _format_money(amount: Decimal | None, currency: str | None) -> str:
    return f"{format_decimal(amount, 2)} {currency or ''}".strip()
