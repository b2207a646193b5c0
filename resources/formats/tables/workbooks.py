"""Cells and sheets, and the workbooks that hold them: xlsx, xls and ods.

calamine reads them. It rounds numbers of over 15 digits and garbles Excel 95's text in silence, which is mended here.
"""

import math
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import lru_cache, partial
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from resources.formats.archives import GIB, check_size, explain_damage, list_members
from resources.formats.content import Content, UnreadableFileError
from resources.formats.text import detect_encoding

_MAX_BYTES = GIB
_EXCEL_DIGITS = 15
_READ_BYTES = 1024 * 1024
_LONG_NUMBER = re.compile(rb"v>[0-9]{16,200}</")
_LONG_NUMBER_CELL = re.compile(
    rb"(<(?:\w+:)?c)((?:\s+(?:[rs]=\"\w*\"|t=\"n\"))*)(\s*>\s*<(?:\w+:)?v>)([0-9]{16,200}</)"
)
_END_OF_ROW = b"row>"
_WAS_A_NUMBER = "\uf8f0"  # A character for private use, which no text starts with.
_EXCEL_97_STREAM = "Workbook\0".encode("utf-16-le")

Cell = str | int | Decimal
"""An empty cell is "". A number is one only if the file stores it as one, which CSV never does."""

Row = Sequence[Cell]


class DateText(str):
    """A date or a time, as ISO 8601. Where an article is due, a spreadsheet has made it of one such as `3-12`."""


class Sheet(NamedTuple):
    name: str
    """Empty for CSV."""
    read_rows: Callable[[], Iterator[Row]]
    """Every row from the first, blank ones too, each from column A. Read one sheet at a time."""
    is_hidden: bool = False


def format_cell(cell: Cell) -> str:
    return format(cell, "f") if isinstance(cell, Decimal) else str(cell)


def format_column(index: int) -> str:
    """0 is A, and 26 is AA."""
    return (format_column(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def parse_column(letters: str) -> int:
    return sum(26**place * (ord(letter) - ord("A") + 1) for place, letter in enumerate(reversed(letters.upper()))) - 1


def open_workbook(name: str, file: IO[bytes], content: Content, encoding: str | None) -> list[Sheet]:
    """`encoding` matters only to Excel 95, as later formats hold Unicode."""
    check_size(name, file.seek(0, 2), _MAX_BYTES)
    file.seek(0)
    is_excel_95 = content is Content.XLS and _EXCEL_97_STREAM not in file.read()
    with explain_damage(name), _explain_failure(name), _keep_long_numbers(name, file, content) as readable:
        readable.seek(0)
        workbook = CalamineWorkbook.from_filelike(readable)
    load = lru_cache(maxsize=1)(workbook.get_sheet_by_name)

    def read_rows(sheet: str) -> Iterator[Row]:
        with _explain_failure(name):
            cells = load(sheet)
        margin: list[Cell] = [""] * (cells.start[1] if cells.start else 0)
        is_marked = readable is not file
        for row in cells.iter_rows():
            yield margin + [cell if type(cell) is str and not is_marked else _read_cell(cell) for cell in row]

    sheets = [
        Sheet(sheet.name, partial(read_rows, sheet.name), sheet.visible != SheetVisibleEnum.Visible)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    ]
    return _recode(name, sheets, encoding) if is_excel_95 else sheets


def _read_cell(value: Any) -> Cell:
    if isinstance(value, float):
        if abs(value) >= 10**_EXCEL_DIGITS or math.isnan(value):
            return Decimal(repr(value)) if math.isfinite(value) else str(value)
        # As Excel shows it, so 25.900000000000002 is 25.9.
        return int(value) if value.is_integer() else Decimal(f"{value:.{_EXCEL_DIGITS}g}")
    if isinstance(value, str):
        return int(value[1:]) if value.startswith(_WAS_A_NUMBER) and value[1:].isdecimal() else value
    if isinstance(value, bool):
        return str(value).upper()
    return value if isinstance(value, int) else DateText(value)


@contextmanager
def _explain_failure(name: str) -> Iterator[None]:
    try:
        yield
    except PasswordError:
        raise UnreadableFileError(f"{name} has a password. Save it without one.") from None
    except BaseException as error:
        # A panic in calamine's Rust is no `Exception`, and its class cannot be imported.
        if not isinstance(error, CalamineError | OSError | ValueError) and type(error).__name__ != "PanicException":
            raise
        raise UnreadableFileError(
            f"{name} is not a readable workbook ({str(error)[:200]}). It may be cut off. Get it or save it again."
        ) from None


@contextmanager
def _keep_long_numbers(name: str, file: IO[bytes], content: Content) -> Iterator[IO[bytes]]:
    """calamine makes a float of every number, which merges articles of over 15 digits. So it is given them as text."""
    if content is Content.XLS:
        yield file
        return
    with zipfile.ZipFile(file) as archive:
        members = list_members(name, archive, _MAX_BYTES)
        # Every member is read to its end, which checks its stated size and its checksum.
        found = [
            _LONG_NUMBER.search(rows) is not None for member in members for rows in _read_whole_rows(archive, member)
        ]
        if content is Content.ODS or not any(found):
            yield file
            return
        with TemporaryFile() as copy:
            with zipfile.ZipFile(copy, "w") as rewritten:
                for member in archive.infolist():
                    with rewritten.open(member.filename, "w") as target:
                        for rows in _read_whole_rows(archive, member):
                            target.write(
                                _LONG_NUMBER_CELL.sub(_mark_as_text, rows) if _LONG_NUMBER.search(rows) else rows
                            )
            yield copy


def _read_whole_rows(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """The member in pieces, none of which ends inside a row."""
    rest = b""
    with archive.open(member) as content:
        while chunk := content.read(_READ_BYTES):
            rows, end, rest = (rest + chunk).rpartition(_END_OF_ROW)
            if not end:  # It is no sheet.
                rows, rest = rest, b""
            yield rows + end
    yield rest


def _mark_as_text(cell: re.Match[bytes]) -> bytes:
    return cell[1] + cell[2].replace(b't="n"', b"") + b' t="str"' + cell[3] + _WAS_A_NUMBER.encode() + cell[4]


def _recode(name: str, sheets: list[Sheet], encoding: str | None) -> list[Sheet]:
    """An Excel 95 file need not name its code page. calamine then takes each byte for a Latin-1 character."""
    cells = (cell for sheet in sheets for row in sheet.read_rows() for cell in row)
    texts = [sheet.name for sheet in sheets] + list(islice((c for c in cells if not str(c).isascii()), 200))
    sample = "\n".join(map(str, texts))
    if sample.isascii() or max(sample) > "\xff":
        return sheets
    code_page = encoding or detect_encoding(sample.encode("latin-1"))

    def recode(text: str) -> str:
        try:
            return text if text.isascii() or max(text) > "\xff" else text.encode("latin-1").decode(code_page)
        except UnicodeError:
            raise UnreadableFileError(f"{name} is not {code_page}. Name its encoding, such as cp1251.") from None

    def read_rows(sheet: Sheet) -> Iterator[Row]:
        return ([recode(cell) if isinstance(cell, str) else cell for cell in row] for row in sheet.read_rows())

    return [Sheet(recode(sheet.name), partial(read_rows, sheet), sheet.is_hidden) for sheet in sheets]
