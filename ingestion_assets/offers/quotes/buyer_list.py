"""Reads a buyer's list as they keep it: a workbook, CSV or plain lines, with or without titles."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import combinations, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from ingestion_assets.offers.quotes.status import Status
from ingestion_assets.offers.quotes.suggestions import find_accepted
from ingestion_assets.offers.quotes.titles import Columns, Titles, find_unit, has_loose_titles, lacks_product_title
from resources.errors import BadRecordError, ConfigError
from resources.formats.content import Content, identify
from resources.formats.tables.csv import SAMPLE_ROWS, TextOptions
from resources.formats.tables.sheets import Header, open_sheets
from resources.formats.tables.vocabulary import is_total, simplify
from resources.formats.tables.workbooks import (
    UNCALCULATED,
    Cell,
    DateText,
    Formula,
    Row,
    Sheet,
    fill_merged,
    format_cell,
    is_hidden,
)
from resources.sources.values import is_rounded_number, parse_order_quantity

MAX_LINES = 10_000
MAX_BYTES = 20 * 1024 * 1024

_NO_QUANTITY = "No quantity is given, so this is for 1."
_NOT_FITTED = r"DN[PIF]|do not (?:populate|place|fit|install)|not (?:fitted|populated)|не (?:устанавл|монтир)\w*"
_NOT_FITTED_CELL = re.compile(rf"(?:{_NOT_FITTED})\W*|.*\((?:{_NOT_FITTED})\).*", re.IGNORECASE)
_NOT_FITTED_WORD = re.compile(rf"(?<![^\W_])(?:{_NOT_FITTED})(?![^\W_])", re.IGNORECASE)
_NO = ("0", "n", "no", "false", "нет")
_BLANK = ("", "-", "–", "—", "~")
_DESIGNATORS = re.compile(r"[^\W\d]+(\d{1,6})(?: ?(?:-|–|\.\.+|…) ?[^\W\d]*(\d{1,6}))?")
_TITLE_BLOCK = re.compile(r"изм\.|разраб.*|пров(ерил|\.)|гип|н\.контр.*|утв.*|стадия|лист(ов)?|формат.*")
_GOES_ON = re.compile(r"(?![\d.]+\.\s)(?:[^A-ZА-ЯЁ]|[^a-zа-яё]{1,4}\b)")

_MAX_WORDS = 8
_ORDERS = (
    ("article", "quantity"),
    ("article",),
    ("article", "brand", "quantity"),
    ("brand", "article", "quantity"),
    ("article", "quantity", "brand"),
    ("article", "brand"),
    ("brand", "article"),
    ("name", "article"),
    ("article", "name"),
    ("name", "article", "quantity"),
    ("article", "name", "quantity"),
)
_WORD = re.compile(r"[^\s,]+")
_PART_OF_AN_ARTICLE = re.compile(r"0\d")
_LONG_WORD = re.compile(r"(?<![\w-])[^\W\d]{3,}(?!\w)")
_A_QUANTITY = re.compile(r"[1-9]\d{0,3}|\d+000|[\d ]+[.,]\d+|[\d., ]+ [^\W\d]+\.?")
_QUANTITY_AFTER_WORDS = re.compile(
    r"(.+?)(?: [-–—] (\d[\d., ]*\w{0,8}\.?)|,? (\d+ ?(?:шт|pcs|компл)\.?))", re.IGNORECASE
)
_NO_COMMA = ";\t|"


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
    """A doubt about it."""
    is_left_out: bool = False
    """The list itself says not to buy it."""


class BuyerList(NamedTuple):
    lines: list[BuyerLine]
    warnings: list[str]


def read_list(
    file: Path, encoding: str | None = None, columns: Mapping[str, str] | None = None, sheet: str | None = None
) -> BuyerList:
    try:
        with file.open("rb") as opened:
            content = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{file} cannot be read: {error.strerror}. Check the path.") from None
    return parse_list(str(file), content, encoding, columns, sheet)


def parse_list(
    name: str,
    content: bytes,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> BuyerList:
    """`name` is for messages. `columns` has the title or the letter of a field's column, where guessing will not do."""
    titles, options = Titles(columns), TextOptions(encoding, may_be_cut_off=False)
    sheets = _open(name, content, options, titles, sheet)
    titled = [(each, header) for each in sheets if (header := titles.find_header(each.read_rows()))]
    while len(titled) > 1 and not any(_read_titled(*titled[0], titles)):  # A blank form.
        del titled[0]
    warnings: list[str] = []
    if titled:
        (first, header), others = titled[0], [other for other, _ in titled[1:]]
        lines = _read_titled(first, header, titles)
        warnings += titles.list_doubts(header.cells)
    elif sheets and titles.read_letters():
        lines, others = _read_titled(sheets[0], Header(0, []), titles), []
    elif named := " and ".join(f'"{title}"' for title in titles.named.values() if title):
        raise ConfigError(f"{name} has no row of titles with {named}. Copy the title, or give the column's letter.")
    elif sheets and any(map(lacks_product_title, islice(sheets[0].read_rows(), SAMPLE_ROWS))):
        raise ConfigError(f"{name} has no column that is known to hold articles. Name it with --column article=TITLE.")
    else:
        # With no titles to count, a comma may be part of an article or a number.
        sheets = _open(name, content, options._replace(delimiter=_NO_COMMA), titles, sheet)
        sheets = [each for each in sheets if any(map(any, each.read_rows()))]
        lines, others = _read_untitled(sheets[0]) if sheets else iter(()), sheets[1:]
    warnings += [f'The sheet "{other.name}" was not read. Quote it with --sheet.' for other in others]
    found = list(islice(lines, MAX_LINES + 1))
    if len(found) > MAX_LINES:
        raise ConfigError(f"{name} has over {MAX_LINES:,} lines. Split it, or export `offers` instead.")
    if not found:
        raise ConfigError(f"{name} has no line to quote. Put an article, a barcode or a description on each line.")
    return BuyerList(found, warnings)


def _open(name: str, content: bytes, options: TextOptions, titles: Titles, wanted: str | None) -> list[Sheet]:
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{name} is over {MAX_BYTES // 2**20} MiB. Save the list alone, without pictures.")
    readable = io.BytesIO(content)
    kind = identify(name, readable)
    if kind is not Content.TEXT and not kind.is_workbook:
        raise ConfigError(f"{name} is no list: it is {kind.value}. Save it as xlsx, xls, ods, CSV or plain lines.")
    sheets = open_sheets(name, readable, options, lambda rows: _has_columns(titles, rows))
    if wanted is None:
        return [sheet for sheet in sheets if not sheet.is_hidden]
    if chosen := [sheet for sheet in sheets if simplify(sheet.name) == simplify(wanted)]:
        return chosen
    names = ", ".join(f'"{sheet.name}"' for sheet in sheets if sheet.name) or "none"
    raise ConfigError(f'{name} has no sheet "{wanted}". Its sheets are: {names}.')


def _has_columns(titles: Titles, rows: Sequence[Row]) -> bool:
    """Whether a CSV's delimiter is the right one."""
    header = titles.find_header(rows)
    return header is not None and (len(header.cells) > 1 or not re.search("[;,|\t]", format_cell(header.cells[0])))


class _Entry(NamedTuple):
    """A row under titles."""

    number: int
    row: Row
    cells: dict[str, Cell]
    """For the fields that the list has a column for."""
    titles: Row
    columns: Columns

    def get(self, field: str) -> str:
        return _tidy(self.cells.get(field, ""))


def _read_titled(sheet: Sheet, header: Header, titles: Titles) -> Iterator[BuyerLine]:
    for entry in _join_wrapped(_list_entries(sheet, header, titles)):
        key, has_quantities = (
            entry.get("article") or entry.get("barcode") or entry.get("type"),
            "quantity" in entry.cells,
        )
        # In a list with quantities, a name alone is a heading or a signature.
        is_item = key or entry.get("quantity") or (entry.get("name") and not has_quantities)
        # Beside a quantity, `TOTAL 9000` is an article.
        is_keyed = key and (entry.get("quantity") or not has_quantities)
        filled = [key] if key else [cell for cell in entry.row if cell != ""]
        if is_item and not (is_total([key]) if is_keyed else _is_total(filled)):
            line = _read_titled_line(entry)
            if not sheet.name and entry.titles and any(entry.row[len(entry.titles) :]):
                line = line._replace(fault="The line has more cells than there are titles. Put 2,5 or 1,000 in quotes.")
            yield _doubt_if_hidden(line, entry.row)


def _list_entries(sheet: Sheet, header: Header, titles: Titles) -> Iterator[_Entry]:
    """Without what a printed form repeats on each page: the titles, the columns' numbers and the title block."""
    above, columns = header.cells, titles.read(header.cells) or titles.read_letters()
    for number, row in islice(enumerate(sheet.read_rows(), 1), header.last_row, None):
        cells = _pick_cells(row, columns)
        if cells.get("quantity") or cells.get("article"):  # A merged quantity is wanted once, not for each row.
            cells = _pick_cells(fill_merged(row), columns) | {f: cells[f] for f in cells.keys() & {"quantity"}}
        entry = _Entry(number, row, cells, above, columns)
        has_digits = any(map(str.isdigit, entry.get("article") + entry.get("barcode") + entry.get("quantity")))
        again = titles.read(row) if any(cells.values()) and not has_digits else {}
        if len(again) > 1 or again == columns:
            above, columns = row, again  # Another part of the list, perhaps with other columns.
        elif not _numbers_columns(entry) and not _is_title_block(entry):
            yield entry


def _pick_cells(row: Row, columns: Columns) -> dict[str, Cell]:
    return {
        field: row[place] if place < len(row) and _tidy(row[place]) not in _BLANK else ""
        for field, place in columns.items()
    }


def _numbers_columns(entry: _Entry) -> bool:
    texts = [text for cell in entry.row[: len(entry.titles)] if (text := _tidy(cell))]
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) <= 2]
    is_rising = len(numbers) == len(texts) and all(first < second for first, second in pairwise(numbers))
    return is_rising and numbers[:3] == [1, 2, 3]


def _is_title_block(entry: _Entry) -> bool:
    if "type" not in entry.cells or entry.get("name") or entry.get("position"):
        return False
    return not (entry.get("article") or entry.get("type")) or any(
        _TITLE_BLOCK.fullmatch(simplify(c)) for c in entry.row
    )


def _join_wrapped(entries: Iterator[_Entry]) -> Iterator[_Entry]:
    """In the standard form a long text goes on in the next rows, and sizes may be listed under one name."""
    lead: _Entry | None = None
    held: _Entry | None = None
    for entry in entries:
        is_new = "type" not in entry.cells or entry.get("position") or not any(entry.cells.values())
        if not is_new and entry.get("quantity") and lead and not (lead.get("article") and entry.get("article")):
            if held and held is not lead:
                yield held
            held = _join(lead, entry)._replace(number=entry.number)
        elif not is_new and held and _goes_on(held, entry):
            held = _join(held, entry)
            lead = None if held.get("quantity") else lead and held
        else:
            if held:
                yield held
            is_open = entry.get("name").endswith(":") or (entry.get("position") and entry.get("type"))
            held, lead = entry, entry if is_open and "quantity" in entry.cells and not entry.get("quantity") else None
    if held:
        yield held


def _goes_on(above: _Entry, entry: _Entry) -> bool:
    if entry.get("quantity") or entry.get("unit") or (above.get("article") and entry.get("article")):
        return False
    is_open = not entry.get("name") or above.get("name").endswith((",", "-")) or _GOES_ON.match(entry.get("name"))
    return "quantity" in entry.cells and any(above.cells.values()) and bool(is_open) and len(above.get("name")) < 1000


def _join(above: _Entry, below: _Entry) -> _Entry:
    cells = above.cells | {field: cell for field, cell in below.cells.items() if cell != ""}
    texts = {field: f"{above.get(field)} {below.get(field)}".strip() for field in ("name", "type")}
    return above._replace(
        row=below.row if below.get("quantity") else above.row,
        cells=cells | texts | {"brand": above.get("brand") or below.get("brand")},
    )


def _read_untitled(sheet: Sheet) -> Iterator[BuyerLine]:
    for number, row in enumerate(sheet.read_rows(), 1):
        cells = [cell for cell in row if format_cell(cell).strip().strip(",")]
        if cells and not _is_total(cells) and not (number <= SAMPLE_ROWS and has_loose_titles(cells)):
            yield _doubt_if_hidden(_read_untitled_line(number, cells), row)


def _doubt_if_hidden(line: BuyerLine, row: Row) -> BuyerLine:
    return line._replace(remark=f"{line.remark} Its row is hidden in the list.".strip()) if is_hidden(row) else line


def _is_total(cells: Sequence[Cell]) -> bool:
    """`Total 2` and `Total;2;100` are totals. `TOTAL;213770;2` is a brand, an article and a quantity."""
    parts = cells if len(cells) > 1 else re.split(r"[ ,]+(?=\d)", _tidy(cells[0]))
    is_brand = _tidy(parts[0]).casefold() == "total" and len(parts) > 2 and re.fullmatch(r"\d{4,}", _tidy(parts[1]))
    return not is_brand and is_total(parts[:1]) and is_total(parts)


def _read_titled_line(entry: _Entry) -> BuyerLine:
    item, line = _read_item(entry), BuyerLine(entry.number, [])
    key = entry.cells.get("article") or entry.cells.get("type") or entry.cells.get("barcode", "")
    try:
        if entry.get("quantity"):
            quantity, unit = _read_quantity(entry.cells["quantity"])
            item = item._replace(quantity=quantity, unit=unit or item.unit)
        elif "quantity" in entry.cells:
            line = line._replace(remark=_NO_QUANTITY)
        elif count := _count_designators(entry.get("designators")):
            item = item._replace(quantity=Decimal(count))
        is_named = item.article or item.barcode or item.name
        fault = _describe_damage(key) if is_named else "The line has no article, barcode or description."
    except BadRecordError as error:
        fault = str(error)
    return line._replace(items=[item], fault=fault, is_left_out=_is_not_fitted(entry))


def _read_item(entry: _Entry) -> RequestedItem:
    article, barcode, name = entry.get("article") or entry.get("type"), entry.get("barcode"), entry.get("name")
    if entry.get("article") and entry.get("type") not in ("", article):
        name = f"{name} {entry.get('type')}".strip()
    if article and is_rounded_number(barcode, max_decimals=20):
        barcode = ""
    if "suggestions" in entry.cells:  # A quote, in which the buyer may have written their choice.
        is_priced = Status.is_priced(entry.get("status"))
        suggestions, sku = format_cell(entry.cells["suggestions"]), entry.get("sku")
        article = find_accepted(suggestions, sku) or find_accepted(suggestions, article) or article
        if sku and not is_priced and not find_accepted(suggestions, sku):
            article = sku
    place = entry.columns.get("quantity", len(entry.titles))
    unit = entry.get("unit") or find_unit("".join(map(format_cell, entry.titles[place : place + 1])))
    return RequestedItem(article, entry.get("brand"), None, unit, barcode, name)


def _is_not_fitted(entry: _Entry) -> bool:
    """DNP is also a brand, so the bare word in a text counts only in a bill of materials."""
    if entry.get("not_fitted").casefold() not in ("", *_NO) or entry.get("fitted").casefold() in _NO:
        return True
    texts = [_tidy(cell)[:500] for place, cell in enumerate(entry.row) if cell and place != entry.columns.get("brand")]
    is_marked = _NOT_FITTED_WORD.search if "designators" in entry.cells else _NOT_FITTED_CELL.fullmatch
    return entry.get("status") == Status.LEFT_OUT or ("status" not in entry.cells and any(map(is_marked, texts)))


def _count_designators(text: str) -> int:
    """`R1, R4-R6` is four parts."""
    return sum(abs(int(last or first) - int(first)) + 1 for first, last in _DESIGNATORS.findall(text[:10_000]))


def _read_untitled_line(number: int, cells: Sequence[Cell]) -> BuyerLine:
    """`cells` are the filled ones. A lone one may hold all the fields, between spaces or commas."""
    items: list[RequestedItem] = []
    for order in _ORDERS:
        cuts = _cut(_tidy(cells[0]), len(order)) if len(cells) == 1 and "name" not in order else [cells]
        for parts in cuts:
            if len(parts) == len(order) and (item := _read_parts(dict(zip(order, parts, strict=True)))):
                items.append(item)
    items.sort(key=lambda item: (not item.name, not any(map(str.isdigit, item.article))))
    if len(cells) <= 3 and (described := _read_description(cells)):
        is_first = _is_prose(described.name) and not (items and items[0].name)
        items.insert(0 if is_first else len(items), described)
    if not items:
        fault = "The cells are not an article, a brand and a quantity above 0. Mend them, or give the columns titles."
        return BuyerLine(number, [RequestedItem(" ".join(map(_tidy, cells)))], fault)
    return BuyerLine(number, items, _describe_damage(cells[0]))


def _read_description(cells: Sequence[Cell]) -> RequestedItem | None:
    """The line as words, in which an article may stand. A bare number at their end may be a size, so it stays."""
    *texts, last = map(_tidy, cells)
    if not any(map(_LONG_WORD.search, (*texts, last))):
        return None
    if not texts and (found := _QUANTITY_AFTER_WORDS.fullmatch(last[:1000])):
        texts, last = [found[1]], found[2] or found[3]
    elif not texts or not _A_QUANTITY.fullmatch(last):
        return RequestedItem(name=" ".join([*texts, last]))
    with suppress(BadRecordError):
        quantity, unit = _read_quantity(cells[-1] if len(cells) > 1 else last)
        return RequestedItem(quantity=quantity, unit=unit, name=" ".join(texts))
    return None


def _is_prose(text: str) -> bool:
    """Too long for a brand, with or without an article."""
    words = _LONG_WORD.findall(text[:1000])
    return len(words) >= 3 or (len(words) == 2 and len(text.split()) >= 3 and not text.isascii())


def _cut(text: str, count: int) -> Iterator[list[str]]:
    """Each way to part the text into so many runs of words."""
    words = list(_WORD.finditer(text))
    if words and (count == 1 or len(words) <= _MAX_WORDS):
        for cuts in combinations(range(1, len(words)), count - 1):
            spans = pairwise((0, *cuts, len(words)))
            yield [text[words[first].start() : words[end - 1].end()].strip('"') for first, end in spans]


def _read_parts(parts: dict[str, Cell]) -> RequestedItem | None:
    item = RequestedItem(_tidy(parts["article"]), _tidy(parts.get("brand", "")), name=_tidy(parts.get("name", "")))
    if "name" in parts and (not _is_prose(item.name) or (len(parts) == 2 and _A_QUANTITY.fullmatch(item.article))):
        return None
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
    if isinstance(cell, Formula):
        raise BadRecordError(f"The quantity {UNCALCULATED}")
    text = format(cell, "f") if isinstance(cell, Decimal) else _tidy(cell)
    return parse_order_quantity(text, is_typed=isinstance(cell, str))


def _describe_damage(cell: Cell) -> str:
    if isinstance(cell, Formula):
        return f"The article {UNCALCULATED}"
    if isinstance(cell, DateText) or is_rounded_number(_tidy(cell), max_decimals=20):
        made = "a date" if isinstance(cell, DateText) else "a rounded number"
        return f"A spreadsheet has made {made} of this. Format the column as text, and type it again."
    return ""


def _tidy(cell: Cell) -> str:
    """Without the characters that come unseen with pasted text, or the apostrophe that marks a cell as text."""
    return "".join(filter(str.isprintable, " ".join(format_cell(cell).split()))).removeprefix("'")
