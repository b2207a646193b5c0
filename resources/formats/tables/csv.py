"""Reads CSV, whatever its delimiter and its quote, and even if its quotes are not doubled: `"Щит "Мини" белый"`."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, NamedTuple

from resources.formats.content import UnreadableFileError
from resources.formats.tables.cells import Row, Sheet
from resources.formats.text import open_text, read_lines

DELIMITERS = ";\t|,"
SAMPLE_ROWS = 200

_UNUSUAL_QUOTES = "~'"
_END = "\x00end"


class Quotes:
    """The csv module drops some such quotes, and may take a delimiter after one for text."""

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


class CsvDialect(NamedTuple):
    delimiter: str
    quote: str
    """Empty if quotes are text like any other."""

    def split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if not self.quote:
            return csv.reader(lines, delimiter=self.delimiter, quoting=csv.QUOTE_NONE)
        return csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote, skipinitialspace=True)


class TextOptions(NamedTuple):
    """Each overrules what would be detected."""

    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None


def open_delimited(name: str, file: IO[bytes], options: TextOptions, fits: Callable[[Sequence[Row]], bool]) -> Sheet:
    """The delimiter is one under which the first rows `fit`, and among those the one that splits them most evenly."""
    with open_text(name, file, options.encoding) as text:
        sample = list(islice(read_lines(name, text), SAMPLE_ROWS))
        options = options._replace(encoding=text.encoding)
    dialects = [
        CsvDialect(delimiter, _detect_quote(sample, delimiter) if options.quote is None else options.quote)
        for delimiter in options.delimiter or DELIMITERS
        if delimiter != options.quote
    ]
    try:
        splits = {dialect: list(dialect.split(sample)) for dialect in dialects}
    except csv.Error:
        raise _refuse_quote(name, 1) from None
    dialect = max(dialects, key=lambda dialect: (fits(splits[dialect]), _find_usual_width(splits[dialect])))
    _, width = _find_usual_width(splits[dialect])
    return Sheet("", lambda: _read_rows(name, file, options.encoding, dialect, width))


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


def _read_rows(name: str, file: IO[bytes], encoding: str | None, dialect: CsvDialect, width: int) -> Iterator[Row]:
    last_line = "\n"
    number = short_rows = 0
    quotes = Quotes(dialect.delimiter, dialect.quote) if dialect.quote else None

    def remember(lines: Iterator[str]) -> Iterator[str]:
        nonlocal last_line
        for line in lines:
            last_line = line
            yield line

    with open_text(name, file, encoding) as text:
        # The csv module forgives a quote that is open at the end. One that is swallows this last line.
        rows = dialect.split(chain(remember(read_lines(name, text)), [_END]))
        try:
            for row in rows:
                start, number = number + 1, rows.line_num  # type: ignore[attr-defined]
                if number > start and _swallows_rows(row, dialect, width):
                    raise _refuse_quote(name, start)
                if row == [_END]:
                    return
                if quotes and number == start and dialect.quote in last_line:
                    row = quotes.mend(last_line, width) or row
                if len(row) < width:
                    # A title, a heading or a footnote is short too, but it is a phrase alone on its line.
                    is_short = len(row) > 0 and (len(row) > 1 or " " not in row[0].strip())
                    if is_short and not last_line.endswith(("\n", "\r", "\x1a")) and short_rows < number / 10:
                        raise UnreadableFileError(
                            f"{name} is cut off in line {number}, which has {len(row)} of {width} cells and no end. "
                            "Get it again."
                        )
                    short_rows += len(row) > 1
                yield row
        except csv.Error:
            raise _refuse_quote(name, number + 1) from None


def _swallows_rows(row: list[str], dialect: CsvDialect, width: int) -> bool:
    """A cell may span lines. But if each of its lines, put back in its place, makes a whole row, they were rows."""
    if row[-1].endswith(_END):
        return True
    lines = dialect.delimiter.join(cell if "\n" in cell else "x" for cell in row).split("\n")
    return (
        width > 1
        and len(lines) > 1
        and all(line.count(dialect.delimiter) >= width - 1 for line in lines if line.strip())
    )


def _refuse_quote(name: str, line: int) -> UnreadableFileError:
    return UnreadableFileError(
        f"{name}, line {line}: a quote is never closed. The file may be cut off. "
        "If its quotes are just text, set `quote: none`."
    )
