"""Reads xlsx and xls.

An xlsx is read as a stream of XML. The libraries that are quick give no formats or hidden rows, and openpyxl takes
several times as long, rounds numbers of over 15 digits, and cannot open the files of 1C.
"""

import io
import posixpath
import re
import struct
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, parse

import xlrd

from resources.formats.content import UnreadableFileError
from resources.formats.tables.workbooks import (
    Area,
    Cell,
    DateText,
    Formula,
    NumberFormat,
    Row,
    Sheet,
    StoredRow,
    lay_out,
    parse_column,
    put_cell,
    read_number,
)
from resources.formats.text import detect_encoding

# Those that a file does not spell out, and that matter here. The built-in currency is the viewer's own.
_BUILT_IN_FORMATS = {2: "0.00", 9: "0%", 10: "0.00%"} | dict.fromkeys(
    [*range(14, 23), *range(27, 37), 45, 46, 47, *range(50, 59)], "d"
)
_READ_BYTES = 1024 * 1024
_LONGEST_MATCH = 100
_PARSE_BYTES = 8 * 1024
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d+):([A-Z]{1,3})(\d+)["']""")
_CALCULATED = re.compile(rb"f>\s*<(?:\w+:)?v>(?:0[^<]|[^0<])")
_ESCAPE = re.compile("_x(00[0-9A-Fa-f]{2})_")
_TRUE = ("1", "true")
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_WESTERN_CODE_PAGE = 1252
_FORMULA_RECORD, _SHARED_FORMULA_RECORD, _BLANK_CELLS_RECORD = 0x06, 0x4BC, 0xBE
_EMPTY_RESULT = re.compile(rb"\x03.{5}\xff\xff", re.DOTALL)
_ZERO_RESULT, _CALCULATE_ON_LOAD = bytes(8), 0x02
_EMPTY_TEXT_TOKEN = b"\x17\x00"

_Places = set[tuple[int, int]]
"""Cells, by row and column."""


class _Styles:
    """Makes a cell of a number, by the index of its style."""

    def __init__(self, format_ids: Iterable[int], codes: Mapping[int, str], *, counts_from_1904: bool) -> None:
        formats = {key: NumberFormat(code) for key, code in {**_BUILT_IN_FORMATS, **codes}.items()}
        self._formats = {style: formats[key] for style, key in enumerate(format_ids) if key in formats}
        self._counts_from_1904 = counts_from_1904

    def read(self, stored: str | float, style: int) -> Cell:
        number_format = self._formats.get(style)
        if number_format is None:
            return read_number(stored)
        return self.read_date(stored) if number_format.is_date else number_format.show(read_number(stored))

    def read_date(self, stored: str | float) -> Cell:
        if not 0 <= float(stored) < 2_900_000:
            return read_number(stored)
        moment = xlrd.xldate_as_datetime(float(stored), self._counts_from_1904)
        return DateText(moment.time() if float(stored) < 1 else str(moment).removesuffix(" 00:00:00"))


class Xlsx:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        self._book = self._parse("xl/workbook.xml")
        self._parts = {
            link.get("Id"): (link.attrib["Type"].rpartition("/")[2], posixpath.join("/xl", link.attrib["Target"]))
            for link in self._parse("xl/_rels/workbook.xml.rels")
        }
        paths = {"styles": "xl/styles.xml", "sharedStrings": "xl/sharedStrings.xml"} | dict(self._parts.values())
        styles = self._parse(paths["styles"]) if self._find(paths["styles"]) else Element("")
        self._styles = _Styles(
            [int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf")],
            {int(each.attrib["numFmtId"]): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")},
            counts_from_1904=self._is_set("workbookPr", "date1904"),
        )
        strings = self._stream(paths["sharedStrings"], "*", "si") if self._find(paths["sharedStrings"]) else ()
        self._strings = list(map(_read_text, strings))

    def list_sheets(self) -> Iterator[Sheet]:
        for sheet in self._book.iterfind("{*}sheets/*"):
            links = [self._parts.get(value) for key, value in sheet.items() if key.endswith("}id")]
            for path in (link[1] for link in links if link and link[0] == "worksheet"):
                is_hidden = sheet.get("state", "visible") != "visible"
                yield Sheet(sheet.get("name", ""), partial(self._read_rows, path), is_hidden)

    def _read_rows(self, path: str) -> Iterator[Row]:
        """Merged cells are listed after the rows, so a quick pass finds them first. It checks the checksum too."""
        merged: set[tuple[bytes, ...]] = set()
        is_calculated = not self._is_set("calcPr", "fullCalcOnLoad")
        with self._open(path) as content:
            end = b""
            while chunk := content.read(_READ_BYTES):
                text, end = end + chunk, chunk[-_LONGEST_MATCH:]
                is_calculated = is_calculated or bool(_CALCULATED.search(text))
                merged.update(_MERGE.findall(text))
        areas = [
            Area(range(int(top) - 1, int(bottom)), range(parse_column(left.decode()), parse_column(right.decode()) + 1))
            for left, top, right, bottom in sorted(merged)
        ]
        return lay_out(self._read_stored(path, is_calculated), areas)

    def _read_stored(self, path: str, is_calculated: bool) -> Iterator[StoredRow]:
        """A program that does not calculate leaves each formula's value out, or writes 0 for all of them."""
        number, strings, read_styled = 0, self._strings, self._styles.read
        for row in self._stream(path, "*/{*}sheetData", "row"):
            number, index = int(row.get("r") or number + 1), -1
            value_tag, formula_tag = row.tag[:-3] + "v", row.tag[:-3] + "f"
            cells: list[Cell] = []
            for element in row:
                place, kind, value = element.get("r"), element.get("t", "n"), element.findtext(value_tag)
                index = parse_column(place.rstrip("0123456789")) if place else index + 1
                cell: Cell
                if kind == "s" and value:
                    cell = strings[int(value)]
                elif kind == "n" and value and (is_calculated or value != "0"):
                    cell = read_styled(value, int(element.get("s") or 0))
                elif not len(element):
                    continue
                elif kind == "inlineStr" and element[-1].tag.endswith("}is"):
                    cell = _read_text(element[-1])
                else:
                    cell = self._read_unusual(element, kind, value, element.findtext(formula_tag))
                if cell != "" and index == len(cells):
                    cells.append(cell)
                elif cell != "":
                    put_cell(cells, index, cell)
            is_hidden = row.get("hidden") in _TRUE or (row.get("ht") == "0" and row.get("customHeight") in _TRUE)
            yield StoredRow(number - 1, cells, is_hidden, int(row.get("outlineLevel", 0)))

    def _read_unusual(self, element: Element, kind: str, value: str | None, formula: str | None) -> Cell:
        if formula is not None and (kind == "n" or value is None):
            return Formula(f"={formula}")
        if not value or kind == "e":
            return ""
        if kind == "n":
            return self._styles.read(value, int(element.get("s") or 0))
        if kind == "d":
            return DateText(value.replace("T", " ").removesuffix("Z").removesuffix(" 00:00:00"))
        return str(value in _TRUE).upper() if kind == "b" else value

    def _is_set(self, tag: str, attribute: str) -> bool:
        return any(element.get(attribute) in _TRUE for element in self._book.iterfind(f"{{*}}{tag}"))

    def _find(self, path: str) -> str | None:
        """1C spells a part's name in another case than its link does."""
        return self._members.get(posixpath.normpath(path).lstrip("/").lower())

    def _open(self, path: str) -> IO[bytes]:
        return self._archive.open(self._find(path) or path)

    def _parse(self, path: str) -> Element:
        with self._open(path) as content:
            return parse(content).getroot()

    def _stream(self, path: str, parent: str, tag: str) -> Iterator[Element]:
        """Takes the finished elements out of the tree as it grows, which is twice as fast as `iterparse`."""
        builder = TreeBuilder()
        document, parser = builder.start("", {}), XMLParser(target=builder)
        with self._open(path) as content:
            while chunk := content.read(_PARSE_BYTES):
                parser.feed(chunk)
                if (holder := document.find(parent)) is not None:
                    finished, holder[:-1] = holder[:-1], []
                    yield from (element for element in finished if element.tag.endswith(tag))
        parser.close()
        yield from (element for element in document.iterfind(f"{parent}/*") if element.tag.endswith(tag))


def _read_text(item: Element) -> str:
    """Plain or in runs, and without its phonetic guide."""
    if len(item) == 1 and not len(item[0]):
        text = item[0].text or ""
    else:
        text = "".join(part.text or "" for path in ("{*}t", "{*}r/{*}t") for part in item.iterfind(path))
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


def open_xls(name: str, content: bytes, encoding: str | None) -> list[Sheet]:
    """`encoding` matters only to Excel 95, as later versions hold Unicode."""
    book, uncalculated = _load_xls(name, content, None)
    if book.biff_version < 80 and (encoding or book.codepage in (None, _WESTERN_CODE_PAGE)):
        # Such a file need not name its code page, and many a program names the western one whatever it writes.
        texts = (str(cell) for sheet in book for row in range(sheet.nrows) for cell in sheet.row_values(row))
        sample = "\n".join([*book.sheet_names(), *islice((text for text in texts if not text.isascii()), 200)])
        book, _ = _load_xls(name, content, encoding or detect_encoding(sample.encode(book.encoding, "replace")))
    codes = {each.format_key: each.format_str for each in book.format_list}
    styles = _Styles([style.format_key for style in book.xf_list], codes, counts_from_1904=bool(book.datemode))
    return [
        Sheet(sheet.name, partial(_read_xls_rows, sheet, styles, formulas), bool(sheet.visibility))
        for sheet, formulas in zip(book, uncalculated, strict=True)
    ]


def _load_xls(name: str, content: bytes, encoding: str | None) -> tuple[Any, list[_Places]]:
    """The workbook, and each sheet's formulas that were never calculated."""
    options = {"on_demand": True, "ragged_rows": True, "ignore_workbook_corruption": True, "logfile": io.StringIO()}
    open_book = partial(xlrd.open_workbook, file_contents=content, encoding_override=encoding, **options)
    try:
        with suppress(Exception), open_book(formatting_info=True) as book:
            return book, _load_sheets(book)
        with open_book() as book:  # Its formats may be all that is damaged.
            return book, _load_sheets(book)
    except Exception as error:  # In a damaged file, xlrd fails with whatever it first runs into.
        if _ENCRYPTED in content or "encrypted" in str(error):
            raise UnreadableFileError(f"{name} has a password. Save it without one.") from None
        if encoding and isinstance(error, UnicodeError):
            raise UnreadableFileError(f"{name} is not {encoding}. Name its encoding, such as cp1251.") from None
        raise ValueError(error) from None


def _load_sheets(book: Any) -> list[_Places]:
    """Looks at each record on its way to xlrd, which does not tell a formula from its value.

    A program that does not calculate leaves every formula's value empty, though none of them says `""`. Or it writes 0
    for all of them, and asks for them to be calculated on loading.
    """
    read_record, is_calculated = book.get_record_parts, False
    formulas: list[_Places] = []

    def screen_record() -> tuple[int, int, bytes]:
        nonlocal is_calculated
        kind, size, data = read_record()
        if kind in (_FORMULA_RECORD, _SHARED_FORMULA_RECORD) and not is_calculated:
            is_calculated = kind == _SHARED_FORMULA_RECORD or _has_value(data)
            formulas[-1].add(struct.unpack_from("<HH", data))
        # Blank cells hold only formats, and xlrd gives up where a program has miscounted them.
        return -1 if kind == _BLANK_CELLS_RECORD else kind, size, data

    book.get_record_parts = screen_record
    for index in range(book.nsheets):
        formulas.append(set())
        book.sheet_by_index(index)
    return [set() if is_calculated else places for places in formulas]


def _has_value(formula: bytes) -> bool:
    if formula[6:14] == _ZERO_RESULT:
        return not formula[14] & _CALCULATE_ON_LOAD
    return not _EMPTY_RESULT.match(formula, 6) or _EMPTY_TEXT_TOKEN in formula[22:]


def _read_xls_rows(sheet: Any, styles: _Styles, uncalculated: _Places) -> Iterator[Row]:
    def read(number: int) -> StoredRow:
        cells: list[Cell] = []
        for index, (kind, value) in enumerate(zip(sheet.row_types(number), sheet.row_values(number), strict=True)):
            if uncalculated and (number, index) in uncalculated:
                put_cell(cells, index, Formula("=…"))
            elif kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                if sheet.formatting_info:
                    put_cell(cells, index, styles.read(value, sheet.cell_xf_index(number, index)))
                else:
                    put_cell(cells, index, styles.read_date(value) if kind == xlrd.XL_CELL_DATE else read_number(value))
            elif value != "" and kind != xlrd.XL_CELL_ERROR:
                put_cell(cells, index, str(bool(value)).upper() if kind == xlrd.XL_CELL_BOOLEAN else value)
        info = sheet.rowinfo_map.get(number)
        return StoredRow(number, cells, bool(info and info.hidden), info.outline_level if info else 0)

    areas = [Area(range(top, bottom), range(left, right)) for top, bottom, left, right in sheet.merged_cells]
    return lay_out(map(read, range(sheet.nrows)), areas)
