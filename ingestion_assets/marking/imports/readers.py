"""Streams the entries of a code list: text, CSV, JSON, a workbook, a UPD invoice, or a ZIP or gzip of those.

A serial may itself hold a comma or a quote. JSON may be a bare list, the order station's `{"codes": [...]}`, or
objects, in a list or one a line.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from pathlib import PurePath
from typing import IO, Any, NamedTuple

from ingestion_assets.marking.imports.upd import Entry, read_invoice
from resources.errors import ConfigError
from resources.formats.archives import GIB, PackedFile, check_size, explain_damage, open_archive
from resources.formats.content import Content, identify
from resources.formats.documents import Keys
from resources.formats.json import JsonError, decode_each, encode_loosely
from resources.formats.tables.csv import SAMPLE_ROWS, TextOptions, choose_dialect, split_rows
from resources.formats.tables.sheets import Header, find_header, open_workbook
from resources.formats.tables.vocabulary import keep_letters, rank_title
from resources.formats.tables.workbooks import Cell, format_cell
from resources.formats.text import open_text, read_lines

_CODE_INSIDE = re.compile(r"01\)?[0-9]{14}\(?21|(?<![0-9])00[0-9]{18}(?![0-9])|['\"][0-9]{14}\S{7}")
_CODE_ON_A_LATER_LINE = re.compile(r"[\r\n].*\d{16}")
_BARCODE_CELL = re.compile(r"[0-9]{14}[,;]")
# Serials typed in the Russian layout make no words to guess an encoding by. These are letters in CP1251 alone.
_SERIAL_IN_CP1251 = re.compile(rb"01[0-9]{14}21[^\s,;]{0,20}[\xc0-\xdf\xf2-\xff][^\x80-\xbf]")
_SAMPLE_BYTES = 64 * 1024

MAX_JSON_CHARACTERS = 100_000_000
MAX_BYTES = 20 * GIB
_MAX_XML_BYTES = GIB // 4

# An archive also holds signatures and printed forms, which are passed over by their names.
_MEMBER_SUFFIXES = {"", ".txt", ".csv", ".tsv", ".json", ".xlsx", ".xls", ".ods", ".xml"}


def read_entries(name: str, file: IO[bytes], table: "CodeTableReader", encoding: str | None) -> Iterator[Entry]:
    """Raises `UnreadableFileError` or `ConfigError` for what is wrong with the file as a whole."""
    with explain_damage(name), ExitStack() as cleanup:
        for member in open_archive(name, file, MAX_BYTES, cleanup):
            if (suffix := PurePath(member.path or "").suffix).lower() in _MEMBER_SUFFIXES:
                yield from _read_member(member, table, encoding)
            else:
                yield Entry(member.name, 0, "", f"a {suffix} file in an archive is not read")


def _read_member(member: PackedFile, table: "CodeTableReader", encoding: str | None) -> Iterator[Entry]:
    name, file = member.name, member.open()
    content = identify(name, file)
    check_size(name, member.size, _MAX_XML_BYTES if content is Content.XML else MAX_BYTES)
    if content.is_workbook:
        for sheet in open_workbook(name, file, content, encoding):
            rows = ([_cell_to_text(cell) for cell in row] for row in sheet.read_rows())
            yield from table.read_rows(f"{name}/{sheet.name}", rows)
    elif content is Content.XML:
        yield from read_invoice(name, file)
    elif content in (Content.TEXT, Content.JSON):
        file.seek(0)
        if not encoding and _SERIAL_IN_CP1251.search(file.read(_SAMPLE_BYTES)):
            encoding = "cp1251"
        with open_text(name, file, encoding) as text:
            is_json = content is Content.JSON
            yield from _read_json(name, text, table) if is_json else table.read_lines(name, read_lines(name, text))
    else:
        raise ConfigError(f"{name} is {content.value}. Save it as text, CSV, xlsx, xls or ods, in a ZIP or not.")


class _CodeColumn(NamedTuple):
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
        """As CSV if the first lines show columns. Otherwise each line is one code, with its commas and quotes."""
        sample = list(islice(lines, SAMPLE_ROWS))
        dialect = choose_dialect(file, sample, TextOptions(quote='"'), partial(self._score_split, file))
        layout, lines = self._choose_layout(file, sample, list(dialect.split(sample))), chain(sample, lines)
        if layout.width > 1:
            rows = split_rows(file, lines, dialect._replace(width=layout.width), _has_swallowed_codes, False)
            return self._take_codes(file, rows, layout, dialect.delimiter)
        _refuse_barcode_table(file, sample)
        return (
            Entry(file, number, line.rstrip("\r\n"))
            for number, line in islice(enumerate(lines, 1), layout.rows_to_skip, None)
            if line.strip(" \t\r\n,;\u00a0\ufeff\x1a")
        )

    def read_rows(self, file: str, rows: Iterator[Sequence[str]]) -> Iterator[Entry]:
        sample = list(islice(rows, SAMPLE_ROWS))
        if layout := self._find_header(file, sample) or (None if self.column_name else self._find_column(file, sample)):
            yield from self._take_codes(file, enumerate(chain(sample, rows), 1), layout)
        elif any(map(any, sample)):
            yield Entry(file, 1, "", "the sheet has no column of codes; name it with --column")

    def choose_by_name(self, names: Sequence[str]) -> list[int]:
        """The columns that have the best of the names. A remark in brackets counts only in the user's own name."""
        if self.column_name:
            return [column for column, name in enumerate(names) if keep_letters(name) == keep_letters(self.column_name)]
        ranks = [rank_title(name.partition("(")[0], "marking_code") for name in names]
        best = min((rank for rank in ranks if rank is not None), default=-1)
        return [column for column, rank in enumerate(ranks) if rank == best]

    def _score_split(self, file: str, rows: Sequence[Sequence[str]]) -> tuple[int, int]:
        """The delimiter is the one that gives the widest header, or else the most codes."""
        headed = self._find_header(file, rows)
        return headed.width if headed and headed.width > 1 else 0, self._count_codes(rows)

    def _count_codes(self, rows: Sequence[Sequence[str]]) -> int:
        return sum(self.is_code(cell) for row in rows if len(row) > 1 for cell in row)

    def _choose_layout(self, file: str, sample: list[str], rows: list[list[str]]) -> _CodeColumn:
        """`rows` are the `sample`, split. A width of 1 means that each line is one code."""
        lines = [line.rstrip("\r\n") for line in sample]
        headed = self._find_header(file, rows) or self._find_header(file, [[line] for line in lines])
        if headed and headed.width > 1:
            return headed
        if self.column_name and not headed:
            raise ConfigError(
                f"{file} has no column `{self.column_name}` in its first {SAMPLE_ROWS} lines. Check --column."
            )
        found = self._find_column(file, [row if len(row) > 1 else [] for row in rows])
        as_cells, as_lines = self._count_codes(rows), sum(map(self.is_code, lines))
        # `code;123456` is valid whole or split. On one or two lines that can be a serial; on most it is no chance.
        if found and (as_cells > as_lines or as_cells > max(2, as_lines / 2)):
            return found
        return headed or _CodeColumn(0, 0, 1)

    def _find_header(self, file: str, rows: Sequence[Sequence[str]]) -> _CodeColumn | None:
        """A title or a filter may mention the name too. The header is the last row above the codes to do so."""
        first = next((index for index, row in enumerate(rows) if any(map(self.is_code, row))), len(rows))

        def list_columns(header: Header) -> list[int]:
            named = self.choose_by_name(header.titles)
            filled = [c for c in named if any(self.is_code(cell) for row in rows[first:] for cell in row[c : c + 1])]
            return filled or (named[:1] if self.column_name or first == len(rows) else [])

        header = find_header(rows[:first], lambda header: header.last_row if list_columns(header) else 0)
        if header is None:
            return None
        if len(columns := list_columns(header)) > 1:
            raise _refuse_to_choose(file, columns)
        width, below = len(header.titles), [row for row in rows[header.last_row :] if any(row)]
        # Some programs end every row but the header with a delimiter.
        is_padded = width > 1 and all(len(row) > width and not row[-1] for row in below)
        return _CodeColumn(columns[0], header.last_row, width + is_padded)

    def _find_column(self, file: str, rows: Sequence[Sequence[str]]) -> _CodeColumn | None:
        """With no header that we know: the one column that holds codes."""
        cells = [
            (column, index) for index, row in enumerate(rows) for column, cell in enumerate(row) if self.is_code(cell)
        ]
        columns = sorted({column for column, _ in cells})
        if len(columns) > 1:
            raise _refuse_to_choose(file, columns)
        if not cells:
            return None
        column, first = cells[0]
        # What stands above the first code is a title or a header, unless it looks like a damaged code.
        start = next(
            i
            for i, row in enumerate(rows)
            if i == first or re.search(r"\d{8}|\dE\+", "".join(row[column : column + 1]))
        )
        return _CodeColumn(column, start, min(len(rows[index]) for _, index in cells), is_headed=False)

    def _take_codes(
        self, file: str, rows: Iterable[tuple[int, Sequence[str]]], layout: _CodeColumn, delimiter: str = ""
    ) -> Iterator[Entry]:
        column, rows_to_skip, width, is_headed = layout
        for index, (number, row) in enumerate(rows):
            is_skipped = index < rows_to_skip
            if not is_headed:  # The column was only judged to be the one, so a code elsewhere must not be lost.
                for place, cell in enumerate(row):
                    if (is_skipped or place != column) and len(cell) >= 18 and _CODE_INSIDE.search(cell):
                        yield Entry(file, number, cell, "outside the column of codes: put one code on a line")
            if is_skipped:
                continue
            if column < len(row) and row[column].strip():
                entry = Entry(file, number, row[column])
            elif any(map(str.strip, row)):
                entry = Entry(file, number, " | ".join(row), "the code's cell is empty")
            else:
                continue
            if delimiter and (surplus := len(row) - width) > 0:  # The serial may hold the delimiter, without quotes.
                joined = delimiter.join(row[column : column + surplus + 1])
                if self.is_code(joined):
                    problem = "the row has more cells than the others: put the code in quotes"
                    entry = Entry(file, number, joined, problem if self.is_code(entry.text) else None)
            yield entry


def _has_swallowed_codes(row: list[str]) -> bool:
    return any(map(_CODE_ON_A_LATER_LINE.search, row))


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


def _read_json(name: str, file: IO[str], table: CodeTableReader) -> Iterator[Entry]:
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


def _cell_to_text(cell: Cell) -> str:
    if not isinstance(cell, str) and cell >= 10**15:
        return f"{cell:.14E}"  # Its digits after the 15th may be lost, even if the rest happens to check.
    return format_cell(cell)
