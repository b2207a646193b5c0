"""Streams the entries of a code list: text, CSV, JSON, a workbook, a UPD invoice, or a ZIP of those.

A serial may itself hold a comma or a quote. JSON may be a bare list, the order station's `{"codes": [...]}`, or
objects, in a list or one a line.
"""

import csv
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice
from pathlib import PurePath
from typing import IO, Any, NamedTuple

from ingestion_assets.marking.imports.entries import Entry
from ingestion_assets.marking.imports.upd import read_invoice
from resources.errors import ConfigError
from resources.formats.archives import GIB, check_size, explain_damage, list_members
from resources.formats.content import Content, UnreadableFileError, identify
from resources.formats.documents import Keys
from resources.formats.json import JsonError, decode_each, encode_loosely
from resources.formats.tables.cells import Cell, format_cell
from resources.formats.tables.workbooks import open_workbook
from resources.formats.text import open_text, read_lines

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

MAX_JSON_CHARACTERS = 100_000_000

MAX_BYTES = 20 * GIB
MAX_XML_BYTES = GIB // 4

# An archive also holds signatures and printed forms, which are passed over by their names.
_MEMBER_SUFFIXES = {"", ".txt", ".csv", ".tsv", ".json", ".xlsx", ".xls", ".ods", ".xml"}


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


def read_json_list(name: str, file: IO[str], table: CodeTableReader) -> Iterator[Entry]:
    """The values under one key make a column. An entry's line is its position in that column."""
    text = file.read(MAX_JSON_CHARACTERS + 1)
    if len(text) > MAX_JSON_CHARACTERS:
        raise ConfigError(f"{name} is JSON of over {MAX_JSON_CHARACTERS:,} characters. Split it.")
    columns: dict[Keys, list[str]] = defaultdict(list)
    try:
        for document in decode_each(text):
            _collect(document, (), columns)
    except JsonError as error:
        raise ConfigError(f"{name} {error} Save it again.") from None
    except RecursionError:
        raise ConfigError(f"{name} is JSON that is nested too deeply to be a list of codes.") from None
    for position, value in enumerate(_choose_column(name, columns, table), 1):
        yield Entry(name, position, value)


def _collect(value: Any, path: Keys, columns: dict[Keys, list[str]]) -> None:
    if isinstance(value, dict):
        for key, inner in value.items():
            _collect(inner, (*path, key), columns)
    elif isinstance(value, list):
        for inner in value:
            _collect(inner, path, columns)
    elif isinstance(value, Decimal):  # It may have been rounded, so it must not pass for a code.
        columns[path].append(f"{value:E}")
    else:
        columns[path].append(value if isinstance(value, str) else encode_loosely(value))


def _choose_column(name: str, columns: dict[Keys, list[str]], table: CodeTableReader) -> list[str]:
    paths = list(columns)
    chosen = [paths[index] for index in table.choose_by_name([path[-1] if path else "" for path in paths])]
    if table.column_name and not chosen:
        raise ConfigError(f"{name} has no key `{table.column_name}`. Check --column.")
    chosen = chosen or [path for path in paths if any(map(table.is_code, columns[path][:SAMPLE_ROWS]))]
    if len(chosen) > 1:
        first, second = (".".join(path) for path in chosen[:2])
        raise ConfigError(f"{name} has codes under both `{first}` and `{second}`. Name the right key with --column.")
    if not chosen and len(paths) > 1:
        raise ConfigError(f"{name} is JSON with no codes under any key. Name the right key with --column.")
    return columns[(chosen or paths)[0]] if paths else []


@dataclass(frozen=True)
class FileReader:
    table: CodeTableReader
    encoding: str | None = None

    def read(self, name: str, file: IO[bytes], size: int) -> Iterator[Entry]:
        """Raises `ConfigError` for what is wrong with the file as a whole."""
        try:
            with explain_damage(name):
                is_archive = identify(name, file) is Content.ZIP
                yield from self._read_zip(name, file) if is_archive else self._read_one(name, file, size)
        except UnreadableFileError as error:
            raise ConfigError(str(error)) from None

    def _read_zip(self, name: str, file: IO[bytes]) -> Iterator[Entry]:
        with zipfile.ZipFile(file) as archive:
            for member in list_members(name, archive, MAX_BYTES):
                suffix = PurePath(member.filename).suffix
                if suffix.lower() not in _MEMBER_SUFFIXES:
                    yield Entry(f"{name}/{member.filename}", 0, "", f"a {suffix} file in an archive is not read")
                    continue
                with archive.open(member) as content:
                    yield from self._read_one(f"{name}/{member.filename}", content, member.file_size)

    def _read_one(self, name: str, file: IO[bytes], size: int) -> Iterator[Entry]:
        content = identify(name, file)
        check_size(name, size, MAX_XML_BYTES if content is Content.XML else MAX_BYTES)
        if content.is_workbook:
            return self._read_workbook(name, file, content)
        if content is Content.XML:
            return read_invoice(name, file)
        if content in (Content.TEXT, Content.JSON):
            return self._read_text(name, file, content)
        raise ConfigError(f"{name} is {content.value}. Save it as text, CSV, xlsx, xls, ods, or a ZIP of those.")

    def _read_text(self, name: str, file: IO[bytes], content: Content) -> Iterator[Entry]:
        with open_text(name, file, self.encoding) as text:
            if content is Content.JSON:
                yield from read_json_list(name, text, self.table)
                return
            try:
                yield from self.table.read_lines(name, read_lines(name, text))
            except csv.Error as error:
                raise ConfigError(
                    f"{name} is not readable as CSV ({error}). Look for a quote that is never closed."
                ) from None

    def _read_workbook(self, name: str, file: IO[bytes], content: Content) -> Iterator[Entry]:
        for sheet in open_workbook(name, file, content, self.encoding):
            rows = ([_cell_to_text(cell) for cell in row] for row in sheet.read_rows())
            yield from self.table.read_rows(f"{name}/{sheet.name}", rows)


def check_file_size(name: str, size: int) -> None:
    try:
        check_size(name, size, MAX_BYTES)
    except UnreadableFileError as error:
        raise ConfigError(str(error)) from None


def _cell_to_text(cell: Cell) -> str:
    if not isinstance(cell, str) and cell >= 10**15:
        return f"{cell:.14E}"  # Its digits after the 15th may be lost, even if the rest happens to check.
    return format_cell(cell)
