"""Reads a buyer's list as they keep it: a workbook, CSV or plain lines, with or without titles."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from ingestion_assets.offers.quotes.lines import BuyerLine, read_titled, read_untitled
from ingestion_assets.offers.quotes.titles import ListHeader, find_header, has_loose_titles, list_doubts, read_header
from resources.errors import ConfigError
from resources.formats.content import Content, identify
from resources.formats.tables.cells import Sheet, format_cell
from resources.formats.tables.delimited import SAMPLE_ROWS, TextOptions
from resources.formats.tables.reader import open_table
from resources.formats.text import open_text

MAX_LINES = 10_000
MAX_BYTES = 20 * 1024 * 1024

_TOTAL = re.compile(r"(итого|всего|(sub|grand )?total)\b[\w\s:.,]*", re.IGNORECASE)
_NO_COMMA = ";\t|"


class BuyerList(NamedTuple):
    lines: list[BuyerLine]
    warnings: list[str]


def read_list(file: Path, encoding: str | None = None) -> BuyerList:
    sheets = _open(file, TextOptions(encoding))
    titled = [(sheet, header) for sheet in sheets if (header := find_header(sheet.read_rows()))]
    warnings: list[str] = []
    if titled:
        sheet, header = titled[0]
        lines, others = _read_titled(sheet, header), [other for other, _ in titled[1:]]
        warnings += list_doubts(header)
    else:
        # With no titles to count, a comma may be part of an article or a number.
        sheets = [sheet for sheet in _open(file, TextOptions(encoding, _NO_COMMA)) if any(map(any, sheet.read_rows()))]
        lines, others = _read_untitled(sheets[0]) if sheets else iter(()), sheets[1:]
    warnings += [f'The sheet "{other.name}" was not read. A quote is for one sheet.' for other in others]
    found = list(islice(lines, MAX_LINES + 1))
    if len(found) > MAX_LINES:
        raise ConfigError(f"{file} has over {MAX_LINES:,} lines. Split it, or export `offers` instead.")
    if not found:
        raise ConfigError(f"{file} has no line to quote. Put an article or a barcode on each line.")
    return BuyerList(found, warnings)


def _open(file: Path, options: TextOptions) -> list[Sheet]:
    try:
        with file.open("rb") as opened:
            content = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{file} cannot be read: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{file} is over {MAX_BYTES // 2**20} MiB. Save the list alone, without pictures.")
    readable: IO[bytes] = io.BytesIO(content)
    kind = identify(str(file), readable)
    if kind is Content.TEXT:
        # A typed list may end in a short line, which the reader would take for a download that was cut off.
        with open_text(str(file), readable, options.encoding) as text:
            readable, options = io.BytesIO(f"{text.read()}\n".encode()), options._replace(encoding="utf-8")
    elif not kind.is_workbook:
        raise ConfigError(f"{file} is no list: it is {kind.value}. Save it as xlsx, xls, ods, CSV or plain lines.")
    sheets = open_table(str(file), readable, options, lambda rows: find_header(rows) is not None)
    return [sheet for sheet in sheets if not sheet.is_hidden]


def _read_titled(sheet: Sheet, header: ListHeader) -> Iterator[BuyerLine]:
    for number, row in islice(enumerate(sheet.read_rows(), 1), header.number, None):
        cells = {field: row[place] if place < len(row) else "" for field, place in header.columns.items()}
        filled = {field for field, cell in cells.items() if format_cell(cell).strip()}
        key = cells.get("article") or cells.get("barcode") or ""
        again = read_header(number, row) if any(row) and not any(map(str.isdigit, format_cell(key))) else None
        if again and (len(again.columns) > 1 or again.columns == header.columns):
            header = again  # Another part of the list, perhaps with other columns.
            continue
        # In a list with quantities, a name alone is a heading or a signature.
        is_item = filled & {"article", "barcode", "quantity"} or ("name" in filled and "quantity" not in cells)
        if is_item and not _is_total([key, *row]):
            line = read_titled(number, cells | {"unit": cells.get("unit") or header.unit})
            if not sheet.name and any(row[len(header.titles) :]):
                line = line._replace(fault="The line has more cells than there are titles. Put 2,5 or 1,000 in quotes.")
            yield line


def _read_untitled(sheet: Sheet) -> Iterator[BuyerLine]:
    for number, row in enumerate(sheet.read_rows(), 1):
        cells = [cell for cell in row if format_cell(cell).strip().strip(",")]
        if cells and not _is_total(cells) and not (number <= SAMPLE_ROWS and has_loose_titles(cells)):
            yield read_untitled(number, cells)


def _is_total(cells: Sequence[object]) -> bool:
    """Whether the first text is a word such as Total."""
    texts = (text for cell in cells if (text := str(cell).strip()))
    return bool(_TOTAL.fullmatch(next(texts, "")))
