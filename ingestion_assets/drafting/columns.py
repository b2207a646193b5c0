"""Judges what each column holds, from its title and its first cells, and drafts `catalog` and `commerce` from that."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ingestion_assets.drafting.draft import Block, Key
from resources.formats.tables.vocabulary import (
    CURRENCY,
    NOTIONAL_UNITS,
    UNIT,
    find_currencies,
    names_total,
    rank_title,
    simplify,
)

_AMOUNT = re.compile(r"[$€<>~+-]?\s*\d")
_DECIMAL_COMMA = re.compile(r"[\d\s.]+,(\d\d?|\d{4,})")
_DECIMAL_POINT = re.compile(r"[\d\s,]+\.(\d\d?|\d{4,})")
_WITH_VAT = re.compile(r"\b(с|з|вкл\w*\.?|включая)\s*(уч[её]том\s+)?(ндс|пдв)|\b(incl\w*\.?|with) vat", re.IGNORECASE)
_WITHOUT_VAT = re.compile(r"\bбез\s+(уч[её]та\s+)?(ндс|пдв)|\b(excl?\w*\.?|without) vat", re.IGNORECASE)
_PER_LOT = re.compile(r"(?:\bза|\bper|/)\s*(10+|1\s000)\s*(?:шт|ед|м|pcs?|pieces|units|m)\b", re.IGNORECASE)
_UNIT_OF_MANY = re.compile(r"\d\d|тыс", re.IGNORECASE)


class ColumnSample(NamedTuple):
    """A table's column, or a key of some records."""

    title: str
    reference: Any
    """How `fields` names it."""
    cells: Sequence[str]
    """One for each row, empty ones too."""

    def measure(self, test: Callable[[str], object]) -> float:
        """The share of its filled cells that pass."""
        filled = [cell for cell in self.cells if cell]
        return sum(bool(test(cell)) for cell in filled) / len(filled) if filled else 0

    @property
    def usual_length(self) -> float:
        return sum(map(len, self.cells)) / max(sum(map(bool, self.cells)), 1)


class Roles(NamedTuple):
    sku: list[ColumnSample]
    sku_remark: str
    others: dict[str, ColumnSample]
    """The fields that have one column."""
    prices: list[ColumnSample]
    quantities: list[ColumnSample]
    overlapping: list[ColumnSample]
    """Quantities that would count some stock a second time, such as the total of the warehouses."""

    def find_decimal_separator(self) -> str | None:
        """The one that the numbers show, if they show only one."""
        cells = [cell for sample in (*self.prices, *self.quantities) for cell in sample.cells]
        shown = [
            mark for mark, form in ((",", _DECIMAL_COMMA), (".", _DECIMAL_POINT)) if any(map(form.fullmatch, cells))
        ]
        return shown[0] if len(shown) == 1 else None


def assign_roles(samples: list[ColumnSample]) -> Roles:
    """`sku` is empty if nothing can be the key."""

    def find(field: str) -> list[ColumnSample]:
        ranked = [(rank, s) for s in samples if (rank := rank_title(s.title, field)) is not None and any(s.cells)]
        return [sample for _, sample in sorted(ranked, key=lambda pair: pair[0])]

    others = {field: found[0] for field in ("name", "brand", "barcode", "unit", "currency") if (found := find(field))}
    for field, test in (("unit", UNIT.fullmatch), ("currency", _names_currency)):
        for sample in samples:
            if sample.measure(test) > 0.8:
                others.setdefault(field, sample)
    sku, remark = _choose_key(find("sku"), others, samples)
    twins = [s for s in samples if sku and s not in sku and simplify(s.title) == simplify(sku[-1].title)]
    if twins:
        remark = "this title repeats; of tables that stand side by side, each needs a source of its own"
    articles = [sample for sample in find("article") if sample not in twins]
    if articles:
        others["article"] = next((sample for sample in articles if sample not in sku), articles[0])
    prices = [sample for sample in find("price") if sample.measure(_AMOUNT.match) > 0.3 and sample not in sku]
    quantities = [sample for sample in samples if sample in find("quantity") and sample not in prices]
    # Beside one other column, a total may be the only one that has all the stock.
    totals = [sample for sample in quantities if names_total(sample.title)]
    warehouses = [sample for sample in quantities if sample not in totals]
    if totals and len(warehouses) < 2:
        warehouses, totals = totals[:1], [*warehouses, *totals[1:]]
    return Roles(sku, remark, others, prices, warehouses, totals)


def _names_currency(cell: str) -> bool:
    """A lone sign or letter may as well mark a product's status."""
    return len(cell) > 2 and bool(CURRENCY.fullmatch(cell))


def _choose_key(
    candidates: list[ColumnSample], others: dict[str, ColumnSample], samples: list[ColumnSample]
) -> tuple[list[ColumnSample], str]:
    if candidates:
        most = max(map(_count_keys, candidates))
        key = next(sample for sample in candidates if _count_keys(sample) >= 0.98 * most)
        if (brand := others.get("brand")) and (shared := _count_shared_keys(key, brand)):
            return [brand, key], f"articles that occur under more than one brand: {shared:,}"
        return [key], ""
    if not (name := others.get("name")):
        return [], ""
    # One title may stand over two columns: the article, and then the name.
    for beside in samples[samples.index(name) + 1 :][:1]:
        if not beside.title and beside.usual_length > 2 * name.usual_length:
            others["name"] = beside
            return [name], "this column holds articles, whatever its title says"
    return [name], "there is no article, so a product that is renamed becomes another"


def _count_keys(key: ColumnSample) -> int:
    return len(set(filter(None, key.cells)))


def _count_shared_keys(key: ColumnSample, brand: ColumnSample) -> int:
    brands_by_key = Counter(cell for cell, _ in set(zip(key.cells, brand.cells, strict=True)) if cell)
    return sum(brands > 1 for brands in brands_by_key.values())


def _add_price_terms(block: Block, fields: Block, roles: Roles, notes: list[str]) -> None:
    """The currency and the VAT come from the price's title, or else from the notes if those name only one."""
    texts = (roles.prices[0].title, "\n".join(notes))
    if "currency" in roles.others:
        fields.add("currency", roles.others["currency"].reference)
    else:
        _add_currency(block, texts)
    _add_vat_basis(block, texts)
    _add_lot(fields, roles)


def _add_currency(block: Block, texts: tuple[str, str]) -> None:
    named = find_currencies(texts[0]) or find_currencies(texts[1])
    if len(named) == 1 and named != [NOTIONAL_UNITS]:
        block.add("currency", named[0])
    else:
        block.offer("currency", "RUB", f"the file names {' and '.join(named)}" if named else "the file does not say")


def _add_vat_basis(block: Block, texts: tuple[str, str]) -> None:
    in_title, in_notes = (
        [basis for basis, form in ((True, _WITH_VAT), (False, _WITHOUT_VAT)) if form.search(text)] for text in texts
    )
    if len(stated := in_title or in_notes) == 1:
        block.add("vat_included", stated[0])
    else:
        block.offer("vat_included", True, "or false; the file does not say")


def _add_lot(fields: Block, roles: Roles) -> None:
    if lot := _PER_LOT.search(roles.prices[0].title):
        count = {"value": int("".join(lot[1].split()))}
        if "unit" in roles.others and roles.others["unit"].measure(_UNIT_OF_MANY.search):
            fields.offer("price_per", count, "unless the unit is already that many")
        else:
            fields.add("price_per", count, "as the price's title says")


def start_block(kind: str) -> Block:
    block = Block()
    block.offer("cron", "0 2 * * *" if kind == "catalog" else "0 * * * *", "when to sweep")
    return block


def add_catalog(source: Block, roles: Roles, *shared: Key) -> None:
    fields = _start_fields(roles)
    for field in ("name", "brand", "article", "barcode", "unit"):
        if field in roles.others:
            fields.add(field, roles.others[field].reference)
        elif field == "brand":
            fields.offer(field, {"value": "BRAND"}, "if all are of one brand; offers are matched by brand and article")
        elif field == "article" and roles.sku[-1] is not roles.others.get("name"):
            fields.offer(field, roles.sku[-1].reference, "if this is the maker's article; offers are matched by it")
    source.add("catalog", Block([*start_block("catalog"), *shared, Key("fields", fields)]))


def add_commerce(source: Block, roles: Roles, notes: list[str], *shared: Key, has_warehouses: bool) -> None:
    """`notes` are the lines around the header, which may name the currency or the VAT."""
    if not (roles.prices or roles.quantities):
        block = Block([*shared, Key("fields", Block([*_start_fields(roles), Key("price", "PRICE")]))])
        source.offer("commerce", block, "no column looks like a price or a quantity")
        return
    block, fields = Block([*start_block("commerce"), *shared]), _start_fields(roles)
    if roles.prices:
        fields.add("price", roles.prices[0].reference)
        if len(roles.prices) > 1:
            fields.offer("price", _name_each(roles.prices), "in place of the line above, to keep every type of price")
        _add_price_terms(block, fields, roles, notes)
    if len(roles.quantities) > 1 and has_warehouses:
        fields.add("quantity", _name_each(roles.quantities), "a warehouse for each column; leave out any total")
    elif roles.quantities:
        fields.add("quantity", roles.quantities[0].reference)
    if "unit" in roles.others:
        fields.add("unit", roles.others["unit"].reference)
    if roles.find_decimal_separator() == ",":
        block.add("decimal_separator", ",")
    source.add("commerce", Block([*block, Key("fields", fields)]))


def _start_fields(roles: Roles) -> Block:
    key = [sample.reference for sample in roles.sku]
    return Block([Key("sku", key if len(key) > 1 else key[0], roles.sku_remark)])


def _name_each(samples: list[ColumnSample]) -> dict[str, object]:
    names = [re.sub(r"\W+", "_", sample.title.lower()).strip("_") for sample in samples]
    return {
        name
        if names.count(name) == 1 and name not in ("", "title", "column", "value")
        else f"{name}_{number}": s.reference
        for number, (name, s) in enumerate(zip(names, samples, strict=True), 1)
    }
