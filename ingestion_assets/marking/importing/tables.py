"""Finds the codes in lines of text, CSV or a sheet. A serial may itself hold a comma or a quote."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from ingestion_assets.marking.importing.entries import Entry
from resources.errors import ConfigError

SAMPLE_ROWS = 200
_DELIMITERS = ",;\t|"
_CODE_INSIDE = re.compile(r"01\)?[0-9]{14}\(?21|(?<![0-9])00[0-9]{18}(?![0-9])|['\"][0-9]{14}\S{7}")
_BARCODE_CELL = re.compile(r"[0-9]{14}[,;]")
# In order of preference: the registry's export has both of the first two.
_HEADERS = (
    "requestedcis",
    "cis",
    "кодмаркировки",
    "кодымаркировки",
    "кодидентификации",
    "ки",
    "киз",
    "км",
    "markingcode",
)


class _Layout(NamedTuple):
    column: int
    rows_to_skip: int
    width: int
    is_headed: bool = True
    """A header vouches that the codes in other columns, such as a parent's, are not meant."""


@dataclass(frozen=True)
class CodeTableReader:
    is_code: Callable[[str], bool]
    column_name: str | None = None

    def read_lines(self, file: str, lines: Iterator[str]) -> Iterator[Entry]:
        sample = list(islice(lines, SAMPLE_ROWS))
        whole = [[line.rstrip("\r\n")] for line in sample]
        tables = {delimiter: list(csv.reader(sample, delimiter=delimiter)) for delimiter in _DELIMITERS}
        delimiter, layout = self._choose_layout(file, whole, tables)
        if delimiter:
            yield from self._read_csv(file, chain(sample, lines), delimiter, layout)
            return
        _refuse_barcode_table(file, sample)
        for number, line in islice(enumerate(chain(sample, lines), 1), layout.rows_to_skip, None):
            if line.strip(" \t\r\n,;\u00a0\ufeff\x1a"):
                yield Entry(file, number, line.rstrip("\r\n"))

    def read_rows(self, file: str, rows: Iterator[Sequence[str]]) -> Iterator[Entry]:
        sample = list(islice(rows, SAMPLE_ROWS))
        layout = self._find_header(file, sample) or (None if self.column_name else self._find_column(file, sample)[1])
        if layout is None:
            if any(map(any, sample)):
                yield Entry(file, 1, "", "the sheet has no column of codes; name it with --column")
            return
        for number, row in enumerate(chain(sample, rows), 1):
            yield from self._refuse_strays(file, number, row, layout, is_skipped=number <= layout.rows_to_skip)
            if number > layout.rows_to_skip and any(cell.strip() for cell in row):
                yield _take_cell(file, number, row, layout)

    def choose_by_name(self, names: Sequence[str]) -> list[int]:
        """The columns that have the best of the names. A remark in brackets counts only in the user's own name."""
        if self.column_name:
            return [column for column, cell in enumerate(names) if _simplify(cell) == _simplify(self.column_name)]
        simple = [_simplify(cell.partition("(")[0]) for cell in names]
        best = next((name for name in _HEADERS if name in simple), None)
        return [column for column, name in enumerate(simple) if name == best]

    def _refuse_strays(
        self, file: str, number: int, row: Sequence[str], layout: _Layout, *, is_skipped: bool
    ) -> Iterator[Entry]:
        """Where the column was only judged to be the one, a code elsewhere must not be lost in silence."""
        if layout.is_headed:
            return
        for column, cell in enumerate(row):
            if (is_skipped or column != layout.column) and len(cell) >= 18 and _CODE_INSIDE.search(cell):
                yield Entry(file, number, cell, "outside the column of codes: put one code on a line")

    def _choose_layout(
        self, file: str, whole: list[list[str]], tables: dict[str, list[list[str]]]
    ) -> tuple[str, _Layout]:
        """The delimiter, or none if each line is one code."""
        headed = [
            (delimiter, layout) for delimiter, rows in tables.items() if (layout := self._find_header(file, rows))
        ]
        delimiter, layout = max(headed, key=lambda found: found[1].width, default=("", _Layout(0, 0, 1)))
        if layout.width > 1:
            return delimiter, layout
        if self.column_name and not headed:
            raise ConfigError(
                f"{file} has no column `{self.column_name}` in its first {SAMPLE_ROWS} lines. Check --column."
            )
        as_lines = sum(self.is_code(line) for (line,) in whole)
        split = {
            d: self._find_column(file, [row if len(row) > 1 else [] for row in rows]) for d, rows in tables.items()
        }
        delimiter = max(split, key=lambda d: split[d][0])
        count, found = split[delimiter]
        # `code;123456` is valid whole or split. On one or two lines that can be a serial; on most it is no chance.
        if found and (count > as_lines or count > max(2, as_lines / 2)):
            return delimiter, found
        return "", layout

    def _find_header(self, file: str, rows: Sequence[Sequence[str]]) -> _Layout | None:
        """A title or a filter may mention the name too. The header is the last row above the codes to do so."""
        first = next((index for index, row in enumerate(rows) if any(map(self.is_code, row))), len(rows))
        for index in reversed(range(first)):
            columns = self.choose_by_name(rows[index])
            filled = [c for c in columns if any(self.is_code(cell) for row in rows[first:] for cell in row[c : c + 1])]
            if len(filled) > 1:
                raise _refuse_to_choose(file, filled)
            if filled or (columns and (self.column_name or first == len(rows))):
                width, below = len(rows[index]), [row for row in rows[index + 1 :] if any(row)]
                # Some programs end every row but the header with a delimiter.
                is_padded = width > 1 and all(len(row) > width and not row[-1] for row in below)
                return _Layout((filled or columns)[0], index + 1, width + is_padded)
        return None

    def _find_column(self, file: str, rows: Sequence[Sequence[str]]) -> tuple[int, _Layout | None]:
        """With no header that we know: the one column that holds codes, and how many."""
        cells = [
            (column, index) for index, row in enumerate(rows) for column, cell in enumerate(row) if self.is_code(cell)
        ]
        columns = sorted({column for column, _ in cells})
        if len(columns) > 1:
            raise _refuse_to_choose(file, columns)
        if not cells:
            return 0, None
        column, first = cells[0]
        # What stands above the first code is a title or a header, unless it looks like a damaged code.
        start = next(
            i
            for i, row in enumerate(rows)
            if i == first or re.search(r"\d{8}|\dE\+", "".join(row[column : column + 1]))
        )
        return len(cells), _Layout(column, start, min(len(rows[index]) for _, index in cells), is_headed=False)

    def _read_csv(self, file: str, lines: Iterable[str], delimiter: str, layout: _Layout) -> Iterator[Entry]:
        reader = csv.reader(lines, delimiter=delimiter)
        end = 0
        for index, row in enumerate(reader):
            number, end = end + 1, reader.line_num
            if end > number and any(re.search(r"[\r\n].*\d{16}", cell) for cell in row):
                raise ConfigError(
                    f"{file}, line {number}: a quote is never closed, and swallows the codes after it. Mend it."
                )
            yield from self._refuse_strays(file, number, row, layout, is_skipped=index < layout.rows_to_skip)
            if index < layout.rows_to_skip or not any(cell.strip() for cell in row):
                continue
            entry = _take_cell(file, number, row, layout)
            if (surplus := len(row) - layout.width) > 0:  # The serial may hold the delimiter, without quotes.
                joined = delimiter.join(row[layout.column : layout.column + surplus + 1])
                if self.is_code(joined):
                    problem = "the row has more cells than the others: put the code in quotes"
                    entry = Entry(file, number, joined, problem if self.is_code(entry.text) else None)
            yield entry


def _refuse_to_choose(file: str, columns: list[int]) -> ConfigError:
    return ConfigError(
        f"{file} has codes in columns {columns[0] + 1} and {columns[1] + 1}. "
        "Head the right one `cis`, or name its header with --column."
    )


def _refuse_barcode_table(file: str, lines: list[str]) -> None:
    """`04609990000029;12;pcs` has the form of a tobacco pack. But packs' serials do not all start with a delimiter."""
    numbered = [line for line in lines if line[:14].isdigit()]
    if len(numbered) > 1 and all(map(_BARCODE_CELL.match, numbered)):
        raise ConfigError(f"{file} is a table of product barcodes, with no column of marking codes. Check the file.")


def _take_cell(file: str, number: int, row: Sequence[str], layout: _Layout) -> Entry:
    if layout.column < len(row) and row[layout.column].strip():
        return Entry(file, number, row[layout.column])
    return Entry(file, number, " | ".join(row), "the code's cell is empty")


def _simplify(name: str) -> str:
    return re.sub(r"[\W_]", "", name[:200]).casefold()
