"""What one line of a buyer's list asks for."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import combinations, pairwise
from typing import NamedTuple

from resources.errors import BadRecordError
from resources.formats.tables.cells import Cell, DateText, format_cell
from resources.sources.values import parse_quantity

MAX_QUANTITY = 10**12

_MAX_WORDS = 8
_ORDERS = (
    ("article", "quantity"),
    ("article",),
    ("article", "brand", "quantity"),
    ("brand", "article", "quantity"),
    ("article", "quantity", "brand"),
    ("article", "brand"),
    ("brand", "article"),
)
_WORD = re.compile(r"[^\s,]+")
_NUMBER_AND_UNIT = re.compile(r"(?:[xх×*]\s?|[-–—]\s)?(-?\d[\d\s.,']*?)\s?([^\W\d_]{1,10}[23]?\.?)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_PART_OF_AN_ARTICLE = re.compile(r"0\d")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


class RequestedItem(NamedTuple):
    """One way to read a line."""

    article: str = ""
    """Or a barcode or a supplier's SKU, which a list may hold in the same column."""
    brand: str = ""
    quantity: Decimal | None = None
    unit: str = ""
    barcode: str = ""
    name: str = ""


class BuyerLine(NamedTuple):
    number: int
    items: Sequence[RequestedItem]
    """The likeliest first. Without titles, only the catalogs can tell `Legrand 774420` from `A-1 100`."""
    fault: str = ""
    """Why it cannot be quoted, whatever the catalogs hold."""
    remark: str = ""


def read_titled(number: int, cells: dict[str, Cell]) -> BuyerLine:
    """`cells` has the fields for which the list has a column."""
    texts = {field: _tidy(cell) for field, cell in cells.items()}
    given = texts.pop("quantity", None)
    item = RequestedItem(quantity=None, **texts)
    if item.article and _ROUNDED.fullmatch(item.barcode):
        item = item._replace(barcode="")
    try:
        if given:
            quantity, unit = _read_quantity(cells["quantity"])
            item = item._replace(quantity=quantity, unit=unit or item.unit)
    except BadRecordError as error:
        return BuyerLine(number, [item], str(error))
    if not item.article and not item.barcode:
        return BuyerLine(number, [item], "The line has no article or barcode.")
    remark = "No quantity is given, so this is for 1." if given == "" else ""
    return BuyerLine(number, [item], _describe_damage(cells["article" if item.article else "barcode"]), remark)


def read_untitled(number: int, cells: Sequence[Cell]) -> BuyerLine:
    """`cells` are the filled ones. A lone one may hold all the fields, between spaces or commas."""
    items: list[RequestedItem] = []
    for order in _ORDERS:
        for parts in _cut(_tidy(cells[0]), len(order)) if len(cells) == 1 else [cells]:
            if len(parts) == len(order) and (item := _read_parts(dict(zip(order, parts, strict=True)))):
                items.append(item)
    if not items:
        fault = "The cells are not an article, a brand and a quantity above 0. Mend them, or give the columns titles."
        return BuyerLine(number, [RequestedItem(" ".join(map(_tidy, cells)))], fault)
    items.sort(key=lambda item: not any(map(str.isdigit, item.article)))
    return BuyerLine(number, items, _describe_damage(cells[0]))


def _cut(text: str, count: int) -> Iterator[list[str]]:
    """Each way to part the text into so many runs of words."""
    words = list(_WORD.finditer(text))
    if words and (count == 1 or len(words) <= _MAX_WORDS):
        for cuts in combinations(range(1, len(words)), count - 1):
            spans = pairwise((0, *cuts, len(words)))
            yield [text[words[first].start() : words[end - 1].end()].strip('"') for first, end in spans]


def _read_parts(parts: dict[str, Cell]) -> RequestedItem | None:
    item = RequestedItem(_tidy(parts["article"]), _tidy(parts.get("brand", "")))
    if "brand" in parts and not any(map(str.isalpha, item.brand)):
        return None
    if _PART_OF_AN_ARTICLE.match(_tidy(parts.get("quantity", ""))):
        return None
    try:
        quantity, unit = _read_quantity(parts["quantity"]) if "quantity" in parts else (None, "")
    except BadRecordError:
        return None
    return item._replace(quantity=quantity, unit=unit)


def _read_quantity(cell: Cell) -> tuple[Decimal, str]:
    """The number, and the unit that follows it."""
    text = _tidy(cell)
    found = _NUMBER_AND_UNIT.fullmatch(text)
    if found and isinstance(cell, str) and _THOUSANDS_OR_DECIMALS.fullmatch(found[1]):
        raise BadRecordError(f'The quantity "{text}" may have thousands or decimals. Write it like 1500 or 1.5.')
    try:
        number = parse_quantity(found[1], "quantity").number if found else None
    except BadRecordError:
        number = None
    if not found or number is None or not 0 < number < MAX_QUANTITY:
        raise BadRecordError(f'The quantity "{text}" is not a number above 0 and under a trillion.')
    return number, found[2] or ""


def _describe_damage(cell: Cell) -> str:
    if isinstance(cell, DateText) or _ROUNDED.fullmatch(_tidy(cell)):
        made = "a date" if isinstance(cell, DateText) else "a rounded number"
        return f"A spreadsheet has made {made} of this. Format the column as text, and type it again."
    return ""


def _tidy(cell: Cell) -> str:
    """Without the characters that come unseen with pasted text, or the apostrophe that marks a cell as text."""
    return "".join(filter(str.isprintable, " ".join(format_cell(cell).split()))).removeprefix("'")
