"""The way in to any table: opens its sheets, and finds the header of one."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, zip_longest
from typing import IO

from resources.formats.content import Content, UnreadableFileError, identify
from resources.formats.tables.csv import TextOptions, open_csv
from resources.formats.tables.vocabulary import simplify
from resources.formats.tables.workbooks import Row, Sheet, format_cell, open_workbook

SURE = math.inf
"""The score of a row that is the header, whatever follows it."""

_REMEDIES = {
    Content.WEB_PAGE: "If it is a login page, check the address and the credentials. Save a table as xlsx.",
    Content.XML: "Name its `format`. If it is a spreadsheet of Excel 2003, save it as xlsx.",
    Content.JSON: "If it is the data and not an error, set `format: json`.",
}


def open_sheets(
    name: str, file: IO[bytes], options: TextOptions, find: Callable[[Sequence[Row]], object] = bool
) -> list[Sheet]:
    """A CSV is one sheet. Its delimiter is one under which `find` finds the caller's header in the first rows."""
    content = identify(name, file)
    if content.is_workbook:
        return open_workbook(name, file, content, options.encoding)
    if content is Content.TEXT:
        return [Sheet("", open_csv(name, file, options, lambda rows: bool(find(rows))))]
    remedy = _REMEDIES.get(content, "Save it as xlsx, xls, ods or CSV.")
    raise UnreadableFileError(f"{name} is no table: it is {content.value}. {remedy}")


class Header:
    """One row of titles, or two. In a header of two rows, a column goes by either of its titles, or by both."""

    def __init__(self, last_row: int, cells: Row, below: Row = ()) -> None:
        self.last_row = last_row
        """Counts from 1. It is 0 for a table that has no header."""
        self.cells = cells
        """Its first row, as the file has it."""
        pairs = [
            [" ".join(format_cell(cell).split()) for cell in pair] for pair in zip_longest(cells, below, fillvalue="")
        ]
        self.titles = [" ".join(pair).strip() for pair in pairs]
        """Of each column, with single spaces. Empty for one that has none."""
        self.spellings = [set(map(simplify, [*pair, " ".join(pair)])) - {""} for pair in pairs]
        """The simplified titles by which each column may be named."""

    def find(self, title: str) -> list[int]:
        """The columns that have this title, whatever its case and spacing."""
        simple = simplify(title)
        return [index for index, spellings in enumerate(self.spellings) if simple in spellings]


def find_header(rows: Iterable[Row], score: Callable[[Header], float], *, of_two_rows: bool = False) -> Header | None:
    """The first of the rows that score highest. None if each scores 0."""
    best, best_score = None, 0.0
    for number, cells in enumerate(pairwise(rows) if of_two_rows else zip(rows), 1 + of_two_rows):
        header = Header(number, *cells)
        if (points := score(header)) == SURE:
            return header
        if points > best_score:
            best, best_score = header, points
    return best
