"""Finds a table's header by its titles, so that title rows may come and go and columns may move."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from resources.formats.content import UnreadableFileError
from resources.formats.tables.cells import Row, format_cell, format_column, parse_column
from resources.redaction import shorten
from resources.sources.file.tables.settings import Column
from resources.sources.file.tables.titles import count_usual_titles, simplify

SEARCHED_ROWS = 200


class Header(NamedTuple):
    last_row: int
    """Counts from 1. It is 0 for a table that has no header."""
    titles: list[str]
    """Of each column, with single spaces. Empty for one that has none."""
    spellings: list[set[str]]
    """The simplified titles by which each column may be named."""

    @classmethod
    def of(cls, last_row: int, upper: Row, lower: Row = ()) -> "Header":
        """In a header of two rows, a column goes by either of its titles, or by both."""
        pairs = [
            [" ".join(format_cell(cell).split()) for cell in pair] for pair in zip_longest(upper, lower, fillvalue="")
        ]
        titles = [" ".join(pair).strip() for pair in pairs]
        spellings = [set(map(simplify, [*pair, title])) - {""} for pair, title in zip(pairs, titles, strict=True)]
        return cls(last_row, titles, spellings)

    def find(self, column: Column) -> list[int]:
        if column.column:
            return [parse_column(column.column)]
        title = simplify(column.title or "")
        return [index for index, spellings in enumerate(self.spellings) if title in spellings]

    def list_missing(self, columns: Sequence[Column]) -> list[str]:
        return list(dict.fromkeys(str(column.title) for column in columns if not self.find(column)))


def find_header(rows: Sequence[Row], columns: Sequence[Column], header_row: int | None) -> Header | None:
    """The first row that has all the titles, or else the first two that have them together."""
    return next(
        (header for header in _list_candidates(rows, columns, header_row) if not header.list_missing(columns)), None
    )


def check_columns(name: str, header: Header, columns: Sequence[Column], width: int) -> None:
    for column in columns:
        first, *others = header.find(column)
        if others:
            letters = format_column(first), format_column(others[0])
            raise UnreadableFileError(
                f"{name} has `{column.title}` over both column {letters[0]} and column {letters[1]}. "
                f"Say which is meant, as in {{column: {letters[0]}}}."
            )
        if first >= width:
            raise UnreadableFileError(
                f"{name} has no {column.key}: its last is {format_column(width - 1)}. Correct `fields`."
            )


def describe_nearest(rows: Sequence[Row], columns: Sequence[Column], header_row: int | None) -> str:
    """What is missing from the row that is most like the header, and what that row has."""
    candidates = [Header.of(number, row) for number, row in enumerate(rows, 1) if header_row in (None, number)]
    candidates = [header for header in candidates if any(header.titles)]
    if not candidates:
        return "is empty" if header_row is None else f"has nothing in row {header_row}"

    def judge(header: Header) -> tuple[int, int]:
        return -len(header.list_missing(columns)), sum(not title[:1].isdigit() for title in filter(None, header.titles))

    nearest = max(candidates, key=judge)
    missing = ", ".join(f"`{title}`" for title in nearest.list_missing(columns))
    found = ", ".join(f"`{shorten(title, 60)}`" for title in nearest.titles if title)
    return f"lacks {missing}; its row {nearest.last_row} has {shorten(found, 1000)}"


def _list_candidates(rows: Sequence[Row], columns: Sequence[Column], header_row: int | None) -> Iterator[Header]:
    if header_row is not None:
        if header_row <= len(rows):
            yield Header.of(header_row, rows[header_row - 1] if header_row else ())
        return
    if any(column.title for column in columns):
        yield from (Header.of(number, row) for number, row in enumerate(rows, 1))
        yield from (Header.of(number, *pair) for number, pair in enumerate(pairwise(rows), 2))
    elif any(map(any, rows)):  # Letters alone say nothing of the header, so it is known by the usual titles.
        headers = (Header.of(number, row) for number, row in enumerate(rows, 1))
        yield from (header for header in headers if count_usual_titles(header.titles) > 1)
        yield Header.of(0, ())
