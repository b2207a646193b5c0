"""Reads the sheets that have the configured columns."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import IO, Any, NamedTuple, cast

from resources.errors import BadRecordError
from resources.formats.content import UnreadableFileError
from resources.formats.tables.csv import SAMPLE_ROWS, TextOptions
from resources.formats.tables.sheets import Header, open_sheets
from resources.formats.tables.vocabulary import is_row_number, simplify
from resources.formats.tables.workbooks import Row as Cells
from resources.formats.tables.workbooks import Sheet, format_cell
from resources.settings.common import Kind
from resources.sources.file.readers import Notes, Reader
from resources.sources.file.settings import FileSettings, TableCatalogSettings, TableCommerceSettings
from resources.sources.file.table import (
    AMOUNT_PROBLEM,
    PROBLEM,
    ROW,
    NamedColumns,
    SheetRecords,
    check_columns,
    describe_nearest,
    find_columns_header,
)
from resources.sources.mapper import CatalogMapper, CommerceMapper, Mapper
from resources.sources.rows import Record

MEMBER_PATTERNS = ("*.xlsx|*.xls|*.ods|*.csv|*.tsv", "*.txt", "*")

_MAX_SHEETS_SHOWN = 10
_MEASURE_EVERY = 20
_BYTES_FOR_A_CHARACTER = 6
_BYTES_FOR_A_ROW = 1000


class _Found(NamedTuple):
    sheet: Sheet
    sample: list[Cells]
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
        self._wanted = NamedColumns(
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
            yield from SheetRecords(rows, header, self._wanted, sample, notes.skipped, is_csv=not sheet.name)

    def estimate_bytes(self, records: Sequence[Any]) -> float:
        characters = len(repr(records[::_MEASURE_EVERY])) * _MEASURE_EVERY
        return characters * _BYTES_FOR_A_CHARACTER + len(records) * self._rows_in_a_record * _BYTES_FOR_A_ROW

    def _find_header(self, rows: Sequence[Cells]) -> Header | None:
        """With the other kind's columns too if it can be, so that both kinds take the same rows for the header."""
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
            check_columns(_name_sheet(name, sheet), header, self._wanted.required, max(map(len, sample), default=0))
        return chosen

    def _explain_missing(self, name: str, lacking: list[_Found]) -> UnreadableFileError:
        if not any(any(row) for found in lacking for row in found.sample) and not self._options.sheet:
            return UnreadableFileError(f"{name} is empty, so it is taken for a failed export. Get it again.")
        required, header_row = self._wanted.required, self._options.header_row
        causes = [
            f"{_name_sheet('The file', sheet)} {describe_nearest(sample, required, header_row)}."
            for sheet, sample, _ in lacking[:_MAX_SHEETS_SHOWN]
        ]
        return UnreadableFileError(
            f"{name} has no header with the configured columns. {' '.join(causes)} "
            "Correct `fields`, or `encoding` if the titles are garbled."
        )


def build_table_mapper(settings: FileSettings, kind: Kind) -> Mapper:
    catalog, commerce = _find_blocks(settings, kind)

    def check(record: Record) -> None:
        if PROBLEM in record or (AMOUNT_PROBLEM in record and kind == "commerce"):
            raise BadRecordError(record.get(PROBLEM) or record[AMOUNT_PROBLEM])

    if commerce and kind == "commerce":
        return CommerceMapper(commerce, [json.dumps(ROW)], check)
    assert catalog
    mapped = [str(column.key) for block in (catalog, commerce) if block for column in block.fields.list_columns()]
    left_out = {ROW, *map(simplify, [AMOUNT_PROBLEM, *mapped, *map(json.loads, catalog.ignore)])}
    is_attribute = cache(lambda title: simplify(title) not in left_out and not is_row_number(title))

    def collect(record: Record) -> Record:
        """The titled columns that neither kind maps. Each is text, as it would be in a CSV."""
        return {
            title: cell if isinstance(cell, str) else format_cell(cell)
            for title in filter(is_attribute, record)
            if (cell := record[title]) != ""
        }

    return CatalogMapper(catalog.fields, [json.dumps(ROW)], check, collect=collect)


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
