"""Reads a buyer's list as they keep it: a workbook, CSV or plain lines, with or without titles."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import combinations, islice, pairwise
from pathlib import Path
from typing import IO, NamedTuple

from resources.errors import BadRecordError, ConfigError
from resources.formats.content import Content, identify
from resources.formats.tables.csv import SAMPLE_ROWS, TextOptions
from resources.formats.tables.sheets import SURE, Header, find_header, open_sheets
from resources.formats.tables.vocabulary import is_total, rank_title
from resources.formats.tables.workbooks import Cell, DateText, Row, Sheet, format_cell, format_column
from resources.sources.values import is_rounded_number, parse_order_quantity

MAX_LINES = 10_000
_MAX_BYTES = 20 * 1024 * 1024

# A maker's article is known to every supplier, and a code perhaps only to the buyer.
_KNOWN_AS = {"article": ("article", "sku"), "quantity": ("order_quantity",)}
_UNIT_IN_TITLE = re.compile(r"[,(\s](к?м|кг|т|уп|тыс\.? ?шт|k?m|kg|t)\.?\)?$", re.IGNORECASE)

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
_PART_OF_AN_ARTICLE = re.compile(r"0\d")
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


class BuyerList(NamedTuple):
    lines: list[BuyerLine]
    warnings: list[str]


def read_list(file: Path, encoding: str | None = None) -> BuyerList:
    content, options = _load(file), TextOptions(encoding, may_be_cut_off=False)

    def list_sheets(options: TextOptions) -> list[Sheet]:
        return [sheet for sheet in open_sheets(str(file), content, options, _find_header) if not sheet.is_hidden]

    titled = [(sheet, header) for sheet in list_sheets(options) if (header := _find_header(sheet.read_rows()))]
    warnings: list[str] = []
    if titled:
        sheet, header = titled[0]
        lines, others = _read_titled(sheet, header), [other for other, _ in titled[1:]]
        warnings += _list_doubts(header.cells)
    else:
        # With no titles to count, a comma may be part of an article or a number.
        sheets = [s for s in list_sheets(options._replace(delimiter=_NO_COMMA)) if any(map(any, s.read_rows()))]
        lines, others = _read_untitled(sheets[0]) if sheets else iter(()), sheets[1:]
    warnings += [f'The sheet "{other.name}" was not read. A quote is for one sheet.' for other in others]
    found = list(islice(lines, MAX_LINES + 1))
    if len(found) > MAX_LINES:
        raise ConfigError(f"{file} has over {MAX_LINES:,} lines. Split it, or export `offers` instead.")
    if not found:
        raise ConfigError(f"{file} has no line to quote. Put an article or a barcode on each line.")
    return BuyerList(found, warnings)


def _load(file: Path) -> IO[bytes]:
    try:
        with file.open("rb") as opened:
            content = opened.read(_MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{file} cannot be read: {error.strerror}. Check the path.") from None
    if len(content) > _MAX_BYTES:
        raise ConfigError(f"{file} is over {_MAX_BYTES // 2**20} MiB. Save the list alone, without pictures.")
    readable = io.BytesIO(content)
    kind = identify(str(file), readable)
    if kind is not Content.TEXT and not kind.is_workbook:
        raise ConfigError(f"{file} is no list: it is {kind.value}. Save it as xlsx, xls, ods, CSV or plain lines.")
    return readable


def _find_header(rows: Iterable[Row]) -> Header | None:
    """The first row to name a product and a quantity, or else the one that names the most. A heading may name one."""

    def score(header: Header) -> float:
        columns = _read_titles(header.cells)
        return SURE if "quantity" in columns else len(columns)

    return find_header(islice(rows, SAMPLE_ROWS), score)


def _read_titles(row: Row) -> dict[str, int]:
    """The column of each field. Empty if the row is no header."""
    columns = _assign_columns(row)
    is_phrase = sum(cell != "" for cell in row) == 1 and _has_loose_titles(row)
    return columns if columns.keys() & {"article", "barcode"} and not is_phrase else {}


def _has_loose_titles(row: Row) -> bool:
    """Whether the row names a quantity and another field, even in one cell, as `Артикул Количество` does."""
    cells = [format_cell(cell) for cell in row if cell != ""]
    columns = _assign_columns(cells[0][:200].split() if len(cells) == 1 else cells)
    return "quantity" in columns and len(columns) > 1


def _assign_columns(row: Row) -> dict[str, int]:
    columns: dict[str, int] = {}
    for field in ("barcode", "article", "quantity", "brand", "unit", "name"):
        if best := [place for place in _list_candidates(row, field) if place not in columns.values()]:
            columns[field] = best[0]
    return columns


def _list_candidates(row: Row, field: str) -> list[int]:
    """The places of the titles that suit the field, the best first."""
    ranked = [(rank, place) for place, cell in enumerate(row) if cell and (rank := _rank(format_cell(cell), field))]
    return [place for _, place in sorted(ranked)]


def _rank(title: str, field: str) -> tuple[int, ...]:
    """Lower is surer. Empty for an unsuitable title: one with digits is an article, one with a delimiter is several."""
    title = title[:200].partition("(")[0]
    if re.search(
        r"[;|\t]" if field in ("quantity", "unit") else r"[;|\t,]|(?<!ean)(?<!ean-)\b\d", title, re.IGNORECASE
    ):
        return ()
    for order, known_as in enumerate(_KNOWN_AS.get(field, (field,))):
        if (rank := rank_title(title, known_as)) is not None:
            return (order, rank)
    return ()


def _list_doubts(titles: Row) -> Iterator[str]:
    columns = _read_titles(titles)
    if "quantity" not in columns and len(titles) > len(columns):
        yield "No column is titled Quantity, so each line is quoted for 1."
    for field in ("article", "quantity"):
        if field in columns and len(_list_candidates(titles, field)) > 1:
            letter, title = format_column(columns[field]), _tidy(titles[columns[field]])
            yield f'Several columns could be the {field}. It was read from {letter}, "{title}".'


def _find_unit(titles: Row, columns: dict[str, int]) -> str:
    """The unit in a title such as `Quantity, km`. `pcs` is passed over, as lists say that whatever they hold."""
    title = format_cell(titles[columns["quantity"]]) if "quantity" in columns else ""
    return found[1] if (found := _UNIT_IN_TITLE.search(title[:200].strip())) else ""


def _read_titled(sheet: Sheet, header: Header) -> Iterator[BuyerLine]:
    titles, columns = header.cells, _read_titles(header.cells)
    for number, row in islice(enumerate(sheet.read_rows(), 1), header.last_row, None):
        cells = {field: row[place] if place < len(row) else "" for field, place in columns.items()}
        filled = {field for field, cell in cells.items() if format_cell(cell).strip()}
        key = cells.get("article") or cells.get("barcode") or ""
        again = _read_titles(row) if any(row) and not any(map(str.isdigit, format_cell(key))) else {}
        if len(again) > 1 or again == columns:
            titles, columns = row, again  # Another part of the list, perhaps with other columns.
            continue
        # In a list with quantities, a name alone is a heading or a signature.
        is_item = filled & {"article", "barcode", "quantity"} or ("name" in filled and "quantity" not in cells)
        # Beside a quantity, `TOTAL 9000` is an article.
        is_keyed = key and ("quantity" in filled or "quantity" not in cells)
        if is_item and not (is_total([key]) if is_keyed else _is_total([key] if key else [c for c in row if c != ""])):
            line = _read_titled_line(number, cells | {"unit": cells.get("unit") or _find_unit(titles, columns)})
            if not sheet.name and any(row[len(titles) :]):
                line = line._replace(fault="The line has more cells than there are titles. Put 2,5 or 1,000 in quotes.")
            yield line


def _read_untitled(sheet: Sheet) -> Iterator[BuyerLine]:
    for number, row in enumerate(sheet.read_rows(), 1):
        cells = [cell for cell in row if format_cell(cell).strip().strip(",")]
        if cells and not _is_total(cells) and not (number <= SAMPLE_ROWS and _has_loose_titles(cells)):
            yield _read_untitled_line(number, cells)


def _is_total(cells: Sequence[Cell]) -> bool:
    """`Total 2` and `Total;2;100` are totals. `TOTAL;213770;2` is a brand, an article and a quantity."""
    parts = cells if len(cells) > 1 else re.split(r"[ ,]+(?=\d)", _tidy(cells[0]))
    is_brand = _tidy(parts[0]).casefold() == "total" and len(parts) > 2 and re.fullmatch(r"\d{4,}", _tidy(parts[1]))
    return not is_brand and is_total(parts[:1]) and is_total(parts)


def _read_titled_line(number: int, cells: dict[str, Cell]) -> BuyerLine:
    """`cells` has the fields for which the list has a column."""
    texts = {field: _tidy(cell) for field, cell in cells.items()}
    given = texts.pop("quantity", None)
    item = RequestedItem(quantity=None, **texts)
    if item.article and is_rounded_number(item.barcode, max_decimals=20):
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


def _read_untitled_line(number: int, cells: Sequence[Cell]) -> BuyerLine:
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
    return parse_order_quantity(_tidy(cell), is_typed=isinstance(cell, str))


def _describe_damage(cell: Cell) -> str:
    if isinstance(cell, DateText) or is_rounded_number(_tidy(cell), max_decimals=20):
        made = "a date" if isinstance(cell, DateText) else "a rounded number"
        return f"A spreadsheet has made {made} of this. Format the column as text, and type it again."
    return ""


def _tidy(cell: Cell) -> str:
    """Without the characters that come unseen with pasted text, or the apostrophe that marks a cell as text."""
    return "".join(filter(str.isprintable, " ".join(format_cell(cell).split()))).removeprefix("'")
