"""Judges what each column holds, from its title and its first cells."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from resources.sources.file.tables.titles import rank_title, simplify

_UNIT = re.compile(r"(шт|штук[аи]?|м|кг|г|л|т|уп|упак|компл|комп|пар|рул|м2|м3|pcs?|ea|kg|m|set)\.?", re.IGNORECASE)
_CURRENCY = re.compile(r"руб\.?|грн\.?|RU[BR]|USD|EUR|UAH|KZT|BYN|CNY", re.IGNORECASE)
_AMOUNT = re.compile(r"[$€<>~+-]?\s*\d")
_TOTAL = re.compile(r"\b(всего|итого|общ(ий|ее)|суммарн\w+|разом|всього|total)\b", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[\d\s.]+,(\d\d?|\d{4,})")
_DECIMAL_POINT = re.compile(r"[\d\s,]+\.(\d\d?|\d{4,})")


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
    for field, form in (("unit", _UNIT), ("currency", _CURRENCY)):
        for sample in samples:
            if sample.measure(form.fullmatch) > 0.8:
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
    totals = [sample for sample in quantities if _TOTAL.search(sample.title)]
    warehouses = [sample for sample in quantities if sample not in totals]
    if totals and len(warehouses) < 2:
        warehouses, totals = totals[:1], [*warehouses, *totals[1:]]
    return Roles(sku, remark, others, prices, warehouses, totals)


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
