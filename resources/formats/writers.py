"""Writes CSV, JSON lines and xlsx. Outside text stays text in each format, and no number is rounded.

Rows are streamed.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from resources.errors import ConfigError

FORMULA = re.compile(r"^(?:[\t\r]|\s*[=+@-])")
"""Text that a spreadsheet would evaluate. PostgreSQL reads the pattern too."""
_NEEDS_NO_QUOTES = re.compile(r"[\w.-]*")
# JSON allows these as they are, but some readers end a line at one, and a terminal obeys the others.
_UNSAFE_IN_A_LINE = {b"\x7f": b"", b"\xc2": rb"[\x80-\x9f]", b"\xe2": rb"\x80[\xa8\xa9]"}
"""By their first byte, which is many times as quick to look for."""

MAX_SHEET_ROWS = 1_048_575
MONEY = "#,##0.00"
UNIT_PRICE = "#,##0.00####"

_CELL_CHARACTERS = 32_767
_EXACT_DIGITS = 15
_MEASURED_ROWS = 1000
_MAX_WIDTH = 60
_ROOM_FOR_FILTER_BUTTON = 4
_HEADER = {"bold": True, "bg_color": "#E7E6E6", "bottom": 1}
_FORMAT_BY_TYPE = {str: "@", datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd"}


def write_csv(path: Path, titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The `csv` module can quote only all cells, nulls too, or those with its own separator."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(map(_to_csv_cell, titles)) + "\r\n")
        file.writelines(",".join(map(_to_csv_cell, row)) + "\r\n" for row in rows)


def write_json_lines(path: Path, titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("wb") as file:
        for row in rows:
            line = ", ".join(f"{_encode(title)}: {_to_json(value)}" for title, value in zip(titles, row, strict=True))
            file.write(escape_json_lines(f"{{{line}}}\n".encode()))


def escape_json_lines(lines: bytes) -> bytes:
    for first, rest in _UNSAFE_IN_A_LINE.items():
        if first in lines:
            lines = re.sub(first + rest, lambda found: b"\\u%04x" % ord(found[0].decode()), lines)
    return lines


def _to_csv_cell(value: Any) -> str:
    if isinstance(value, str):
        text = f"'{value}" if FORMULA.match(value) else value
        # A spreadsheet may part cells at a semicolon, a tab or a space too, and so find a formula in mid-text.
        return text if _NEEDS_NO_QUOTES.fullmatch(text) else '"' + text.replace('"', '""') + '"'
    if isinstance(value, list):
        return _to_csv_cell(str(value))
    return "" if value is None else _to_text(value)


def _to_json(value: Any) -> str:
    return _to_text(value) if isinstance(value, Decimal) else _encode(value)


def _to_text(value: Any) -> str:
    if isinstance(value, date):
        return (value.astimezone(UTC) if isinstance(value, datetime) else value).isoformat()
    return format(value, "f") if isinstance(value, Decimal) else str(value)


_encode = json.JSONEncoder(ensure_ascii=False, default=_to_text).encode


class SheetColumn(NamedTuple):
    title: str
    number_format: str = "General"
    wraps: bool = False
    """Long text takes more lines, instead of being hidden by the next cell."""


class Table(NamedTuple):
    """One sheet, with the titles in its first row."""

    name: str
    columns: Sequence[SheetColumn]
    rows: Iterable[Sequence[Any]]
    is_flagged: Callable[[Any], bool] = lambda row: False
    """Picks the rows that need attention, which are tinted."""


def write_workbook(path: Path, *tables: Table) -> None:
    """A cell is text, a number, a boolean, a date, a time with its zone (written in UTC) or None."""
    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "use_zip64": True, "tmpdir": path.parent}) as workbook:
            for table in tables:
                _write_sheet(workbook, table)
    except FileCreateError as error:
        raise error.args[0] from None  # The OSError that it wraps.


def _write_sheet(workbook: Any, table: Table) -> None:
    @cache
    def find_style(number_format: str, wraps: bool, is_flagged: bool) -> Any:
        style = {"num_format": number_format, "text_wrap": wraps}
        return workbook.add_format(style | {"valign": "top"} | ({"bg_color": "#FFF2CC"} if is_flagged else {}))

    sheet = workbook.add_worksheet(table.name)
    header = workbook.add_format(_HEADER)
    for place, column in enumerate(table.columns):
        _write_text(sheet, 0, place, column.title, header)
    widths = [len(column.title) + _ROOM_FOR_FILTER_BUTTON for column in table.columns]
    number = 0
    for number, row in enumerate(table.rows, 1):
        if number > MAX_SHEET_ROWS:
            raise ConfigError(f"A sheet holds at most {MAX_SHEET_ROWS:,} rows. Export to .csv instead.")
        is_flagged = table.is_flagged(row)
        for place, (column, value) in enumerate(zip(table.columns, map(_convert, row), strict=True)):
            if value is None and not is_flagged:
                continue
            style = find_style(_FORMAT_BY_TYPE.get(type(value), column.number_format), column.wraps, is_flagged)
            if isinstance(value, str):
                _write_text(sheet, number, place, value, style)
            else:
                sheet.write(number, place, value, style)
            if number <= _MEASURED_ROWS or isinstance(value, Decimal | date):  # A number that does not fit shows ###.
                widths[place] = max(widths[place], _measure(value))
    for place, width in enumerate(widths):
        sheet.set_column(place, place, min(width, _MAX_WIDTH))
    sheet.autofilter(0, 0, number, len(widths) - 1)
    sheet.freeze_panes(1, 0)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)


def _convert(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, Decimal | int) and not isinstance(value, bool):
        text = format(Decimal(value), "f")
        return text if len(text.replace(".", "").strip("-0")) > _EXACT_DIGITS else value  # It would be rounded.
    return value if value is None or isinstance(value, bool | float | date) else str(value)


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any) -> None:
    """Never a formula, a link or a number, whatever it looks like."""
    if len(text) > _CELL_CHARACTERS:
        text = f"{text[: _CELL_CHARACTERS - 1]}…"
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would copy this into the file as XML.
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, place, text, style)


def _measure(value: Any) -> int:
    if isinstance(value, Decimal):
        return len(f"{value.normalize():,f}") + len(".00") + 1
    return len(str(value.replace(microsecond=0) if isinstance(value, datetime) else value)) + 2
