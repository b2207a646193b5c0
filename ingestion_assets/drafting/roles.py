"""Judges what each column holds. Its title proposes a role, and its values must bear that out."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress
from operator import not_

from ingestion_assets.drafting.columns import MEASURED_CELLS, ColumnSample, read_amount
from ingestion_assets.drafting.titles import find_unit, list_forms, shows
from resources.formats.tables.vocabulary import CURRENCY, UNIT, names_total, rank_title
from resources.sources.values import (
    MAX_IDENTIFIER_LENGTH,
    parse_positive,
    parse_vat_rate,
    read_percentage,
)

_MAX_KEY_COLUMNS = 4
_TOLERATED_CLASHES = 0.03
"""Up to this share of rows, a repeated key is the supplier's slip. Beyond it, the key is not the whole key."""
_COUNT = re.compile(r"[<>~≥'+-]?\s*\d")
_PHRASE = re.compile(r"[^\W\d_]{3}.*\s|\s.*[^\W\d_]{3}|^[^\W\d_]{4,}$")
_BARCODE = re.compile(r"\d{8}|\d{12,14}")
_CURRENCY_CODE = re.compile(r"[A-Z]{3}")
_NO_AMOUNT = re.compile(r"0\d|.*[A-Z]")


@dataclass
class Roles:
    key: list[ColumnSample] = field(default_factory=list)
    """Empty if nothing can be the key."""
    key_remark: str = ""
    identifier: ColumnSample | None = None
    """The part of the key that the others only qualify."""
    stand_in: ColumnSample | None = None
    """For the rows that lack the identifier."""
    fills_down: bool = False
    """The identifier is given once for several sizes, in the first of their rows."""
    others: dict[str, ColumnSample] = field(default_factory=dict)
    """The fields that have one column."""
    prices: list[ColumnSample] = field(default_factory=list)
    levels: list[ColumnSample] = field(default_factory=list)
    """Those of the prices that only their values show to be so."""
    quantities: list[ColumnSample] = field(default_factory=list)
    unknown_numbers: list[ColumnSample] = field(default_factory=list)
    """Any of these may be a price or a quantity, but nothing says so."""
    samples: list[ColumnSample] = field(default_factory=list)

    @property
    def used(self) -> list[ColumnSample]:
        found = (*self.key, self.stand_in, *self.others.values(), *self.prices, *self.quantities)
        return list(dict.fromkeys(filter(None, found)))

    def find(self, role: str | None) -> list[ColumnSample]:
        """The columns whose titles propose it, from the surest."""
        return sorted((each for each in self.samples if each.claim[0] == role), key=lambda each: each.claim[1])


def assign_roles(samples: list[ColumnSample]) -> Roles:
    roles = Roles(samples=[sample for sample in samples if sample.filled])
    _find_details(roles)
    prices = [sample for sample in roles.samples if sample.claim[0] == "price" and sample.holds_prices]
    if any(not sample.claim[1] for sample in prices):  # Beside a price, a cost is that of a whole line.
        prices = [each for each in prices if not shows(each.title, "may be a sum") or not each.claim[1]]
    roles.prices = prices or [each for each in roles.find(None) if each.holds_money]
    roles.quantities = _find_stock(roles)
    if name := _find_name(roles):
        roles.others["name"] = name
    _choose_key(roles)
    articles = [
        (rank, sample)
        for sample in roles.find("sku")
        for title in sample.titles
        if (rank := rank_title(list_forms(title)[0], "article")) is not None
    ]
    if articles:
        roles.others["article"] = min(articles, key=lambda pair: (pair[0], pair[1] in roles.key))[1]
    taken = [*roles.key, *roles.others.values(), *roles.prices]
    roles.unknown_numbers = [
        sample
        for sample in (*roles.find(None), *filter(_mentions_price, roles.find("other")))
        if sample not in taken and len(sample.numbers) > len(sample.spread) / 2 and not sample.counts_rows
    ]
    # A column with no title beside a price is more often the supplier's own working.
    roles.levels = [
        each
        for each in (*roles.unknown_numbers, *(each for each in roles.find("variant") if each.holds_money))
        if each.is_titled and each.claim[0] != "other" and any(map(each.follows, roles.prices[:3]))
    ]
    roles.prices = [sample for sample in roles.samples if sample in (*roles.prices, *roles.levels)]
    return roles


def _mentions_price(sample: ColumnSample) -> bool:
    return rank_title(sample.title, "price") == 0


def _find_details(roles: Roles) -> None:
    def is_count(sample: ColumnSample) -> bool:
        return bool(sample.numbers) and sample.is_read_by(lambda cell: parse_positive(cell, ""))

    def is_vat_rate(sample: ColumnSample) -> bool:
        def parse(cell: str) -> object:
            return parse_vat_rate(read_percentage(read_amount(cell) or cell), "")

        return sample.distinct < 6 and max(sample.numbers, default=0) < 30 and sample.is_read_by(parse)

    tests: dict[str, Callable[[ColumnSample], object]] = {
        "brand": lambda sample: sample.holds_words,
        "barcode": lambda sample: sample.measure(_COUNT.match) > 0.3,
        "unit": lambda sample: sample.holds_words or sample.distinct < 10,
        "currency": lambda sample: sample.distinct < 10 or sample.measure(_CURRENCY_CODE.fullmatch) > 0.8,
        **dict.fromkeys(("min_quantity", "order_multiple", "pack size", "lot"), is_count),
        "vat rate": is_vat_rate,
    }
    for role, test in tests.items():
        if found := next(filter(test, roles.find(role)), None):
            roles.others[role] = found
    for role, form in (("unit", UNIT.fullmatch), ("currency", names_currency), ("barcode", _is_barcode)):
        for sample in roles.samples:
            if sample.claim[0] not in ("sku", "quantity") and sample.measure(form) > 0.8:
                roles.others.setdefault(role, sample)


def names_currency(cell: str) -> bool:
    """A lone sign or letter may as well mark a product's status."""
    return len(cell) > 2 and bool(CURRENCY.fullmatch(cell))


def _is_barcode(cell: str) -> bool:
    digits = enumerate(reversed(cell if _BARCODE.fullmatch(cell) and len(cell) > 8 else "1"))
    return sum(int(digit) * (3 if place % 2 else 1) for place, digit in digits) % 10 == 0


def _find_stock(roles: Roles) -> list[ColumnSample]:
    """Each piece in stock is counted once: not in a total too, nor in another unit."""

    def is_flag(sample: ColumnSample) -> bool:
        return set(sample.filled) <= {"0", "1"} and (shows(sample.title, "flag") or len(sample.filled) > 50)

    def prefer(test: Callable[[ColumnSample], object]) -> None:
        found[:] = list(filter(test, found)) or found

    found = [sample for sample in roles.samples if sample.claim[0] == "quantity" and not is_flag(sample)]
    places = [each for each in found if shows(each.title, "warehouse") and each.measure(_COUNT.match) < 0.1]
    prefer(lambda sample: sample.measure(_COUNT.match) > 0.1)
    if len(found) == 1 and places and found != places:
        roles.others["warehouse"] = places[0]
    # Beside the stock, a bare quantity is something else. Beside a sum, it is what a buyer orders.
    if any(not each.claim[1] for each in found) or any(shows(each.title, "sum") for each in roles.find("other")):
        found[:] = [each for each in found if not (each.claim[1] and shows(each.title, "bare quantity"))]
    prefer(lambda sample: shows(sample.title, "free stock"))
    units = {sample: find_unit(re.split(r"[,(]\s*", sample.title)[-1]) for sample in found}
    prefer(lambda sample: units[sample] in (None, next(filter(None, units.values()), None)))
    totals = [sample for sample in found if names_total(sample.title) or _sums(sample, found)]
    # Beside one other column, a total may be the only one that has all the stock.
    warehouses = [sample for sample in found if sample not in totals]
    return totals[:1] if totals and len(warehouses) < 2 else warehouses


def _sums(total: ColumnSample, columns: list[ColumnSample]) -> bool:
    parts = [column.cells[:MEASURED_CELLS] for column in columns if column is not total]
    rows = [[read_amount(cell) or 0 for cell in row] for row in zip(total.cells, *parts, strict=False)]
    return len(parts) > 1 and any(row[0] for row in rows) and all(row[0] == sum(row[1:]) for row in rows)


def _find_name(roles: Roles) -> ColumnSample | None:
    """A name is words, and tells products apart as a category does not. A long text is a description."""
    titled = [sample for sample in roles.find("name") if sample.holds_words]
    worded = [sample for sample in titled if not sample.holds_codes]
    models = [sample for sample in roles.find("sku") if sample.claim[1] > 2 and not sample.holds_codes]
    untitled = [
        sample
        for sample in (*models, *roles.find(None))
        if _holds_phrases(sample) and sample not in roles.others.values()
    ]
    if not worded and all(10 * each.distinct < len(each.cells) for each in untitled):  # Its title may be misplaced.
        untitled += [
            each for each in roles.find("other") if _holds_phrases(each) and 2 * each.distinct > len(each.cells)
        ]
    long = [each for each in (*worded, *untitled) if each.measure(lambda cell: cell[MAX_IDENTIFIER_LENGTH:]) > 0.2]
    if any(each.distinct > len(each.cells) / 2 for each in (*worded, *untitled) if each not in long):
        titled, worded, untitled = ([e for e in some if e not in long] for some in (titled, worded, untitled))
    most = max((sample.distinct for sample in worded or untitled), default=0)
    for each in roles.find("variant") if worded else ():  # 1C may give the group as the product.
        if _holds_phrases(each) and each.distinct > max(2 * most, 0.9 * len(each.cells), 10):
            return each
    if untitled and not (worded or titled) and 2 * most < len(untitled[0].cells):  # Colours may outnumber names.
        return max(untitled, key=lambda each: len(each.filled))
    if not worded and titled and most < titled[0].distinct / 2:
        return titled[0]
    if not most and (brand := roles.others.get("brand")) and brand.distinct > max(10, len(brand.filled) / 2):
        return roles.others.pop("brand")  # No list has so many brands.
    return next((each for each in worded or untitled if each.distinct > most / (2 if worded else 1.1)), None)


def _holds_phrases(sample: ColumnSample) -> bool:
    return sample.holds_words and sample.measure(_PHRASE.search) > 0.5


def _choose_key(roles: Roles) -> None:
    """The first identifier that tells nearly as many rows apart as any does, and what it needs to tell the rest."""
    name, amounts = roles.others.get("name"), [*roles.prices, *roles.quantities]
    # Headings may have codes and names too, but no amounts.
    is_product = [any(row) for row in zip(*(sample.cells for sample in amounts), strict=True)]
    cells = {each: list(compress(each.cells, is_product)) if amounts else each.cells for each in roles.samples}
    codes = [*roles.find("sku"), *_find_untitled_codes(roles)]
    counts = {each: len(set(cells[each]) - {""}) for each in (*codes, name) if each}
    most = max((counts[each] for each in codes if each is not name), default=0)
    # The supplier's own code serves alone where a maker's article would need the brand.
    whole = [each for each in codes if _is_own_code(each) and counts[each] == most]
    main = next((each for each in codes if counts[each] >= 0.98 * most), roles.others.get("barcode"))
    if whole and main and counts.get(main, 0) < most:
        main = whole[0]
    if name and most < 0.3 * counts[name]:
        main, roles.key_remark = name, "there is no article, so a product that is renamed becomes another"
    elif main and main.claim[0] not in ("sku", "barcode"):
        roles.key_remark = "its title does not say so, but this column holds distinct codes"
    if not main:
        return
    roles.key, roles.identifier, keys = [main], main, cells[main]
    lent = {each: set(compress(cells[each], map(not_, keys))) - {"", *keys} for each in counts}
    variants = [cells[each] for each in roles.find("variant")]
    if any(lent.values()):
        roles.stand_in = max(lent, key=lambda each: len(lent[each]))
        roles.key_remark = f"rows that lack it: {keys.count(''):,}"
        keys = [key or other for key, other in zip(keys, cells[roles.stand_in], strict=True)]
    elif any(not key and any(sizes) for key, *sizes in zip(keys, *variants, strict=True)):
        roles.fills_down, above = True, ""
        keys = cells[main] = [above := key or above for key in keys]
    if len(set(keys)) < len(keys):
        _qualify_key(roles, keys, cells, codes)
    # A row may take the key above it only if something else tells the two apart.
    roles.fills_down &= any(each.claim[0] == "variant" for each in roles.key)


def _is_own_code(sample: ColumnSample) -> bool:
    """Such as `Код товара`, which no two brands share, as they may an article."""
    return sample.claim in (("sku", 0), ("sku", 2)) and not sample.counts_rows


def _qualify_key(
    roles: Roles, keys: list[str], cells: dict[ColumnSample, list[str]], codes: list[ColumnSample]
) -> None:
    """Adds to a key that repeats the columns that tell its products apart, such as the brand or the size."""
    (main,), name, brand = roles.key, roles.others.get("name"), roles.others.get("brand")
    amounts = [*roles.prices, *roles.quantities]
    amounts = amounts or [each for each in roles.find(None) if each.holds_prices and not each.counts_rows]
    telling = [each for each in (*roles.find("variant"), name, brand, *codes, *amounts) if each]
    contents = list(zip(*(cells[each] for each in [main, *telling]), strict=True))
    # These make several rows of one product.
    apart = [roles.others[role] for role in ("warehouse", "min_quantity") if role in roles.others]

    def count_clashes(qualifiers: list[ColumnSample]) -> int:
        """The rows that would be lost, as an earlier one has their key and says something else."""
        whole = list(zip(keys, *(cells[each] for each in (*apart, *qualifiers)), strict=True))
        return len(set(compress(zip(whole, contents, strict=True), keys))) - len(set(compress(whole, keys)))

    if brand and main is not name:
        brands = Counter(key for key, maker in set(zip(keys, cells[brand], strict=True)) if key and maker)
        shared = sum(count > 1 for count in brands.values())
        if shared > (_TOLERATED_CLASHES * len(keys) if _is_own_code(main) and all(keys) else 0):
            roles.key, roles.key_remark = [brand, main], f"articles that occur under more than one brand: {shared:,}"
    spare = [each for each in dict.fromkeys([*telling, *roles.samples]) if each.is_stable][:30]
    key, clashes = roles.key.copy(), count_clashes(roles.key)
    left = clashes
    while len(key) < _MAX_KEY_COLUMNS and left:
        if left <= _TOLERATED_CLASHES * len(keys):  # One name in several sizes is no slip, however seldom.
            spare = [e for e in spare if (main is name or roles.fills_down) and e.claim[0] in ("variant", "unit")]
        counts = {each: count_clashes([*key, each]) for each in spare}
        if (fewest := min(counts.values(), default=left)) == left:
            break
        key.append(next(each for each in spare if counts[each] - fewest <= 0.1 * (left - fewest)))
        left = counts[key[-1]]
    if left < clashes / 2:
        roles.key, roles.key_remark = key, f"{main.label} alone does not tell the products apart"


def _find_untitled_codes(roles: Roles) -> list[ColumnSample]:
    """Bare numbers may as well be amounts, so they must come before the name, or have a word such as `No`."""
    name = roles.others.get("name")
    before_name = roles.samples[: roles.samples.index(name) if name else 1]
    numbered = [each for each in roles.samples if each.claim[0] in (None, "other") and shows(each.title, "code")]
    return [
        sample
        for sample in dict.fromkeys([*numbered, *roles.find("name"), *roles.find(None)])
        if sample not in (*roles.prices, *roles.others.values())
        and sample.holds_codes
        and sample.distinct > 0.9 * len(sample.filled)
        and len(sample.filled) > 0.8 * len(name.filled if name else sample.cells)
        and not sample.counts_rows
        and (sample in (*before_name, *numbered) or (not sample.titles and sample.measure(_NO_AMOUNT.match) > 0.8))
    ]
