"""Reads the workbooks that are one document: ods, and the XML of Excel 2003 and the HTML that shops name `.xls`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from html.parser import HTMLParser
from typing import IO
from xml.etree.ElementTree import Element, iterparse

from resources.formats.tables.workbooks import (
    MAX_COLUMNS,
    Area,
    Cell,
    DateText,
    Formula,
    NumberFormat,
    OversizeError,
    Sheet,
    StoredRow,
    lay_out,
    put_cell,
    read_number,
    read_shown,
)

_MAX_CELLS_HELD = 30_000_000
_MAX_ROWS_HELD = 2**20
_MAX_COPIED_ROWS = 50_000

_TABLE, _OFFICE, _TEXT, _STYLE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office", "text", "style")
)
_ODS_SPACES = {f"{_TEXT}s": " ", f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
_ODS_ERROR = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type", "error"

_SS = "{urn:schemas-microsoft-com:office:spreadsheet}"
_NAMED_FORMATS = {"Percent": "0.00%", "Fixed": "0.00", "Euro Currency": "[$€]0.00"}

_NOT_SHOWN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_HTML_SPACES = re.compile(r"[ \t\r\n]+")
_HTML_DATE = re.compile(r"\d+([./-])\w+\1(\d\d|\d{4})( .*:.*)?")
_HTML_BLOCKS = ("br", "p", "div", "li", "h1", "h2", "h3", "h4", "caption")
_HTML_CODE = ("script", "style", "title", "xml", "comment")


class _Book:
    """Collects the sheets of a document, a cell at a time."""

    def __init__(self) -> None:
        self.sheets: list[Sheet] = []
        self.row_number = self._size = self._copies = 0
        self.cells: list[Cell] = []
        self._rows: list[StoredRow] = []
        self._merged: list[Area] = []

    def add_cell(self, index: int, cell: Cell, height: int = 1, width: int = 1) -> None:
        if cell != "":
            put_cell(self.cells, index, cell)
            if height > 1 or width > 1:
                self._merged.append(Area(range(self.row_number, self.row_number + height), range(index, index + width)))

    def end_row(self, *, is_hidden: bool, level: int = 0, times: int = 1) -> None:
        """An empty row that is repeated to the end of the sheet is kept once."""
        if times < 1:
            raise ValueError(f"a row is repeated {times} times")
        kept = times if self.cells else 1
        self._copies += kept - 1
        if self._copies > _MAX_COPIED_ROWS:
            raise OversizeError(f"repeats row {self.row_number + 1} past the limit of {_MAX_COPIED_ROWS:,} copies")
        self._size += len(self.cells) * kept
        if self._size > _MAX_CELLS_HELD or (self.cells and len(self._rows) + kept > _MAX_ROWS_HELD):
            raise OversizeError(f"is over the limit of {_MAX_ROWS_HELD:,} rows or {_MAX_CELLS_HELD:,} cells")
        self._rows += (StoredRow(self.row_number + copy, self.cells, is_hidden, level) for copy in range(kept))
        self.row_number, self.cells = self.row_number + times, []

    def end_sheet(self, name: str, *, is_hidden: bool = False) -> None:
        self.sheets.append(Sheet(name, partial(lay_out, self._rows, self._merged), is_hidden))
        self.row_number, self._rows, self._merged = 0, [], []


def open_ods(content: IO[bytes]) -> list[Sheet]:
    """From its `content.xml`."""
    book, level, hiding_styles = _Book(), 0, set()
    for event, element in iterparse(content, ("start", "end")):
        if element.tag == f"{_TABLE}table-row-group":
            level += 1 if event == "start" else -1
        elif event == "start":
            continue
        elif element.tag == f"{_TABLE}table-row":
            index = 0
            for each in element:
                cell, times = _read_ods_cell(each), int(each.get(f"{_TABLE}number-columns-repeated", 1))
                spans = [int(each.get(f"{_TABLE}number-{way}-spanned", 1)) for way in ("rows", "columns")]
                for copy in range(times if cell != "" else 0):
                    book.add_cell(index + copy, cell, *spans)
                index += times
            is_hidden = element.get(f"{_TABLE}visibility", "visible") != "visible"
            book.end_row(is_hidden=is_hidden, level=level, times=int(element.get(f"{_TABLE}number-rows-repeated", 1)))
            element.clear()
        elif element.tag == f"{_TABLE}table":
            name, style = element.get(f"{_TABLE}name", ""), element.get(f"{_TABLE}style-name", "")
            book.end_sheet(name, is_hidden=style in hiding_styles)
        elif element.tag == f"{_STYLE}style" and any(each.get(f"{_TABLE}display") == "false" for each in element):
            hiding_styles.add(element.get(f"{_STYLE}name"))
    return book.sheets


def _read_ods_cell(cell: Element) -> Cell:
    shown = "\n".join("".join(_read_ods_text(paragraph)) for paragraph in cell.findall(f"{_TEXT}p"))
    if _ODS_ERROR in cell.items():
        return ""
    match cell.get(f"{_OFFICE}value-type"):
        case "float" | "currency" | "percentage" if value := cell.get(f"{_OFFICE}value"):
            return read_shown(read_number(value), shown, cell.get(f"{_OFFICE}currency"))
        case "date":
            return DateText(cell.get(f"{_OFFICE}date-value", shown).replace("T", " ").removesuffix(" 00:00:00"))
        case "time":
            return DateText(shown)
        case "boolean":
            return cell.get(f"{_OFFICE}boolean-value", shown).upper()
        case "string":
            return shown or cell.get(f"{_OFFICE}string-value", "")
    formula = cell.get(f"{_TABLE}formula")
    return Formula(formula.removeprefix("of:")) if formula and not len(cell) else shown


def _read_ods_text(element: Element) -> Iterator[str]:
    yield _ODS_SPACES.get(element.tag, "") * min(int(element.get(f"{_TEXT}c", 1)), 100) + (element.text or "")
    for child in element:
        yield from _read_ods_text(child)
        yield child.tail or ""


def open_excel_2003(content: IO[bytes]) -> list[Sheet]:
    book, column = _Book(), 0
    formats: dict[str | None, NumberFormat] = {None: NumberFormat("")}
    column_styles: dict[int, str | None] = {}
    for _, element in iterparse(content):
        style, place = element.get(f"{_SS}StyleID"), element.get(f"{_SS}Index")
        if element.tag == f"{_SS}Style":
            codes = [each.get(f"{_SS}Format", "") for each in element.findall(f"{_SS}NumberFormat")]
            inherited = formats.get(element.get(f"{_SS}Parent"), formats[None])
            own = NumberFormat(_NAMED_FORMATS.get(codes[0], codes[0])) if codes else inherited
            formats[element.get(f"{_SS}ID", "")] = own
        elif element.tag == f"{_SS}Column":
            first = int(place) - 1 if place else column
            column = min(first + 1 + int(element.get(f"{_SS}Span", 0)), MAX_COLUMNS)
            column_styles |= dict.fromkeys(range(max(first, 0), column), style)
        elif element.tag == f"{_SS}Row":
            book.row_number, index = int(place) - 1 if place else book.row_number, 0
            for each in element.findall(f"{_SS}Cell"):
                index = int(each.get(f"{_SS}Index", index + 1)) - 1
                number_format = formats.get(each.get(f"{_SS}StyleID") or style or column_styles.get(index))
                height, width = (1 + int(each.get(f"{_SS}Merge{way}", 0)) for way in ("Down", "Across"))
                book.add_cell(index, _read_2003_cell(each, number_format or formats[None]), height, width)
                index += width
            book.end_row(is_hidden=element.get(f"{_SS}Hidden") == "1", times=1 + int(element.get(f"{_SS}Span", 0)))
            element.clear()
        elif element.tag == f"{_SS}Worksheet":
            is_hidden = "Hidden" in element.findtext("{*}WorksheetOptions/{*}Visible", "")
            book.end_sheet(element.get(f"{_SS}Name", ""), is_hidden=is_hidden)
            column, column_styles = 0, {}
    return book.sheets


def _read_2003_cell(cell: Element, number_format: NumberFormat) -> Cell:
    data, formula = cell.find(f"{_SS}Data"), cell.get(f"{_SS}Formula")
    text, kind = ("", None) if data is None else ("".join(data.itertext()), data.get(f"{_SS}Type"))
    if formula and not text and kind != "String":
        return Formula(formula)
    if kind == "Number":
        with suppress(ValueError):  # Programs that write it by hand call anything a number.
            return number_format.show(read_number(text))
    if kind == "DateTime":
        return DateText(text.replace("T", " ").removesuffix(".000").removesuffix(" 00:00:00"))
    return {"Error": "", "Boolean": str(text == "1").upper()}.get(kind or "", text)


def open_html(text: IO[str]) -> list[Sheet]:
    """One sheet, as a spreadsheet makes of a page: its tables one below another, and the text between them."""
    page = _Page()
    page.feed(text.read())
    page.close()
    if page.open_tables > 0:
        raise ValueError("its table has no end")
    page.book.end_sheet("")
    return page.book.sheets


class _Page(HTMLParser):
    """A cell or a row ends where the next starts, since their end tags may be left out."""

    def __init__(self) -> None:
        super().__init__()
        self.book = _Book()
        self.open_tables = 0
        self._texts: list[str] = []
        self._cell: dict[str, str | None] | None = None
        self._row: dict[str, str | None] | None = None
        self._index = 0
        self._covered_until: dict[int, int] = {}
        """By column, the first row below the cell that is merged down it."""
        self._is_in_code = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._pass_tag(tag, opens=True)
        if tag == "tr":
            self._row = dict(attrs)
        elif tag in ("td", "th"):
            self._cell, self._row = dict(attrs), self._row or {}

    def handle_endtag(self, tag: str) -> None:
        self._pass_tag(tag, opens=False)

    def handle_data(self, data: str) -> None:
        if not self._is_in_code:
            self._texts.append(_HTML_SPACES.sub(" ", data))

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        """A browser takes `<![` for the start of a comment. Python's parser asserts on all but a few words there."""
        return self.parse_bogus_comment(i)

    def _pass_tag(self, tag: str, *, opens: bool) -> None:
        if tag in _HTML_CODE:
            self._is_in_code = opens
        elif tag in ("td", "th"):
            self._end_cell()
        elif tag in ("tr", "table") or (tag in _HTML_BLOCKS and self._row is None):
            self._end_cell()
            if self._row is not None or self.book.cells:
                row = self._row or {}
                self.book.end_row(is_hidden="hidden" in row or bool(_NOT_SHOWN.search(row.get("style") or "")))
            self._row, self._index = None, 0
            if tag == "table":
                self.open_tables, self._covered_until = self.open_tables + (1 if opens else -1), {}
        elif tag in _HTML_BLOCKS:
            self._texts.append("\n")

    def _end_cell(self) -> None:
        shown, attributes = "".join(self._texts).strip(), self._cell
        self._texts, self._cell = [], None
        if attributes is None:
            self.book.add_cell(0, shown if self._row is None else "")
            return
        while self._covered_until.get(self._index, 0) > self.book.row_number:
            self._index += 1
        spans = (attributes.get(name) or "" for name in ("rowspan", "colspan"))
        height, width = (max(int(span), 1) if span.isdecimal() else 1 for span in spans)
        cell: Cell = shown
        # Excel and LibreOffice keep the stored number beside the shown one. To them a date is a number too.
        if (stored := attributes.get("x:num") or attributes.get("sdval")) and not _HTML_DATE.fullmatch(shown):
            cell = read_shown(read_number(stored), shown)
        self.book.add_cell(self._index, cell, height, width)
        columns = range(self._index, min(self._index + width, MAX_COLUMNS))
        self._covered_until |= dict.fromkeys(columns if height > 1 else (), self.book.row_number + height)
        self._index += width
