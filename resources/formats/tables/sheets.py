"""The way in to any table: opens its sheets, and finds the header of one."""

import math
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice, pairwise, zip_longest
from typing import IO
from xml.etree.ElementTree import ParseError

from resources.formats.archives import GIB, check_size, explain_damage, list_members
from resources.formats.content import Content, UnreadableFileError, identify
from resources.formats.tables.csv import TextOptions, open_csv
from resources.formats.tables.excel import Xlsx, open_xls
from resources.formats.tables.markup import open_excel_2003, open_html, open_ods
from resources.formats.tables.vocabulary import simplify
from resources.formats.tables.workbooks import MarkedRow, OversizeError, Row, Sheet, format_cell
from resources.formats.text import open_text

SURE = math.inf
"""The score of a row that is the header, whatever follows it."""

_MAX_BYTES = GIB
_REMEDIES = {
    Content.WEB_PAGE: "If it is a login page, check the address and the credentials.",
    Content.XML: "Name its `format`.",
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


def open_workbook(name: str, file: IO[bytes], content: Content, encoding: str | None) -> list[Sheet]:
    """`encoding` matters only to HTML and Excel 95. The file must stay open while the sheets are read."""
    check_size(name, file.seek(0, 2), _MAX_BYTES)
    file.seek(0)
    with _explain_failure(name):
        sheets = _list_sheets(name, file, content, encoding)

    def read_rows(sheet: Sheet) -> Iterator[Row]:
        with _explain_failure(name):
            yield from sheet.read_rows()

    return [
        Sheet(sheet.name or f"Sheet{number}", partial(read_rows, sheet), sheet.is_hidden)
        for number, sheet in enumerate(sheets, 1)
    ]


def _list_sheets(name: str, file: IO[bytes], content: Content, encoding: str | None) -> list[Sheet]:
    if content is Content.XLS:
        return open_xls(name, file.read(), encoding)
    if content is Content.EXCEL_2003:
        return open_excel_2003(file)
    if content is Content.HTML_TABLE:
        with open_text(name, file, encoding) as text:
            return open_html(text)
    archive = zipfile.ZipFile(file)
    list_members(name, archive, _MAX_BYTES)
    if content is Content.XLSX:
        return list(Xlsx(archive).list_sheets())
    with archive.open("content.xml") as document:
        return open_ods(document)


@contextmanager
def _explain_failure(name: str) -> Iterator[None]:
    try:
        with explain_damage(name):
            yield
    except OversizeError as error:
        raise UnreadableFileError(f"{name} {error}. Delete what is not part of the list, or split it.") from None
    except (ParseError, ValueError, LookupError, ArithmeticError, RecursionError, OSError) as error:
        raise UnreadableFileError(
            f"{name} is not a readable workbook ({str(error)[:200]}). It may be cut off or have a password. "
            "Get it or save it again."
        ) from None


class Header:
    """One row of titles, or two. In a header of two rows, a column goes by either of its titles, or by both."""

    def __init__(self, last_row: int, cells: Row, below: Row | None = None) -> None:
        self.last_row = last_row
        """Counts from 1. It is 0 for a table that has no header."""
        self.first_row = max(last_row - (below is not None), 1)
        self.cells = cells
        """Its first row, as the file has it."""
        pairs = [
            [" ".join(format_cell(cell).split()) for cell in pair]
            for pair in zip_longest(cells, below or (), fillvalue="")
        ]
        self.titles = [" ".join(pair).strip() for pair in pairs]
        """Of each column, with single spaces. Empty for one that has none."""
        self.spellings = [set(map(simplify, [*pair, " ".join(pair)])) - {""} for pair in pairs]
        """The simplified titles by which each column may be named."""
        for columns, cell in cells.merges if below and isinstance(cells, MarkedRow) else ():
            for spellings, pair in islice(zip(self.spellings, pairs, strict=True), columns.start, columns.stop):
                spellings.update([simplify(format_cell(cell) + pair[1])] if pair[1] else ())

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
