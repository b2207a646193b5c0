"""Cells, rows and sheets as a person sees them: with their number formats, merged cells and hidden rows."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import chain, pairwise, repeat
from typing import NamedTuple, Self

from resources.formats.tables.vocabulary import CURRENCY, NOTIONAL_UNITS

MAX_ROWS = 2**24
MAX_COLUMNS = 2**14
MAX_CELLS = 100_000_000

UNCALCULATED = "is a formula that was never calculated. Open the file in a spreadsheet, and save it."

_EXCEL_DIGITS = 15
_FORMAT_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|[_*].|\[[^\]]*\]|(?P<code>general|.)',
    re.IGNORECASE,
)
# In a mask, these stand for a format's codes, so that any other character is text.
_ZERO, _DIGIT, _POINT, _SCALED = "\0\1\2\3"
_MASK_CODES = {"0": _ZERO, "#": _DIGIT, "?": _DIGIT, "general": _DIGIT, ".": _POINT, ",": _SCALED, "%": _SCALED}
_MASK = re.compile("(?P<whole>[^\2\3]*[\0\1])(?:\2(?P<decimals>[\0\1]+))?(?P<suffix>[^\0\1\3]*)")
_DATE_CODES = re.compile("[^\0\1]*[dmyhsдмгч][^\0\1]*(\2\0+)?", re.IGNORECASE)
_SHOWN_CURRENCY = re.compile(
    rf"¥|{re.escape(NOTIONAL_UNITS)}?|[$€₽£]|"
    rf"(?<![^\W\d])(?!р\d)(?:{CURRENCY.pattern})(?![^\W\d]|-\w)",  # An article may start like a currency.
    re.IGNORECASE,
)
_GROUPED = re.compile(r"\D*[1-9]\d{0,2}([\s,.']\d{3})+\D*")

Cell = str | int | Decimal
"""An empty cell or an error is "". A number is one only if the file stores it as one, which CSV never does."""

Row = Sequence[Cell]


class OversizeError(ValueError):
    """Its message follows the file's name."""


class DateText(str):
    """A date or a time, as ISO 8601. Where an article is due, a spreadsheet has made it of one such as `3-12`."""


class Formula(str):
    """One that was saved without its value, such as `=C2*1.2`."""


class ShownNumber(Decimal):
    """A number to which its cell's format adds something. It equals the stored number, which is never rounded."""

    __slots__ = ("currency", "is_percent", "text")
    text: str
    """As an identifier: `004401` or `12.10`."""
    currency: str | None
    """Its sign or word."""
    is_percent: bool
    """Whether it is a fraction that is shown as a percentage, as 0.25 is as 25%."""

    @classmethod
    def of(
        cls, number: int | Decimal, text: str | None, currency: str | None, is_percent: bool
    ) -> Self | int | Decimal:
        stored, is_percent = format_cell(number), is_percent and isinstance(number, Decimal)
        if not (currency or is_percent) and text in (None, stored):
            return number
        shown = cls(number)
        shown.text, shown.currency = stored if currency or not text else text, currency
        shown.is_percent = is_percent
        return shown


class Merge(NamedTuple):
    """The part of a merged cell that lies in one row."""

    columns: range
    cell: Cell


class MarkedRow(list[Cell]):
    """A row that is hidden, has merged cells, or heads a group of an outline."""

    def __init__(self, cells: Row, is_hidden: bool, merges: list[Merge], first_member: Row = ()) -> None:
        super().__init__(cells)
        self.is_hidden, self.merges = is_hidden, merges
        self.first_member = first_member
        """Of the group that it heads."""


class Sheet(NamedTuple):
    name: str
    """Empty for CSV."""
    read_rows: Callable[[], Iterator[Row]]
    """Every row from the first, blank ones too, each from column A. A merged cell's value is in its first cell."""
    is_hidden: bool = False


class StoredRow(NamedTuple):
    number: int
    """Counts from 0."""
    cells: list[Cell]
    is_hidden: bool = False
    level: int = 0
    """How deep it is in an outline."""


class Area(NamedTuple):
    rows: range
    columns: range


def is_hidden(row: Row) -> bool:
    """Whether it is hidden or filtered out. A row of a collapsed group is not, as the sheet invites opening that."""
    return isinstance(row, MarkedRow) and row.is_hidden


def fill_merged(row: Row, across: Collection[int] = ()) -> Row:
    """With the cells that are merged down into it. A cell merged over several columns of `across` is in each."""
    if not isinstance(row, MarkedRow) or not row.merges:
        return row
    cells = list(row)
    for columns, cell in row.merges:
        for index in [index for index in across if index in columns] if columns[0] in across else columns[:1]:
            put_cell(cells, index, cell)
    return cells


def crop(row: Row, columns: range) -> Row:
    """Only these columns, in their places."""
    cells = [*[""] * columns.start, *row[columns.start : columns.stop]]
    if not isinstance(row, MarkedRow):
        return cells
    merges = [merge for merge in row.merges if merge.columns[0] in columns]
    return MarkedRow(cells, row.is_hidden, merges, row.first_member)


def format_cell(cell: Cell) -> str:
    if isinstance(cell, Decimal):
        return cell.text if isinstance(cell, ShownNumber) else format(cell, "f")
    return str(cell)


def format_column(index: int) -> str:
    """0 is A, and 26 is AA."""
    return (format_column(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


@lru_cache(maxsize=MAX_COLUMNS)
def parse_column(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError("a cell names no column, or one past the limit")
    return sum(26**place * (ord(letter) - ord("A") + 1) for place, letter in enumerate(reversed(letters.upper()))) - 1


def put_cell(cells: list[Cell], index: int, cell: Cell) -> None:
    if index >= MAX_COLUMNS:
        raise OversizeError(f"has a row over the limit of {MAX_COLUMNS:,} columns")
    cells += [""] * (index + 1 - len(cells))
    cells[index] = cell


def read_number(stored: str | float) -> Cell:
    """To Excel's 15 digits, so 25.900000000000002 is 25.9. A whole number that is written out keeps all its digits."""
    if isinstance(stored, str) and stored.isdecimal():
        return int(stored)
    value = float(stored)
    if not abs(value) < 10**_EXCEL_DIGITS:
        return Decimal(repr(value)) if math.isfinite(value) else str(value)
    return int(value) if value.is_integer() else Decimal(f"{value:.{_EXCEL_DIGITS}g}")


def read_shown(number: Cell, shown: str, currency: str | None = None) -> Cell:
    """For a file that stores the text which a number is shown as."""
    if isinstance(number, str):
        return number
    text = None
    if re.fullmatch(r"\d+[.,]\d+", shown) and Decimal(shown.replace(",", ".")) == number:
        text = shown.replace(",", ".")
    elif re.sub(r"\D", "", shown).lstrip("0") == str(number) and not _GROUPED.fullmatch(shown):
        text = shown
    # A format may add the sign alone, and show 0.5 as 0.5%.
    is_percent = shown.endswith("%") and re.sub(r"[\s%]", "", shown).replace(",", ".").rstrip("0") != str(number)
    return ShownNumber.of(number, text, currency or _find_currency(shown), is_percent)


class NumberFormat:
    """One of Excel's, such as `000000` or `#,##0.00 [$€-407]`."""

    def __init__(self, code: str) -> None:
        mask, codes, currency = "", "", None
        self._is_percent = False
        for token in _FORMAT_TOKEN.finditer(code[:255]):
            if token["code"] == ";":  # The rest is for negative numbers, 0 and text.
                break
            currency = currency or token["currency"]
            self._is_percent |= token["code"] == "%"
            own = _MASK_CODES.get((token["code"] or "").lower(), token["code"] or "")
            mask, codes = mask + (own or token["quoted"] or token["escaped"] or ""), codes + own
        self.is_date = bool(_DATE_CODES.fullmatch(codes))
        self.currency = currency or _find_currency(re.sub("[\0\1\3]", "0", mask).replace(_POINT, "."))
        is_plain = mask.strip() in (_ZERO, _DIGIT) or re.search(r"\[[<>=]|[0#?]/[0-9#?]|[Ee][+-][0#]", code)
        # `# ##0` groups thousands, as `#,##0` does.
        self._mask = None if is_plain or re.search("\1\\s", mask) else _MASK.fullmatch(mask.strip())

    def show(self, number: Cell) -> Cell:
        if isinstance(number, str) or not (self._mask or self.currency or self._is_percent):
            return number
        text = self._fill_mask(number) if self._mask and not self.currency else None
        return ShownNumber.of(number, text, self.currency, self._is_percent)

    def _fill_mask(self, number: int | Decimal) -> str | None:
        """None if that would lose a digit or a sign."""
        assert self._mask
        whole, decimals, suffix = self._mask.groups("")
        digits, _, fraction = format_cell(number).partition(".")
        if number < 0 or len(fraction) > len(decimals):
            return None
        prefix, *gaps = re.split("[\0\1]", whole)
        digits = digits.zfill(whole.count(_ZERO))
        spare = len(digits) - len(gaps)
        places = [digits[: spare + 1], *digits[spare + 1 :]] if spare >= 0 else [""] * -spare + [*digits]
        fraction = fraction.ljust(decimals.count(_ZERO), "0")
        body = "".join(map(str.__add__, places, gaps))
        return prefix + body + (fraction and f".{fraction}") + suffix.replace(_POINT, ".")


def _find_currency(shown: str) -> str | None:
    return found[0] if (found := _SHOWN_CURRENCY.search(shown)) else None


def lay_out(stored: Iterable[StoredRow], merged: Iterable[Area]) -> Iterator[Row]:
    """Every row of a sheet, from those that its file stores. Raises `ValueError` past the limits."""
    starting = defaultdict(list)
    for area in merged:
        if area.rows and area.columns:
            starting[area.rows[0]].append(area)
    reaching: list[tuple[int, Merge]] = []
    count = size = 0
    for (number, cells, hidden, level), below in pairwise(_open_groups(stored)):
        if not cells:
            continue
        size += len(cells) + len(reaching)
        if number >= MAX_ROWS or size > MAX_CELLS:
            raise OversizeError(f"has a sheet over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
        if number < count:
            raise ValueError("a sheet's rows are out of order")
        yield from repeat((), number - count)
        count = number + 1
        if not (hidden or reaching or number in starting or below.level > level):
            yield cells
            continue
        reaching = [(end, merge) for end, merge in reaching if number < end]
        row = MarkedRow(cells, hidden, [merge for _, merge in reaching], below.cells if below.level > level else ())
        for rows, columns in starting.get(number, ()):
            if columns[0] < len(cells) and (cell := cells[columns[0]]) != "":
                row.merges.append(Merge(columns, cell))
                reaching.append((rows.stop, Merge(columns, cell)))
        yield row


def _open_groups(stored: Iterable[StoredRow]) -> Iterator[StoredRow]:
    """Shows each group that is hidden whole, but not one hidden among visible ones. Adds an empty last row."""
    level_before = 0
    hidden: list[StoredRow] = []
    for row in chain(stored, [StoredRow(MAX_ROWS, [])]):
        if row.is_hidden:
            hidden.append(row)
            continue
        if hidden:  # A whole group is deeper than the visible rows on both sides of it.
            yield from (each._replace(is_hidden=each.level <= max(level_before, row.level)) for each in hidden)
            hidden = []
        level_before = row.level
        yield row
