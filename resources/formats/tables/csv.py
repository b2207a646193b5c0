"""Reads CSV, whatever its delimiter and its quote, and even if its quotes are not doubled: `"Щит "Мини" белый"`."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from typing import IO, Any, NamedTuple

from resources.formats.content import UnreadableFileError
from resources.formats.text import open_text, read_lines

SAMPLE_ROWS = 200
"""How many of a table's first rows are searched for its header, and show its layout."""

_DELIMITERS = ";\t|,"
_UNUSUAL_QUOTES = "~'"
_END = "\x00end"


class TextOptions(NamedTuple):
    """The first three overrule what would be detected."""

    encoding: str | None = None
    delimiter: str | None = None
    """Or several, to choose from."""
    quote: str | None = None
    may_be_cut_off: bool = True
    """A short last line with no end is a fault in a download, and usual in a list that was typed."""


class CsvDialect(NamedTuple):
    delimiter: str
    quote: str
    """Empty if quotes are text like any other."""
    width: int = 1
    """How many cells most rows have."""

    def split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if not self.quote:
            return csv.reader(lines, delimiter=self.delimiter, quoting=csv.QUOTE_NONE)
        return csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote, skipinitialspace=True)

    def holds_whole_rows(self, row: list[str]) -> bool:
        """Whether each line of this row has a row's delimiters, so that its quote must have swallowed rows."""
        lines = self.delimiter.join(cell if "\n" in cell else "x" for cell in row).split("\n")
        counts = [line.count(self.delimiter) for line in lines if line.strip()]
        return self.width > 1 and len(lines) > 1 and all(count >= self.width - 1 for count in counts)


def open_csv(
    name: str, file: IO[bytes], options: TextOptions, score: Callable[[Sequence[list[str]]], Any]
) -> Callable[[], Iterator[list[str]]]:
    """A function that reads the rows from the first, each time that it is called."""
    with open_text(name, file, options.encoding) as text:
        dialect = choose_dialect(name, list(islice(read_lines(name, text), SAMPLE_ROWS)), options, score)
        encoding = text.encoding

    def read() -> Iterator[list[str]]:
        with open_text(name, file, encoding) as text:
            rows = split_rows(name, read_lines(name, text), dialect, dialect.holds_whole_rows, options.may_be_cut_off)
            yield from map(itemgetter(1), rows)

    return read


def choose_dialect(
    name: str, sample: list[str], options: TextOptions, score: Callable[[Sequence[list[str]]], Any]
) -> CsvDialect:
    """The one under which these first lines `score` highest, and among those the one that splits them most evenly."""
    dialects = [
        CsvDialect(delimiter, _detect_quote(sample, delimiter) if options.quote is None else options.quote)
        for delimiter in options.delimiter or _DELIMITERS
        if delimiter != options.quote
    ]
    try:
        splits = {dialect: list(dialect.split(sample)) for dialect in dialects}
    except csv.Error:
        raise _refuse_quote(name, 1) from None
    best = max(dialects, key=lambda dialect: (score(splits[dialect]), _find_usual_width(splits[dialect])))
    return best._replace(width=_find_usual_width(splits[best])[1])


def split_rows(
    name: str,
    lines: Iterable[str],
    dialect: CsvDialect,
    has_swallowed_rows: Callable[[list[str]], bool],
    may_be_cut_off: bool,
) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of its first line. `has_swallowed_rows` judges a row that spans several lines."""
    last_line = "\n"
    number = short_rows = 0
    quote, width = dialect.quote, dialect.width
    mender = _QuoteMender(dialect.delimiter, quote) if quote else None

    def remember() -> Iterator[str]:
        nonlocal last_line
        for line in lines:
            last_line = line
            yield line

    # The csv module forgives a quote that is open at the end. One that is swallows this last line.
    last_row = [_END]
    rows = dialect.split(chain(remember(), last_row))
    try:
        for row in rows:
            start, number = number + 1, rows.line_num  # type: ignore[attr-defined]
            if number > start and (row[-1].endswith(_END) or has_swallowed_rows(row)):
                raise _refuse_quote(name, start)
            if row == last_row:
                return
            if mender and number == start and quote in last_line:
                row = mender.mend(last_line, width) or row
            if len(row) < width and may_be_cut_off:
                # A title, a heading or a footnote is short too, but it is a phrase alone on its line.
                is_short = len(row) > 0 and (len(row) > 1 or " " not in row[0].strip())
                if is_short and not last_line.endswith(("\n", "\r", "\x1a")) and short_rows < number / 10:
                    raise UnreadableFileError(
                        f"{name} is cut off in line {number}, which has {len(row)} of {width} cells and no end. "
                        "Get it again."
                    )
                short_rows += len(row) > 1
            yield start, row
    except csv.Error:
        raise _refuse_quote(name, number + 1) from None


class _QuoteMender:
    """For a line whose quotes are not doubled. The csv module drops some of them, or takes a delimiter for text."""

    def __init__(self, delimiter: str, quote: str) -> None:
        self._delimiter, self._quote = delimiter, quote
        gap, mark = re.escape(delimiter), re.escape(quote)
        quoted = f" *+{mark}(?:[^{mark}]++|{mark}{mark})*+{mark} *+"
        cell = f"(?:{quoted}| *+(?!{mark})[^{gap}]*+)"
        self._sound_cell = re.compile(quoted)
        self._sound_line = re.compile(f"{cell}(?:{gap}{cell})*+\\s*")

    def mend(self, line: str, width: int) -> list[str] | None:
        """None if the line is sound, or if its delimiters alone do not give it `width` cells."""
        if line.count(self._delimiter) != width - 1 or self._sound_line.fullmatch(line):
            return None
        return [self._unquote(cell.strip()) for cell in line.split(self._delimiter)]

    def _unquote(self, cell: str) -> str:
        if self._sound_cell.fullmatch(cell):
            return cell[1:-1].replace(self._quote * 2, self._quote)
        return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == self._quote else cell


def _detect_quote(lines: list[str], delimiter: str) -> str:
    rows = [line.strip().split(delimiter) for line in lines if line.strip()]
    for quote in _UNUSUAL_QUOTES:
        quoted = sum(any(len(cell) > 1 and cell[0] == cell[-1] == quote for cell in row) for row in rows)
        if quoted > len(rows) / 2:
            return quote
    return '"'


def _find_usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have it, and the width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _refuse_quote(name: str, line: int) -> UnreadableFileError:
    return UnreadableFileError(
        f"{name}, line {line}: a quote is never closed. The file may be cut off. "
        "Mend the quote or, if a source's quotes are just text, set its `quote: none`."
    )
