"""Gives each column of prices its type and its terms: currency, VAT basis, unit and minimum."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ingestion_assets.drafting.columns import ColumnSample
from ingestion_assets.drafting.draft import Block, Draft
from ingestion_assets.drafting.roles import Roles, names_currency
from ingestion_assets.drafting.titles import (
    PriceTitle,
    find_break_unit,
    find_unit,
    find_vat_basis,
    read_price_title,
    shows,
)
from resources.errors import BadRecordError
from resources.formats.tables.vocabulary import NOTIONAL_UNITS, UNIT, find_currencies, keep_letters
from resources.sources.values import parse_price, read_currency, read_price

# From the one that a buyer most likely pays. None is a plain price.
_MEANINGS = ("personal", None, "purchase", "dealer", "wholesale", "tariff", "retail", "sale")
_NOT_FOR_THE_TRADE = ("tariff", "retail", "recommended", "minimum_retail", "old")
_NEARLY_ALL = 0.85
_TOLERATED_TYPOS = 0.01
_BARE_TITLES = ("цена", "ціна", "price", "preis", "unitprice")
_UNIT_OF_MANY = re.compile(r"\d\d|тыс", re.IGNORECASE)
_RATE_OR_ORDER = re.compile(r"курс|exchange|\brate\b|kurs|достав|заказ|замов|сумм|deliver|ship|order|versand", re.I)


@dataclass(eq=False)
class _Price:
    sample: ColumnSample
    title: PriceTitle
    is_level: bool
    """Only its values show that it is a price."""
    terms: dict[str, Any] = field(default_factory=dict)
    """As the config has them."""
    has_other_units: bool = False
    """Its title names a unit, and some rows name another."""

    @property
    def is_for_a_pack(self) -> bool:
        return shows(self.title.unit or "", "pack")

    def shares_terms(self, other: "_Price") -> bool:
        return all(self.terms.get(key) == other.terms.get(key) for key in ("currency", "vat_included", "unit"))

    def write(self) -> Any:
        return self.sample.write(**self.terms)


def add_prices(
    draft: Draft, block: Block, fields: Block, roles: Roles, notes: Sequence[str], *, is_table: bool
) -> None:
    """`notes` are the lines around the table. Leaves in `roles.prices` the columns that are stored."""
    units = {find_break_unit(sample.title) for sample in roles.prices}
    if (unit := roles.others.get("unit")) and unit.distinct == 1:
        units.add(find_unit(unit.filled[0]))
    prices = [_read_terms(each, read_price_title(each.title, units), roles, is_table=is_table) for each in roles.prices]
    types = _name_types(draft, prices, may_have_breaks=is_table)
    main = next(iter(types.values()))[0]
    for name, (price, *_) in list(types.items())[1:]:
        if not is_table and price.terms != main.terms:  # Only a column can have terms of its own.
            del types[name]
        elif cell := _find_unreadable(price.sample, main.sample):
            draft.doubts.append(f"{price.sample.label} is left out, as cells such as `{cell}` are not prices.")
            del types[name]
    prices = [price for breaks in types.values() for price in breaks]
    roles.prices = [price.sample for price in prices]
    if mixed := ", ".join(price.sample.label for price in prices if price.has_other_units):
        draft.doubts.append(f"Some rows name another unit than {mixed} does. Check `unit`.")
    _add_currency(draft, block, prices, notes)
    _add_vat_basis(draft, block, prices, notes)
    shared = {key: value for key, value in main.terms.items() if all(p.terms.get(key) == value for p in prices)}
    if "quantity" in dict.fromkeys(key.name for key in fields):  # The stock may be counted in another.
        shared = {key: value for key, value in shared.items() if key != "unit" or not is_table}
    for price in prices:
        price.terms = {key: value for key, value in price.terms.items() if key not in shared}
    written = Block()
    for name, breaks in types.items():
        written.add(name, tuple(price.write() for price in breaks) if breaks[1:] else breaks[0].write())
    fields.add("price", written[0].value if list(types) == ["base"] else written)
    # The block's currency gives way to a cell's format, and one that a title states must not.
    is_stated = any(price.title.currencies and any(price.sample.signs) for price in prices)
    for key, value in shared.items():
        if key == "vat_included":
            block.add(key, value)
        elif key == "currency" and isinstance(value, dict) and "value" in value and not is_stated:
            block.add(key, value["value"])
        else:
            fields.add(key, value)


def _read_terms(sample: ColumnSample, title: PriceTitle, roles: Roles, *, is_table: bool) -> _Price:
    price, others = _Price(sample, title, sample in roles.levels), roles.others
    terms = price.terms
    currency, unit = (_find_beside(sample, roles, role) for role in ("currency", "unit"))
    if len(title.currencies) == 1 and title.currencies != [NOTIONAL_UNITS]:
        terms["currency"] = {"value": title.currencies[0]}
    elif currency:
        terms["currency"] = currency.write()
    if title.vat_included is not None:
        terms["vat_included"] = title.vat_included
    if title.per > 1 and unit and unit.measure(_UNIT_OF_MANY.search):
        return price  # The unit is that many already.
    price.has_other_units = bool(title.unit and unit and {title.unit} < set(map(find_unit, set(unit.filled))))
    # A title that names the unit of most rows speaks only of those.
    if unit and price.has_other_units and title.per == 1 and unit.measure(lambda c: find_unit(c) == title.unit) > 0.5:
        terms["unit"] = unit.write()
    elif title.unit:
        terms["unit"] = {"value": title.unit}
    elif unit and unit is not others.get("unit") and is_table:
        terms["unit"] = unit.write()
    if title.per > 1:
        terms["price_per"] = {"value": title.per}
    elif "lot" in others:
        terms["price_per"] = others["lot"].write()
    if "pack size" in others and price.is_for_a_pack:
        terms["pack_size"] = others["pack size"].write()
    if title.min_quantity and title.min_quantity > 1:
        terms["min_quantity"] = {"value": title.min_quantity}
    return price


def _find_beside(price: ColumnSample, roles: Roles, role: str) -> ColumnSample | None:
    """1C follows each price with its own unit and currency. Where there is one such column, it serves all."""
    form = UNIT.fullmatch if role == "unit" else names_currency
    found = [each for each in roles.samples if each.claim[0] == role or each.measure(form) > 0.8]
    for sample in roles.samples[roles.samples.index(price) + 1 :] if found[1:] else ():
        if sample in roles.prices:
            break
        if sample in found:
            return sample
    return roles.others.get(role)


def _name_types(draft: Draft, prices: list[_Price], *, may_have_breaks: bool) -> dict[str, list[_Price]]:
    """Each type with its quantity breaks. The first is the one that a buyer most likely pays."""
    most = max(len(price.sample.filled) for price in prices)
    most_titled = max((len(price.sample.filled) for price in prices if not price.is_level), default=0)

    def rank(price: _Price) -> tuple[Any, ...]:
        meaning = price.title.meaning
        return (
            price.title.has_condition or meaning not in _MEANINGS,
            price.is_for_a_pack,
            "min_quantity" in price.terms,
            price.is_level and most_titled > _NEARLY_ALL * most,
            _MEANINGS.index(meaning) if meaning in _MEANINGS else len(_MEANINGS),
            len(price.sample.filled) < _NEARLY_ALL * most,
            NOTIONAL_UNITS in price.title.currencies,
            keep_letters(price.sample.title) not in _BARE_TITLES,
        )

    ranked = sorted(prices, key=rank)
    rivals = [price for price in ranked if rank(price) == rank(ranked[0]) and price.shares_terms(ranked[0])]
    if rivals[1:] and not ranked[0].title.min_quantity:
        # The lowest is never assumed.
        highest = max(rivals, key=lambda price: price.sample.usual_number)
        labels = [price.sample.label for price in rivals]
        meanwhile = f"Of {', '.join(labels)}, the highest is taken: {highest.sample.label}."
        answer = draft.settle("Which price do you pay?", labels, meanwhile)
        ranked.insert(0, ranked.pop(ranked.index(rivals[labels.index(answer)] if answer else highest)))
        if answer:
            ranked[0].title = ranked[0].title._replace(meaning="personal")

    types: dict[str, list[_Price]] = {}
    for price in sorted(ranked, key=lambda price: price.terms.get("min_quantity", {}).get("value", 0)):
        if may_have_breaks and (breaks := _find_breaks(price, types)):
            breaks.append(price)
            continue
        is_list_price = price.title.meaning == "tariff" and price is ranked[0]
        name = "base" if is_list_price else price.title.meaning or "base"
        is_lesser = price.title.has_condition or price.is_for_a_pack or "min_quantity" in price.terms
        if name in types or ((is_lesser or price.is_level) and price is not ranked[0]):
            # Offers rank a type by its name, so the name must keep a meaning that ranks low.
            name = _name_after(price.sample, types, f"{name} " * (name in _NOT_FOR_THE_TRADE))
        types[name] = [price]
    return dict(sorted(types.items(), key=lambda pair: ranked[0] not in pair[1]))


def _find_breaks(price: _Price, types: dict[str, list[_Price]]) -> list[_Price] | None:
    """The type that this column gives a further quantity break: `Опт от 10 шт` goes on from `Розница`."""
    least, meaning = price.terms.get("min_quantity"), price.title.meaning
    for name in [meaning or "base", *(types if meaning in (None, "wholesale") else ())] if least else ():
        breaks = types.get(name)
        if (
            breaks
            and breaks[0].title.meaning in _MEANINGS
            and all(
                price.terms.get(key, value) == value for key, value in breaks[0].terms.items() if key != "min_quantity"
            )
            and breaks[-1].terms.get("min_quantity") != least
        ):
            # Often only the first title of a row of breaks spells its terms out.
            price.terms = breaks[0].terms | price.terms
            return breaks
    return None


def _name_after(sample: ColumnSample, taken: dict[str, Any], prefix: str = "") -> str:
    name = re.sub(r"\W+", "_", prefix + sample.label.replace("İ", "I").lower()).strip("_")[:60] or "price"
    while name in taken or name in ("title", "column", "value", "base"):
        name += "_2"
    return name


def name_columns(samples: Sequence[ColumnSample]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for sample in samples:
        named[_name_after(sample, named)] = sample.write()
    return named


def _find_unreadable(sample: ColumnSample, main: ColumnSample) -> str | None:
    """A cell that would put a row with a sound main price in quarantine, if that is more than a rare typo."""

    def is_readable(cell: str) -> bool:
        for separator in ".,":
            try:
                parse_price(read_price(cell)[0], "price", separator)
                return True
            except BadRecordError:
                continue
        return False

    bad = {cell for cell in set(sample.filled) if not is_readable(cell)}
    costly = [
        cell for cell, beside in zip(sample.cells, main.cells, strict=True) if cell in bad and is_readable(beside)
    ]
    return costly[0] if len(costly) > _TOLERATED_TYPOS * len(sample.filled) else None


def _add_currency(draft: Draft, block: Block, prices: list[_Price], notes: Sequence[str]) -> None:
    """For the prices whose titles and cells name none. The notes settle it if they name only one."""
    lacking = [p for p in prices if "currency" not in p.terms and not (p.sample.signs and all(p.sample.signs))]
    if not lacking:
        return
    named = [code for price in lacking for code in price.title.currencies]
    signs = [sign and read_currency(sign, None) for price in lacking for sign in price.sample.signs]
    if not named and len(found := set(filter(None, signs))) == 1 and signs.count(None) < 0.1 * len(signs):
        named = list(found)  # A few cells have lost their format.
    # A rate, or a sum from which delivery is free, says nothing of the prices' own currency.
    notes = [re.sub(r"(?<!\bin )(?<!\bв )(?<!, )\$", "", note) for note in notes]  # It may be a mark, or a footnote's.
    stating = [_RATE_OR_ORDER.split(note)[0] for note in notes]
    named = named or find_currencies("\n".join(stating))
    if len(named) != 1 or named == [NOTIONAL_UNITS] or find_currencies("\n".join(notes))[1:]:
        named = named or find_currencies("\n".join(notes))
        remark = f"the file names {' and '.join(named)}" if named else "the file does not say"
        question = f"What is the currency of {', '.join(price.sample.label for price in lacking)}?"
        if not (answer := draft.settle(question, (), f"It is stored as unknown, as {remark}. Set `currency`.")):
            block.offer("currency", next((code for code in named if code != NOTIONAL_UNITS), "RUB"), remark)
            return
        named = [answer.upper()]
    for price in lacking:
        price.terms["currency"] = {"value": named[0]}


def _add_vat_basis(draft: Draft, block: Block, prices: list[_Price], notes: Sequence[str]) -> None:
    if not (lacking := [price for price in prices if "vat_included" not in price.terms]):
        return
    if (is_included := find_vat_basis("\n".join(notes))) is None:
        question = f"Is VAT included in {', '.join(price.sample.label for price in lacking)}?"
        if not (answer := draft.settle(question, ("yes", "no"), "It is stored as unknown. Set `vat_included`.")):
            block.offer("vat_included", True, "or false; the file does not say")
            return
        is_included = answer == "yes"
    for price in lacking:
        price.terms["vat_included"] = is_included
