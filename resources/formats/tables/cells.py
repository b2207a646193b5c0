"""What every kind of table is read as."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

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
