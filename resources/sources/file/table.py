"""A price list as a table: which sheets are read, and where their headers are."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time
from functools import cache, partial
from itertools import islice, pairwise
from typing import IO, Any, NamedTuple, cast

import msgspec

from resources.errors import BadRecordError
from resources.formats.content import UnreadableFileError
from resources.formats.tables.csv import SAMPLE_ROWS, TextOptions
from resources.formats.tables.headings import find_stated_days
from resources.formats.tables.sheets import SURE, Header, find_header, open_sheets
from resources.formats.tables.vocabulary import count_usual_titles, is_row_number, simplify
from resources.formats.tables.workbooks import (
    UNCALCULATED,
    Formula,
    Row,
    Sheet,
    crop,
    format_cell,
    format_column,
)
from resources.redaction import shorten
from resources.settings.common import Kind
from resources.sources.file.readers import Notes, Reader
from resources.sources.file.settings import FileSettings, TableCatalogSettings, TableCommerceSettings
from resources.sources.file.table_rows import (
    AMOUNT_PROBLEM,
    HIDDEN,
    PROBLEM,
    ROW,
    SHEET,
    Block,
    BlockRecords,
    NamedColumns,
    is_filled,
    locate_column,
)
from resources.sources.mapper import CatalogMapper, CommerceMapper, Mapper
from resources.sources.mapper_settings import Column, list_settings
from resources.sources.rows import Price, Record, RecordBatch, Terms

MEMBER_PATTERNS = ("*.xlsx|*.xls|*.ods|*.csv|*.tsv", "*.txt", "*")

_MAX_SHEETS_SHOWN = 10
_MAX_HIDDEN_ROWS_HELD = 100_000
_MEASURE_EVERY = 20
_BYTES_FOR_A_CHARACTER = 6
_BYTES_FOR_A_ROW = 1000

_SPECIAL_OFFERS = re.compile(
    r"акци|акці|новин|распрод|розпрод|уценк|скидк|спецпредл|\b(sale|new|promo\w*|specials?|clearance)\b", re.IGNORECASE
)
_IDENTIFIERS = ("sku", "article", "name", "brand")
_HIDDEN_ROW = Terms(doubt="its row is hidden")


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
        fields = [field for each in (catalog, commerce) if each for field in each.fields]
        texts = [
            each for name, setting in fields if setting and name in _IDENTIFIERS for each in list_settings(setting)
        ]
        read = own + [column for column in other if column not in own] if serves_both else own
        self._wanted = NamedColumns(
            required=[column for column in read if not column.optional],
            optional=[column for column in read if column.optional] + ([] if serves_both else other),
            sku=[column for column in block.fields.sku if column.key],
            identifiers=[column for each in texts for column in each.list_columns()],
            prices=list_settings(commerce.fields.price) if commerce else [],
            amounts=commerce.fields.list_amounts() if commerce else [],
            units=[setting for name, setting in fields if name == "unit" and setting and setting.key],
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
        blocks = self._choose_blocks(name, sheets, notes)
        days = {day for _, sample, header in blocks for day in find_stated_days(sample[: header.first_row - 1])}
        if len(days) == 1:
            notes.stated_at = datetime.combine(days.pop(), time(), UTC)
        hidden: list[Record] = []
        for block in blocks:
            for record in BlockRecords(block, self._wanted, file, notes.skipped):
                if len(blocks) > 1:
                    record[SHEET] = block.sheet.name
                if HIDDEN in record and len(hidden) < _MAX_HIDDEN_ROWS_HELD:
                    hidden.append(record)
                else:
                    yield record
        yield from hidden  # Last, so that a visible row of the same SKU is the one that is kept.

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

    def _choose_blocks(self, name: str, sheets: list[Sheet], notes: Notes) -> list[Block]:
        """Of a SKU that is listed twice the first row is kept, so special offers and short sheets come last."""
        named = self._options.sheet if any(sheet.name for sheet in sheets) else None
        chosen = [find_sheet(name, sheets, each) for each in named] if named else [s for s in sheets if not s.is_hidden]
        inspected = list(map(self._inspect, chosen))
        lacking = [found for found in inspected if not found.header]
        if len(lacking) == len(inspected) or (named and lacking):
            raise self._explain_missing(name, lacking, [sheet for sheet in sheets if not named and sheet.is_hidden])
        blocks: list[Block] = []
        for found in inspected:
            try:
                blocks += self._list_blocks(name, found, blocks[0] if blocks and not named else None)
            except UnreadableFileError as error:
                if named or (found.header and not blocks):
                    raise
                _skip_sheet(found.sheet, "lacks the columns", notes)
                if found.header or find_header(found.sample, lambda row: not _list_missing(row, self._wanted.sku)):
                    notes.warnings.append(f"A sheet is not read. {error}")
        for block in blocks:
            _check_calculated(name, block, [each for each in self._wanted.amounts if each in self._wanted.required])
        for sheet in (sheet for sheet in sheets if sheet not in chosen):
            _skip_sheet(sheet, "is hidden" if sheet.is_hidden else "`sheet` leaves out", notes)
        if not named:
            blocks.sort(key=lambda block: (bool(_SPECIAL_OFFERS.search(block.sheet.name)), -len(block.sample)))
        return blocks

    def _list_blocks(self, name: str, found: _Found, first: Block | None) -> list[Block]:
        """A column's letter means the same only in a sheet that is laid out like the `first`."""
        (sheet, sample, header), required = found, self._wanted.required
        name = _name_sheet(name, sheet)
        if not header:
            raise UnreadableFileError(f"{name} {_describe_nearest(sample, required, self._options.header_row)}.")
        block = Block(sheet, sample, header)
        if (
            first
            and any(column.column for column in required)
            and _outline(block, required) != _outline(first, required)
        ):
            raise UnreadableFileError(
                f"{name} is not laid out like `{first.sheet.name}`, so a letter may mean another column there. "
                "Name the columns by their titles, or give the sheet a source of its own."
            )
        blocks = _split_side_by_side(block, required)
        for each in blocks:
            _check_columns(name, each.header, required, _measure_width(sample))
        return blocks

    def _explain_missing(self, name: str, lacking: list[_Found], hidden: list[Sheet]) -> UnreadableFileError:
        if not (any(any(row) for found in lacking for row in found.sample) or self._options.sheet or hidden):
            return UnreadableFileError(f"{name} is empty, so it is taken for a failed export. Get it again.")
        required, header_row = self._wanted.required, self._options.header_row
        causes = [
            f"{_name_sheet('The file', sheet)} {_describe_nearest(sample, required, header_row)}."
            for sheet, sample, _ in lacking[:_MAX_SHEETS_SHOWN]
        ]
        causes += [f"`{sheet.name}` is hidden, so it is read only if `sheet` names it." for sheet in hidden[:1]]
        return UnreadableFileError(
            f"{name} has no header with the configured columns. {' '.join(causes)} "
            "Correct `fields`, or `encoding` if the titles are garbled."
        )


class _TableCommerceMapper(CommerceMapper):
    def map(self, batch: RecordBatch) -> None:
        super().map(batch)
        for place, record in zip(batch.places, batch.records, strict=True):
            if HIDDEN in record:
                batch.rows[place][:] = [
                    msgspec.structs.replace(row, terms=_HIDDEN_ROW) if isinstance(row, Price) else row
                    for row in batch.rows[place]
                ]


def build_table_mapper(settings: FileSettings, kind: Kind) -> Mapper:
    catalog, commerce = _find_blocks(settings, kind)

    def check(record: Record) -> None:
        if PROBLEM in record or (AMOUNT_PROBLEM in record and kind == "commerce"):
            raise BadRecordError(record.get(PROBLEM) or record[AMOUNT_PROBLEM])

    places = [json.dumps(ROW), json.dumps(SHEET)]
    if commerce and kind == "commerce":
        return _TableCommerceMapper(commerce, places, check)
    assert catalog
    mapped = [str(column.key) for block in (catalog, commerce) if block for column in block.fields.list_columns()]
    left_out = {ROW, SHEET, HIDDEN, *map(simplify, [AMOUNT_PROBLEM, *mapped, *map(json.loads, catalog.ignore)])}
    is_attribute = cache(lambda title: simplify(title) not in left_out and not is_row_number(title))

    def collect(record: Record) -> Record:
        """The titled columns that neither kind maps. Each is text, as it would be in a CSV."""
        return {
            title: cell if isinstance(cell, str) else format_cell(cell)
            for title in filter(is_attribute, record)
            if (cell := record[title]) != ""
        }

    return CatalogMapper(catalog.fields, places, check, collect=collect)


def _find_blocks(
    settings: FileSettings, kind: Kind
) -> tuple[TableCatalogSettings | None, TableCommerceSettings | None]:
    """The blocks that read this kind's file."""
    own, twin = settings.get_block(kind), settings.find_twin(kind)
    blocks = (own, twin) if kind == "catalog" else (twin, own)
    return cast(tuple[TableCatalogSettings | None, TableCommerceSettings | None], blocks)


def find_sheet(name: str, sheets: list[Sheet], wanted: str) -> Sheet:
    matches = [sheet for sheet in sheets if simplify(sheet.name) == simplify(wanted)]
    if not matches:
        found = ", ".join(f"`{sheet.name}`" for sheet in sheets)
        raise UnreadableFileError(f"{name} has no sheet `{wanted}`. It has {found}. Correct `sheet`.")
    return min(matches, key=lambda sheet: sheet.name != wanted)


def _name_sheet(name: str, sheet: Sheet) -> str:
    return f"{name}'s sheet `{sheet.name}`" if sheet.name else name


def _skip_sheet(sheet: Sheet, reason: str, notes: Notes) -> None:
    if count := sum(map(is_filled, sheet.read_rows())):
        notes.skipped[f"in the sheet `{sheet.name}`, which {reason}"] = count


def _measure_width(rows: Sequence[Row]) -> int:
    return max(map(len, rows), default=0)


def _outline(block: Block, columns: Sequence[Column]) -> object:
    """The columns' places and titles. With no titles, there is only the width to go by."""
    places, spellings = [locate_column(block.header, column) for column in columns], block.header.spellings
    return (
        (places, [spellings[each[0] : each[0] + 1] for each in places]) if spellings else _measure_width(block.sample)
    )


def _split_side_by_side(block: Block, columns: Sequence[Column]) -> list[Block]:
    """A header that repeats all the columns, as `Code, Price, Code, Price` does, is that of several tables."""
    (sheet, sample, header), places = block, [locate_column(block.header, column) for column in columns]
    if len(counts := set(map(len, places))) > 1 or counts == {1}:
        return [block]
    tables = [(min(table), max(table)) for table in zip(*places, strict=True)]
    if any(end > start for (_, end), (start, _) in pairwise(tables)):
        return [block]
    lead = sum(map(bool, header.titles[: tables[0][0]]))
    edges = [0, *(max(start - lead, end + 1) for (_, end), (start, _) in pairwise(tables)), len(header.titles)]

    def read_rows(kept: range) -> Iterator[Row]:
        return (crop(row, kept) for row in sheet.read_rows())

    blocks = []
    for kept in (range(*pair) for pair in pairwise(edges)):
        rows = [crop(row, kept) for row in sample]
        own = Header(header.last_row, *rows[header.first_row - 1 : header.last_row])
        blocks.append(Block(sheet._replace(read_rows=partial(read_rows, kept)), rows, own))
    return blocks


def find_columns_header(rows: Sequence[Row], columns: Sequence[Column], header_row: int | None) -> Header | None:
    """The first row that has all the columns' titles, or else the first two that have them together."""

    optional = {column.title for column in columns if column.optional}

    def score(header: Header) -> float:
        missing = _list_missing(header, columns)
        return 0 if set(missing) - optional else 1 / len(missing) if missing else SURE

    if header_row is not None:
        header = Header(header_row, rows[header_row - 1] if 0 < header_row <= len(rows) else ())
        return header if header_row <= len(rows) and score(header) else None
    if any(column.title for column in columns):
        one = find_header(rows, score)
        two = None if one and score(one) == SURE else find_header(rows, score, of_two_rows=True)
        return max(filter(None, (one, two)), key=score, default=None)
    # Letters alone say nothing of the header, so it is known by the usual titles.
    usual = find_header(rows, lambda header: SURE if count_usual_titles(header.titles) > 1 else 0)
    return usual or (Header(0, ()) if any(map(any, rows)) else None)


def _list_missing(header: Header, columns: Sequence[Column]) -> list[str]:
    return list(dict.fromkeys(str(column.title) for column in columns if not locate_column(header, column)))


def _check_columns(name: str, header: Header, columns: Sequence[Column], width: int) -> None:
    for column in columns:
        first, *others = locate_column(header, column)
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


def _check_calculated(name: str, block: Block, amounts: Sequence[Column]) -> None:
    """A column of nothing but such formulas is the file's fault. Among numbers, one is only its own row's."""
    for column in amounts:
        (index,) = locate_column(block.header, column)
        cells = [row[index] for row in block.sample[block.header.last_row :] if index < len(row) and row[index] != ""]
        if cells and all(isinstance(cell, Formula) for cell in cells):
            raise UnreadableFileError(f"In {_name_sheet(name, block.sheet)}, `{column.key}` {UNCALCULATED}")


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
