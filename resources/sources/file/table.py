"""A price list as a table: which sheets are read, where their header is, and which rows are products."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import IO, Any, NamedTuple, cast

from resources.errors import BadRecordError
from resources.formats.content import UnreadableFileError
from resources.formats.tables.csv import SAMPLE_ROWS, TextOptions
from resources.formats.tables.sheets import SURE, Header, find_header, open_sheets
from resources.formats.tables.vocabulary import TOTAL_LABEL, count_usual_titles, is_row_number, is_total, simplify
from resources.formats.tables.workbooks import Cell, DateText, Row, Sheet, format_cell, format_column, parse_column
from resources.redaction import shorten
from resources.settings.common import Kind
from resources.sources.file.readers import Notes, Reader
from resources.sources.file.settings import FileSettings, TableCatalogSettings, TableCommerceSettings
from resources.sources.mapper import CatalogMapper, CommerceMapper, Mapper
from resources.sources.mapper_settings import Column
from resources.sources.rows import Record

MEMBER_PATTERNS = ("*.xlsx|*.xls|*.ods|*.csv|*.tsv", "*.txt", "*")

_ROW = "#row"
_PROBLEM = "#problem"
"""Why the row cannot be stored, if that shows only beside the other rows."""
_AMOUNT_PROBLEM = "#amount problem"
"""The same, if it concerns only its prices and stock."""

_MAX_SHEETS_SHOWN = 10
_MEASURE_EVERY = 20
_BYTES_FOR_A_CHARACTER = 6
_BYTES_FOR_A_ROW = 1000
_USUAL_SHARE = 0.1

_NUMBER = re.compile(r"\d[\d\s.,]*")
_PHRASE = re.compile(r".*\s.*|[^\W\d]{4,}:?", re.DOTALL)
_DIGIT = re.compile(r"\d")
_DECIMAL_COMMA = re.compile(r"[\d\s.]+,\d\d?")
_POINT_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True, kw_only=True)
class _NamedColumns:
    """The columns that the config names. Both kinds' are here, so that they agree on which rows are products."""

    required: Sequence[Column]
    optional: Sequence[Column]
    """Those that only the other kind reads."""
    sku: Sequence[Column]
    amounts: Sequence[Column]
    """Prices and quantities."""
    has_name: bool
    knows_decimal_mark: bool


class _Found(NamedTuple):
    sheet: Sheet
    sample: list[Row]
    header: Header | None


class TableReader(Reader):
    member_patterns = MEMBER_PATTERNS

    def __init__(self, settings: FileSettings, kind: Kind) -> None:
        catalog, commerce = _find_blocks(settings, kind)
        block, twin = (catalog, commerce) if kind == "catalog" else (commerce, catalog)
        assert block
        self._options = settings.get_options(kind)
        own, other = list(block.fields.list_columns()), list(twin.fields.list_columns()) if twin else []
        serves_both = settings.has_same_records
        self._wanted = _NamedColumns(
            required=own + [column for column in other if column not in own] if serves_both else own,
            optional=[] if serves_both else other,
            sku=[column for column in block.fields.sku if column.key],
            amounts=commerce.fields.list_amounts() if commerce else [],
            has_name=bool(catalog and catalog.fields.name),
            knows_decimal_mark=not commerce or bool(commerce.decimal_separator),
        )
        self._rows_in_a_record = max(1, len(commerce.fields.list_amounts()) if commerce else 0)

    def read(self, name: str, file: IO[bytes], notes: Notes) -> Iterator[Any]:
        text = TextOptions(self._options.encoding, self._options.delimiter, self._options.quote)
        sheets = open_sheets(name, file, text, self._find_header)
        if not any(sheet.name for sheet in sheets):
            file.seek(max(file.seek(0, 2) - 4, 0))
            notes.ends_line = file.read().rstrip(b"\0\x1a").endswith((b"\n", b"\r"))
        # Every sheet is checked before the first record is given, so that a missing column stores nothing.
        for sheet, sample, header in self._choose_sheets(name, sheets, notes):
            assert header is not None
            rows = sheet.read_rows()
            yield from _SheetRecords(rows, header, self._wanted, sample, notes.skipped, is_csv=not sheet.name)

    def estimate_bytes(self, records: Sequence[Any]) -> float:
        characters = len(repr(records[::_MEASURE_EVERY])) * _MEASURE_EVERY
        return characters * _BYTES_FOR_A_CHARACTER + len(records) * self._rows_in_a_record * _BYTES_FOR_A_ROW

    def _find_header(self, rows: Sequence[Row]) -> Header | None:
        """One that also has the other kind's columns comes first, so that catalog and commerce agree on it."""
        required, header_row = self._wanted.required, self._options.header_row
        both = [*required, *self._wanted.optional]
        return find_columns_header(rows, both, header_row) or find_columns_header(rows, required, header_row)

    def _inspect(self, sheet: Sheet) -> _Found:
        sample = list(islice(sheet.read_rows(), (self._options.header_row or 0) + SAMPLE_ROWS))
        return _Found(sheet, sample, self._find_header(sample))

    def _choose_sheets(self, name: str, sheets: list[Sheet], notes: Notes) -> list[_Found]:
        if self._options.sheet and any(sheet.name for sheet in sheets):
            chosen = [self._inspect(_find_sheet(name, sheets, wanted)) for wanted in self._options.sheet]
            lacking = [found for found in chosen if not found.header]
        else:
            inspected = [self._inspect(sheet) for sheet in sorted(sheets, key=lambda sheet: sheet.is_hidden)]
            fitting = [found for found in inspected if found.header]
            chosen, lacking = fitting[:1], [] if fitting else inspected
            if others := [found.sheet.name for found in fitting[1:] if not found.sheet.is_hidden]:
                notes.warnings.append(
                    f"Only the sheet `{chosen[0].sheet.name}` is read, but these have the columns too: "
                    f"{', '.join(others)}. To read several, list them in `sheet`."
                )
        if lacking or not chosen:
            raise self._explain_missing(name, lacking)
        for sheet, sample, header in chosen:
            assert header is not None
            _check_columns(_name_sheet(name, sheet), header, self._wanted.required, max(map(len, sample), default=0))
        return chosen

    def _explain_missing(self, name: str, lacking: list[_Found]) -> UnreadableFileError:
        if not any(any(row) for found in lacking for row in found.sample) and not self._options.sheet:
            return UnreadableFileError(f"{name} is empty, so it is taken for a failed export. Get it again.")
        required, header_row = self._wanted.required, self._options.header_row
        causes = [
            f"{_name_sheet('The file', sheet)} {_describe_nearest(sample, required, header_row)}."
            for sheet, sample, _ in lacking[:_MAX_SHEETS_SHOWN]
        ]
        return UnreadableFileError(
            f"{name} has no header with the configured columns. {' '.join(causes)} "
            "Correct `fields`, or `encoding` if the titles are garbled."
        )


def build_table_mapper(settings: FileSettings, kind: Kind) -> Mapper:
    catalog, commerce = _find_blocks(settings, kind)

    def check(record: Record) -> None:
        if _PROBLEM in record or (_AMOUNT_PROBLEM in record and kind == "commerce"):
            raise BadRecordError(record.get(_PROBLEM) or record[_AMOUNT_PROBLEM])

    if commerce and kind == "commerce":
        return CommerceMapper(commerce, [json.dumps(_ROW)], check)
    assert catalog
    mapped = [str(column.key) for block in (catalog, commerce) if block for column in block.fields.list_columns()]
    left_out = {_ROW, *map(simplify, [_AMOUNT_PROBLEM, *mapped, *map(json.loads, catalog.ignore)])}
    is_attribute = cache(lambda title: simplify(title) not in left_out and not is_row_number(title))

    def collect(record: Record) -> Record:
        """The titled columns that neither kind maps. Each is text, as it would be in a CSV."""
        return {
            title: cell if isinstance(cell, str) else format_cell(cell)
            for title in filter(is_attribute, record)
            if (cell := record[title]) != ""
        }

    return CatalogMapper(catalog.fields, [json.dumps(_ROW)], check, collect=collect)


def _find_blocks(
    settings: FileSettings, kind: Kind
) -> tuple[TableCatalogSettings | None, TableCommerceSettings | None]:
    """The blocks that read this kind's file."""
    own, twin = settings.get_block(kind), settings.find_twin(kind)
    blocks = (own, twin) if kind == "catalog" else (twin, own)
    return cast(tuple[TableCatalogSettings | None, TableCommerceSettings | None], blocks)


def _find_sheet(name: str, sheets: list[Sheet], wanted: str) -> Sheet:
    matches = [sheet for sheet in sheets if simplify(sheet.name) == simplify(wanted)]
    if not matches:
        found = ", ".join(f"`{sheet.name}`" for sheet in sheets)
        raise UnreadableFileError(f"{name} has no sheet `{wanted}`. It has {found}. Correct `sheet`.")
    return min(matches, key=lambda sheet: sheet.name != wanted)


def _name_sheet(name: str, sheet: Sheet) -> str:
    return f"{name}'s sheet `{sheet.name}`" if sheet.name else name


def find_columns_header(rows: Sequence[Row], columns: Sequence[Column], header_row: int | None) -> Header | None:
    """The first row that has all the columns' titles, or else the first two that have them together."""

    def score(header: Header) -> float:
        return 0 if _list_missing(header, columns) else SURE

    if header_row is not None:
        header = Header(header_row, rows[header_row - 1] if 0 < header_row <= len(rows) else ())
        return header if header_row <= len(rows) and score(header) else None
    if any(column.title for column in columns):
        return find_header(rows, score) or find_header(rows, score, of_two_rows=True)
    # Letters alone say nothing of the header, so it is known by the usual titles.
    usual = find_header(rows, lambda header: SURE if count_usual_titles(header.titles) > 1 else 0)
    return usual or (Header(0, ()) if any(map(any, rows)) else None)


def _locate(header: Header, column: Column) -> list[int]:
    return [parse_column(column.column)] if column.column else header.find(column.title or "")


def _list_missing(header: Header, columns: Sequence[Column]) -> list[str]:
    return list(dict.fromkeys(str(column.title) for column in columns if not _locate(header, column)))


def _check_columns(name: str, header: Header, columns: Sequence[Column], width: int) -> None:
    for column in columns:
        first, *others = _locate(header, column)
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


def _describe_nearest(rows: Sequence[Row], columns: Sequence[Column], header_row: int | None) -> str:
    """What is missing from the row that is most like the header, and what that row has."""
    candidates = [Header(number, row) for number, row in enumerate(rows, 1) if header_row in (None, number)]
    candidates = [header for header in candidates if any(header.titles)]
    if not candidates:
        return "is empty" if header_row is None else f"has nothing in row {header_row}"

    def judge(header: Header) -> tuple[int, int]:
        words = sum(not title[:1].isdigit() for title in header.titles if title)
        return -len(_list_missing(header, columns)), words

    nearest = max(candidates, key=judge)
    missing = ", ".join(f"`{title}`" for title in _list_missing(nearest, columns))
    found = ", ".join(f"`{shorten(title, 60)}`" for title in nearest.titles if title)
    return f"lacks {missing}; its row {nearest.last_row} has {shorten(found, 1000)}"


class _SheetRecords:
    """Iterates over the records below the header. `skipped` counts the other rows by what they are."""

    def __init__(
        self,
        rows: Iterator[Row],
        header: Header,
        wanted: _NamedColumns,
        sample: Sequence[Row],
        skipped: Counter[str],
        *,
        is_csv: bool,
    ) -> None:
        self._rows = rows
        self._wanted = wanted
        self._sample = sample
        self._skipped = skipped
        self._is_csv = is_csv
        self._layout = _Layout(header, wanted, sample)
        self._titles = {" ".join(title.casefold().split()) for title in header.titles if title}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        first_row = self._layout.header.last_row + 1
        strip: Callable[[Any], list[Cell]] = _strip_texts if self._is_csv else _strip_cells
        for number, row in enumerate(self._rows, 1):
            if number < first_row:
                continue
            cells = strip(row)
            if len(cells) < self._layout.width:
                cells += [""] * (self._layout.width - len(cells))
            if kind := self._classify(cells, is_first=number == first_row):
                self._skipped[kind] += 1
                continue
            layout = self._layout
            record: dict[str, Any] = {key: cells[index] for key, index in layout.places}
            record[_ROW] = number
            if problem := self._find_problem(row, cells):
                record[_PROBLEM] = problem
            elif layout.has_decimal_comma and _has_ambiguous_amount(cells, layout.amounts):
                record[_AMOUNT_PROBLEM] = (
                    "A number is ambiguous: other rows have a decimal comma, so its point may mark thousands. "
                    'Set commerce.decimal_separator to "," or ".".'
                )
            yield record

    def _classify(self, cells: list[Cell], *, is_first: bool) -> str | None:
        """What the row is, unless it is a product."""
        layout = self._layout
        sku: Cell = ""
        for index in layout.sku:
            sku = sku if cells[index] == "" else cells[index]
        if sku == "":
            return self._classify_keyless(cells)
        if isinstance(sku, str) and " ".join(sku.casefold().split()) in self._titles and self._take_as_header(cells):
            return "repeated header"
        if isinstance(sku, str) and TOTAL_LABEL.match(sku) and self._is_total(sku, cells):
            return "total"
        if is_first and _is_numbering(cells):
            return "repeated header"
        for index in layout.details:
            if cells[index] != "":
                return None
        is_product = (layout.is_bare and not _PHRASE.fullmatch(str(sku))) or not layout.details
        return None if is_product else "heading or note"

    def _classify_keyless(self, cells: list[Cell]) -> str | None:
        """A row that has a price but no SKU is a product that cannot be stored, and must be seen in quarantine."""
        filled = [str(cell) for cell in cells if cell != ""]
        if not filled:
            return "blank"
        if self._take_as_header(cells):
            return "repeated header"
        if is_total(filled):
            return "total"
        if self._layout.amounts:
            is_product = len(filled) > 1 and any(_DIGIT.match(str(cells[index])) for index in self._layout.amounts)
        else:
            is_product = sum(cells[index] != "" for index in set(self._layout.mapped)) > 1
        return None if is_product else "heading or note"

    def _is_total(self, label: str, cells: list[Cell]) -> bool:
        """In a key of several columns, TOTAL may be the brand. The rest of the row tells."""
        key = self._layout.sku
        return len(key) == 1 or is_total([label, *(cell for index, cell in enumerate(cells) if index not in key)])

    def _take_as_header(self, cells: list[Cell]) -> bool:
        """Whether the row repeats the header. If its columns have moved, the rows below are read by the new one."""
        header = Header(0, cells)
        titled = [column for column in self._wanted.required if column.title]
        if titled and all(len(_locate(header, column)) == 1 for column in titled):
            if any(_locate(header, column) != _locate(self._layout.header, column) for column in titled):
                self._layout = _Layout(header, self._wanted, self._sample)
            return True
        earlier = self._layout.header.spellings
        return any(header.spellings[index] & earlier[index] for index in self._layout.sku if index < len(earlier))

    def _find_problem(self, row: Row, cells: list[Cell]) -> str | None:
        layout = self._layout
        if not self._is_csv:
            if any(type(row[index]) is DateText for index in layout.sku if index < len(row)):
                return "sku is a date. A spreadsheet has made one of it: ask the supplier to format the column as text."
        elif len(cells) > layout.width and any(cells[layout.width :]) and layout.header.titles:
            return "The row has more cells than the header, so its columns are shifted. Quotes are missing from a text."
        elif len(row) < layout.width and layout.header.titles and layout.short_rows.has_lost_a_cell(row):
            return "The row has fewer cells than the header, and its columns may be shifted. A delimiter is missing."
        return None


class _Layout:
    """Where the wanted columns are under one header."""

    def __init__(self, header: Header, wanted: _NamedColumns, sample: Sequence[Row]) -> None:
        def locate(columns: Iterable[Column]) -> dict[str, int]:
            return {str(column.key): found[0] for column in columns if len(found := _locate(header, column)) == 1}

        self.header = header
        places = locate([*wanted.required, *wanted.optional])
        self.sku = list(locate(wanted.sku).values())
        self.amounts = list(locate(wanted.amounts).values())
        self.mapped = [index for index in places.values() if index not in self.sku]
        unmapped = [index for index, title in enumerate(header.titles) if title and index not in places.values()]
        self.details = self.mapped + [index for index in unmapped if not is_row_number(header.titles[index])]
        """A product has something in one of these, and a heading has not."""
        self.is_bare = not wanted.has_name and set(self.details) <= set(self.amounts)
        """The table has only SKUs and amounts, so a product with no price looks like a heading."""
        for index in unmapped:
            title = header.titles[index]
            places[f"{title} ({format_column(index)})" if title in places else title] = index
        self.places = list(places.items())
        self.width = max(len(header.titles), max(places.values()) + 1)
        words = set(self.details).difference(self.amounts)
        self.short_rows = _ShortRows(sample[header.last_row :], max(places.values()) + 1, words)
        self.has_decimal_comma = not wanted.knows_decimal_mark and any(
            isinstance(cell, str) and _DECIMAL_COMMA.fullmatch(cell)
            for row in sample
            for index in self.amounts
            for cell in row[index : index + 1]
        )


class _ShortRows:
    """Tells a row that has lost a delimiter from one that only leaves out its empty last cells."""

    def __init__(self, sample: Sequence[Row], width: int, details: Iterable[int]) -> None:
        """`sample` is the first rows below the header, and `details` are the columns that may hold words."""
        products = [row for row in sample if sum(cell != "" for cell in row) > 1]
        full = [row for row in products if len(row) >= width]
        self._width = width
        self._are_usual = len(products) - len(full) > max(1, _USUAL_SHARE * len(products))
        self._are_empty_cells_written = any(row[width - 1] == "" for row in full)
        self._wordy = [
            index
            for index in details
            if any(row[index] for row in full) and not any(_NUMBER.fullmatch(str(row[index])) for row in full)
        ]

    def has_lost_a_cell(self, row: Row) -> bool:
        if len(row) >= self._width or self._are_usual:
            return False
        return self._are_empty_cells_written or any(
            _NUMBER.fullmatch(str(row[index])) for index in self._wordy if index < len(row)
        )


def _has_ambiguous_amount(cells: list[Cell], amounts: list[int]) -> bool:
    for index in amounts:
        if isinstance(cell := cells[index], str) and "." in cell and _POINT_OR_THOUSANDS.fullmatch(cell):
            return True
    return False


def _strip_texts(row: Sequence[str]) -> list[Cell]:
    return [*map(str.strip, row)]


def _strip_cells(row: Row) -> list[Cell]:
    return [cell.strip() if isinstance(cell, str) else cell for cell in row]


def _is_numbering(cells: list[Cell]) -> bool:
    """Forms number their columns in a row below the titles."""
    filled = [str(cell) for cell in cells if cell != ""]
    return len(filled) > 3 and filled == [str(number) for number in range(1, len(filled) + 1)]
