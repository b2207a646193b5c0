"""Writes CSV and JSON lines."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_NEEDS_NO_QUOTES = re.compile(r"[\w.-]*")
# JSON allows these as they are, but some readers end a line at one, and a terminal obeys the others.
_UNSAFE_IN_A_LINE = re.compile("[\x7f-\x9f\u2028\u2029]")


def write_csv(path: Path, titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The `csv` module can quote only all cells, nulls too, or those with its own separator."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(map(_to_csv_cell, titles)) + "\r\n")
        file.writelines(",".join(map(_to_csv_cell, row)) + "\r\n" for row in rows)


def write_json_lines(
    path: Path, titles: Sequence[str], rows: Iterable[Sequence[Any]], holding_json: Collection[str] = ()
) -> None:
    """The columns in `holding_json` have JSON text, which is copied, since parsing it would round its numbers."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(to_json_line(zip(titles, row, strict=True), holding_json) for row in rows)


def to_json_line(fields: Iterable[tuple[str, Any]], holding_json: Collection[str] = ()) -> str:
    line = ", ".join(
        f"{_encode(title)}: {_copy_json(value) if title in holding_json else _to_json(value)}"
        for title, value in fields
    )
    return "{" + _UNSAFE_IN_A_LINE.sub(lambda found: f"\\u{ord(found[0]):04x}", line) + "}\n"


def _to_csv_cell(value: Any) -> str:
    if isinstance(value, str):
        text = f"'{value}" if _FORMULA.match(value) else value
        # A spreadsheet may part cells at a semicolon, a tab or a space too, and so find a formula in mid-text.
        return text if _NEEDS_NO_QUOTES.fullmatch(text) else '"' + text.replace('"', '""') + '"'
    if isinstance(value, list):
        return _to_csv_cell(str(value))
    return "" if value is None else _to_text(value)


def _to_json(value: Any) -> str:
    return _to_text(value) if isinstance(value, Decimal) else _encode(value)


def _copy_json(text: str | None) -> str:
    # Inside a string a line end is escaped, so these are only layout.
    return "null" if text is None else text.replace("\r", " ").replace("\n", " ")


def _to_text(value: Any) -> str:
    if isinstance(value, date):
        return (value.astimezone(UTC) if isinstance(value, datetime) else value).isoformat()
    return format(value, "f") if isinstance(value, Decimal) else str(value)


_encode = json.JSONEncoder(ensure_ascii=False, default=_to_text).encode
