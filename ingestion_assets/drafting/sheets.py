"""Reads one sheet of an unknown table as a person would: its header, its columns, and the notes around it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from ingestion_assets.drafting.columns import ColumnSample, read_amount
from ingestion_assets.drafting.roles import Roles, assign_roles
from ingestion_assets.drafting.titles import read_claim
from resources.formats.tables.csv import SAMPLE_ROWS
from resources.formats.tables.sheets import Header
from resources.formats.tables.vocabulary import is_total, simplify
from resources.formats.tables.workbooks import (
    Cell,
    Row,
    Sheet,
    ShownNumber,
    crop,
    fill_merged,
    format_cell,
    format_column,
)

_MAX_COLUMNS = 200
_MAX_CELLS = 5_000_000
"""Of one sheet. Its later rows are counted, but not judged."""
_MAX_HEADER_ROWS = 4
_LONGEST_TITLE = 90
_KEYS, _AMOUNTS = {"sku", "name"}, {"price", "quantity"}
_ON_PRICES = re.compile(r"\b(цен[аы]|цін[аи]|prices?|preise?)\b", re.IGNORECASE)
_CODE_OR_AMOUNT = re.compile(r"(?=.*\d)\S+( \S+)?")

Texts = list[str]


@dataclass(eq=False)
class SheetSample:
    name: str
    start: list[Row]
    header_rows: range
    """They count from 0. Empty if it has no titles."""
    columns: list[ColumnSample]
    notes: list[str]
    unread_rows: int
    """Those with amounts that stand above its header, or in a table with other titles to its right."""

    @cached_property
    def roles(self) -> Roles:
        return assign_roles(self.columns)

    @property
    def priced_rows(self) -> int:
        amounts = self.roles.prices or self.roles.quantities or self.roles.unknown_numbers
        return sum(any(map(read_amount, row)) for row in zip(*(each.cells for each in amounts), strict=True))

    @property
    def size(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0


def sample_sheet(sheet: Sheet) -> SheetSample:
    start = list(islice(sheet.read_rows(), SAMPLE_ROWS))
    texts = [[" ".join(cell.split()) for cell in _spell(row)] for row in start]
    band = _find_header_rows(texts)
    width = max((index + 1 for row in texts[band.start :] for index, cell in enumerate(row) if cell), default=0)
    header = [_fit(row, width) for row in texts[band.start : band.stop]]
    titles = {cell for row in header for cell in row if cell}
    offsets, own_width = _find_tables(header, width)
    has_neighbour = own_width < width and not offsets[1:]
    notes, products, unread = [" ".join(row) for row in texts[: band.start]], [], 0
    for row in islice(sheet.read_rows(), band.stop, band.stop + _MAX_CELLS // (width or 1)):
        cells = _spell(row)
        if (whole := fill_merged(row)) is not row and any(map(_CODE_OR_AMOUNT.fullmatch, cells)):
            cells = _spell(whole)
        unread += has_neighbour and bool(_count_numbers(cells[own_width:]))
        for part in (_fit(cells[offset:], own_width) for offset in offsets):
            filled = list(filter(None, part))
            if len(filled) == 1 and _ON_PRICES.search(filled[0]):
                notes += filled
            elif len(filled) > 1 and len(titles.intersection(filled)) < 2 and not is_total(filled):
                products.append(part)
    references = _refer([crop(row, range(own_width)) for row in start[band.start : band.stop]], header, own_width)
    columns = _sample_columns(header, references, products)
    for index, column in enumerate(columns):
        if has_neighbour and len(Header(0, *header[-2:]).find(str(column.reference))) > 1:
            column.reference = {"column": format_column(index)}
        elif offsets[1:] and not isinstance(column.reference, str):  # A letter would serve only the first table.
            column.cells = [""] * len(products)
    priced = [index for index, column in enumerate(columns) if column.claim[0] == "price"]
    above = sum(any(read_amount(_fit(row, width)[i]) for i in priced) for row in texts[: band.start] if row[1:])
    return SheetSample(sheet.name, start, band, columns, notes, unread + (above if above > _MAX_HEADER_ROWS else 0))


def has_titles(rows: Sequence[Row]) -> bool:
    return _find_titled_row(list(map(_spell, rows))) is not None


def _spell(row: Row) -> Texts:
    texts = [cell.strip() if isinstance(cell, str) else _spell_number(cell) for cell in row[:_MAX_COLUMNS]]
    return ["" if text in ("nan", "NaN") else text for text in texts]


def _spell_number(cell: Cell) -> str:
    return f"{cell.text} {cell.currency}" if isinstance(cell, ShownNumber) and cell.currency else format_cell(cell)


def _fit(row: Texts, width: int) -> Texts:
    return row[:width] + [""] * (width - len(row))


def _find_tables(header: list[Texts], width: int) -> tuple[list[int], int]:
    """Of the tables that stand side by side under the same titles: where each starts, and the width of the first."""
    written = [list(filter(None, column)) for column in zip(*header, strict=True)]
    roles, titles = [read_claim(each)[0] for each in written], [list(map(simplify, each)) for each in written]
    first = next((index for index, role in enumerate(roles) if role in _KEYS), width)
    repeats = [index for index in range(first + 1, width) if titles[index][-1:] == titles[first][-1:]]
    if not repeats or _AMOUNTS.isdisjoint(roles[first : repeats[0]]):
        return [0], width
    end = repeats[0] - sum(map(bool, titles[:first]))
    own = [index for index in range(end) if titles[index]]
    offsets = [0, *(index - first for index in repeats)]
    are_alike = all(titles[index + offset :][:1] == [titles[index]] for offset in offsets for index in own)
    return offsets if are_alike else [0], end


def _list_roles(row: Sequence[str]) -> set[str]:
    """A long text is a name or a note, and `120 €` is a price. Neither is a title."""
    titles = [cell for cell in set(row) if 0 < len(cell) <= _LONGEST_TITLE and not read_amount(cell)]
    return {role for title in titles if (role := read_claim([title])[0])}


def _count_numbers(row: Sequence[str]) -> int:
    return sum(cell == "0" or read_amount(cell) is not None for cell in row if cell)


def _is_mostly_words(row: Texts) -> bool:
    return 2 * _count_numbers(row) < len(set(row) - {""})


def _find_titled_row(rows: Sequence[Texts]) -> int | None:
    """The first whose titles name two fields or more, unless a later one names far more."""

    def stands_over_amounts(place: int) -> bool:
        """As a product's row does not, though a remark in it may say `new price`."""
        columns = [index for index, cell in enumerate(rows[place]) if _list_roles([cell]) & _AMOUNTS]
        return any(_count_numbers(row[i : i + 1]) for row in rows[place + 1 : place + 10] for i in columns)

    def score(place: int) -> int:
        row = rows[place]
        may_be = _is_mostly_words(row) and (not _count_numbers(row) or stands_over_amounts(place))
        roles = _list_roles(row) - {"other"} if may_be else set()
        main = roles & (_KEYS | _AMOUNTS)
        return len(roles) + len(main) if main and len(roles) > 1 else 0

    best = max(scores := list(map(score, range(len(rows)))), default=0)
    return next((place for place, points in enumerate(scores) if points > best / 2 and points >= min(4, best)), None)


def _find_row_above_numbers(rows: Sequence[Texts]) -> int | None:
    """With no usual titles, the header is the row of words right above the first rows that have numbers."""
    wide = [place for place, row in enumerate(rows) if len(set(row) - {""}) > 1]
    for order, place in enumerate(wide):
        if all(_count_numbers(rows[each]) for each in wide[order : order + 3]):
            above = rows[wide[order - 1]] if order else []
            over_numbers = [title for title, cell in zip(above, rows[place], strict=False) if _count_numbers([cell])]
            return wide[order - 1] if any(over_numbers) and _is_mostly_words(above) else None
    return None


def _find_header_rows(rows: Sequence[Texts]) -> range:
    """The surest row of titles, and those above and below that go on with it."""
    if (surest := _find_titled_row(rows)) is None and (surest := _find_row_above_numbers(rows)) is None:
        return range(0)
    titles = rows[surest]
    claims = {index: read_claim([cell])[0] for index, cell in enumerate(titles) if cell}
    left = next((index for index, role in claims.items() if role in _KEYS), 0)

    def goes_on(row: Texts, *, is_below: bool) -> bool:
        own = {index: cell for index, cell in enumerate(row) if cell and cell not in titles[index : index + 1]}
        is_note = len(own) == 1 and (min(own) <= left or len(own[min(own)]) > _LONGEST_TITLE)
        end = max([*claims, *(index for index, cell in own.items() if not _count_numbers([cell]))])
        # Beyond the last title, a supplier may keep a rate or other workings.
        if not own or is_note or _count_numbers(row[: end + 1]):
            return False
        roles, under = _list_roles(list(own.values())), set(map(claims.get, own))
        if not is_below:
            return bool(roles & _AMOUNTS) and not any(cell.endswith(":") for cell in row)
        if under & _KEYS:  # It is a product's, unless it has titles itself.
            return bool(roles & (_KEYS | _AMOUNTS)) and len(roles) > 1
        return bool(under & _AMOUNTS or roles & _AMOUNTS or (roles & _KEYS and len(own) > 1))

    first = last = surest
    while last + 1 < len(rows) and last - first + 1 < _MAX_HEADER_ROWS and goes_on(rows[last + 1], is_below=True):
        last += 1
    while first and last - first + 1 < _MAX_HEADER_ROWS and goes_on(rows[first - 1], is_below=False):
        first -= 1
    return range(first, last + 1)


def _sample_columns(header: list[Texts], references: Texts, products: list[Texts]) -> list[ColumnSample]:
    samples: list[ColumnSample] = []
    stack: Texts = []
    for index in range(len(references)):
        own = [row[index] for row in header]
        depth = next((depth for depth, title in enumerate(own) if title), 0)
        # A merged title is in the first of its columns only.
        over = stack[:depth] if any(stack[depth:]) else [""] * depth
        stack = over + own[depth:]
        titles, heading = list(dict.fromkeys(filter(None, own))), " ".join(filter(None, over))
        reference = references[index] or {"column": format_column(index)}
        samples.append(ColumnSample(titles, reference, [row[index] for row in products], heading))
    return samples


def _refer(rows: list[Row], header: list[Texts], width: int) -> Texts:
    """For each column a title that only it has, if any, in the one or two rows that a sweep takes for the header."""

    def find_title(window: Header, index: int) -> str:
        merged = [format_cell(cell) for cell in window.cells[: index + 1] if cell != ""][-1:]
        own = window.titles[index : index + 1]
        # A title over several prices or warehouses says less of this one than the title below it.
        above, below = ("".join(row[index + 1 : index + 2]) for row in (header[0], header[-1]))
        is_shared = below and not above and read_claim([below])[0] not in ("unit", "currency")
        titles = [
            *(row[index] for row in header[:: -1 if is_shared else 1]),
            *own,
            " ".join(" ".join(merged + own).split()),
        ]
        usable = [title for title in titles if title and title.isprintable() and "${" not in title]
        return next((title for title in usable if window.find(title) == [index]), "")

    windows = [Header(0, *rows[start : start + 2]) for start in reversed(range(len(rows[1:]) or len(rows)))]
    options = [[find_title(window, index) for index in range(width)] for window in windows]
    return max(options, key=lambda titles: sum(map(bool, titles)), default=[""] * width)
