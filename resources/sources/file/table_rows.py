"""Which of a table's rows are products, and the record that each of them makes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import IO, Any, NamedTuple, cast

from resources.formats.tables.sheets import Header
from resources.formats.tables.vocabulary import TOTAL_LABEL, count_usual_titles, is_row_number, is_total, rank_title
from resources.formats.tables.workbooks import (
    UNCALCULATED,
    Cell,
    DateText,
    Formula,
    MarkedRow,
    Row,
    Sheet,
    ShownNumber,
    fill_merged,
    format_column,
    is_hidden,
    parse_column,
)
from resources.sources.mapper_settings import Column, SkuColumn
from resources.sources.rows import Record
from resources.sources.values import ParsedNumber

ROW = "#row"
SHEET = "#sheet"
HIDDEN = "#hidden"
PROBLEM = "#problem"
"""Why the row cannot be stored, if that shows only beside the other rows."""
AMOUNT_PROBLEM = "#amount problem"
"""The same, if it concerns only its prices and stock."""

_SKU_IS_A_DATE = "sku is a date. A spreadsheet has made one of it: ask the supplier to format the column as text."
_USUAL_SHARE = 0.1
_LEAST_PRICED_ROWS = 10

_NUMBER = re.compile(r"\d[\d\s.,]*")
_PHRASE = re.compile(r".*\s.*|[^\W\d]{4,}:?", re.DOTALL)
_DIGIT = re.compile(r"\d")
_THOUSANDS_OR_DECIMALS = re.compile(r"(\D*[1-9]\d{0,2})([.,])(\d{3})(\D*)")
_DECIMAL_MARK = re.compile(r"\D*(?:\d[\d\s.,]*([.,])\d\d?|0([.,])\d+)\D*")
_THOUSANDS_MARK = re.compile(r"\D*[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3}|(?!\1)[.,]\d+)[\d.,]*\D*")


@dataclass(frozen=True, kw_only=True)
class NamedColumns:
    """The columns that the config names. Both kinds' are here, so that they agree on which rows are products."""

    required: Sequence[Column]
    optional: Sequence[Column]
    """Those that a sheet may lack, and those that only the other kind reads."""
    sku: Sequence[SkuColumn]
    identifiers: Sequence[Column]
    """In these, a number is the text that its cell shows."""
    prices: Sequence[Column]
    amounts: Sequence[Column]
    """Prices and quantities."""
    units: Sequence[Column]
    has_name: bool
    knows_decimal_mark: bool


class Block(NamedTuple):
    """A sheet's table, or one of several that stand side by side."""

    sheet: Sheet
    sample: list[Row]
    header: Header


def locate_column(header: Header, column: Column) -> list[int]:
    if column.column:
        return [parse_column(column.column)]
    return next(filter(None, map(header.find, [column.title or "", *column.also])), [])


def is_filled(row: Row) -> bool:
    return any(str(cell).strip() for cell in row)


class BlockRecords:
    """Iterates over the records below the header. `skipped` counts the other rows by what they are."""

    def __init__(self, block: Block, wanted: NamedColumns, file: IO[bytes], skipped: Counter[str]) -> None:
        self._sheet, self._sample, header = block
        self._wanted = wanted
        self._marks = _NumberMarks(block, wanted.amounts, file)
        self._skipped = skipped
        self._is_lost = False
        """The last header had other columns, so the rows below it cannot be read."""
        self._is_csv = not self._sheet.name
        self._layout = _Layout(header, wanted, self._sample)
        self._titles = {" ".join(title.casefold().split()) for title in header.titles if title}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        header = self._layout.header
        strip: Callable[[Any], list[Cell]] = _strip_texts if self._is_csv else _strip_cells
        above: dict[int, Cell] = {}
        for number, row in enumerate(self._sheet.read_rows(), 1):
            if number <= header.last_row:
                if number < header.first_row and is_filled(row):
                    self._skipped["above the header"] += 1
                continue
            if not row:
                self._skipped["blank"] += 1
                continue
            layout = self._layout
            cells = strip(self._fill_merged(row) if isinstance(row, MarkedRow) else row)
            if "nan" in cells or "NaN" in cells:  # So pandas writes an empty cell.
                cells = ["" if cell in ("nan", "NaN") else cell for cell in cells]
            if len(cells) < layout.width:
                cells += [""] * (layout.width - len(cells))
            if kind := self._classify(cells, is_first=number == header.last_row + 1):
                self._skipped[kind] += 1
                if kind == "heading or note":  # A name may have a row of its own, above its sizes.
                    above |= {index: cells[index] for index in layout.filled_down if cells[index] != ""}
                elif kind != "blank":
                    above = {}
                continue
            for index in layout.filled_down:
                above[index] = cells[index] = above.get(index, "") if cells[index] == "" else cells[index]
            if isinstance(row, MarkedRow) and (
                self._heads_products(cells, row.first_member) or self._is_banner(cells, row)
            ):
                self._skipped["heading or note"] += 1
                continue
            record: dict[str, Any] = {key: cells[index] for key, index in layout.places}
            if layout.blanks:
                record |= layout.blanks
            if not self._is_csv:
                self._read_special_cells(record, row)
            elif problem := self._find_shift(row, cells):
                record[PROBLEM] = problem
            for key in layout.unsettled:
                if type(cell := record[key]) is str and len(cell) > 4 and _THOUSANDS_OR_DECIMALS.fullmatch(cell):
                    self._marks.settle(record, key)
            if self._is_lost:
                record[PROBLEM] = "The row is below a header whose columns differ from those in `fields`."
            record[ROW] = number
            yield record

    def _fill_merged(self, row: Row) -> Row:
        """A row with no key or amount of its own only continues the one above, as a second line of its name does."""
        layout = self._layout
        is_product = any(_has(row, index) for index in (*layout.sku, *layout.amounts))
        return fill_merged(row, layout.prices) if is_product else row

    def _heads_products(self, cells: list[Cell], member: Row) -> bool:
        """A group's row may have a code, and the sum of its stock, but it has no price."""
        layout = self._layout
        has_key = any(_has(member, index) for index in layout.sku)
        return has_key and bool(layout.prices) and all(cells[index] == "" for index in layout.prices)

    def _is_banner(self, cells: list[Cell], row: MarkedRow) -> bool:
        """A heading is merged from the key's column over the name's. A formula may leave a 0 beside it."""
        layout = self._layout
        return any(
            columns[0] in layout.sku
            and any(index in columns for index in layout.mapped)
            and all(cell in ("", 0) for index, cell in enumerate(cells) if index != columns[0])
            for columns, _ in row.merges
        )

    def _read_special_cells(self, record: Record, row: Row) -> None:
        """Leaves plain values in the record, as it may be stored and read again."""
        layout = self._layout
        for key, index in layout.places:
            if (kind := type(cell := record[key])) is ShownNumber:
                if index in layout.prices and cell.currency:
                    record[key] = {"amount": Decimal(cell), "currency": cell.currency}
                else:
                    record[key] = cell.text if index in layout.identifiers or cell.text.isdigit() else Decimal(cell)
            elif kind is DateText:
                record[key] = str(cell)
                if index in layout.sku:
                    record[PROBLEM] = _SKU_IS_A_DATE
            elif kind is Formula:
                is_mapped = index in layout.sku or index in layout.mapped
                record[key] = str(cell) if is_mapped else ""
                if is_mapped:
                    record[AMOUNT_PROBLEM if index in layout.amounts else PROBLEM] = f"`{key}` {UNCALCULATED}"
        if is_hidden(row):
            record[HIDDEN] = True

    def _classify(self, cells: list[Cell], *, is_first: bool) -> str | None:
        """What the row is, unless it is a product."""
        layout = self._layout
        sku: Cell = ""
        for index in layout.sku:
            sku = sku if cells[index] == "" else cells[index]
        if sku == "":
            return self._classify_keyless(cells)
        if isinstance(sku, str) and self._may_be_header(sku, cells) and self._take_as_header(cells):
            return "repeated header"
        if isinstance(sku, str) and TOTAL_LABEL.match(sku) and self._is_total(sku, cells):
            return "total"
        if is_first and _is_numbering(cells):
            return "repeated header"
        if layout.is_group(cells):
            return "heading or note"
        for index in layout.details:
            if cells[index] != "" and (type(cells[index]) is not Formula or index in layout.mapped):
                return None
        is_product = (layout.is_bare and not _PHRASE.fullmatch(str(sku))) or not layout.details
        is_product |= len(layout.sku) > 1 and all(cells[index] != "" for index in layout.sku)
        return None if is_product else "heading or note"

    def _may_be_header(self, sku: str, cells: list[Cell]) -> bool:
        """A quick look for a title, where the key or the first amount should be."""
        if " ".join(sku.casefold().split()) in self._titles:
            return True
        amount = cells[self._layout.amounts[0]] if self._layout.amounts else ""
        return (
            isinstance(amount, str) and amount[:1].isalpha() and any(str(c).casefold() in self._titles for c in cells)
        )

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
            amounts = [str(cells[index]) for index in self._layout.amounts]
            is_product = len(filled) > 1 and any(
                _DIGIT.match(x) or ParsedNumber(words=x).is_on_request for x in amounts
            )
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
        if titled and all(len(locate_column(header, column)) == 1 for column in titled):
            if any(locate_column(header, column) != locate_column(self._layout.header, column) for column in titled):
                self._layout = _Layout(header, self._wanted, self._sample)
            self._is_lost = False
            return True
        earlier = self._layout.header
        kept = [(found, locate_column(earlier, each)) for each in titled if (found := locate_column(header, each))]
        if len(kept) > 1 or any(
            header.spellings[index] & earlier.spellings[index]
            for index in self._layout.sku
            if index < len(earlier.titles)
        ):
            over_prices = [header.titles[index] for index in self._layout.prices]
            self._is_lost = any(old[0] not in new for new, old in kept) or any(map(_is_other_than_price, over_prices))
            return True
        return False

    def _find_shift(self, row: Row, cells: list[Cell]) -> str | None:
        layout = self._layout
        if len(cells) > layout.width and any(cells[layout.width :]) and layout.header.titles:
            return "The row has more cells than the header, so its columns are shifted. Quotes are missing from a text."
        if len(row) < layout.width and layout.header.titles and layout.short_rows.has_lost_a_cell(row):
            return "The row has fewer cells than the header, and its columns may be shifted. A delimiter is missing."
        return None


class _Layout:
    """Where the wanted columns are under one header."""

    def __init__(self, header: Header, wanted: NamedColumns, sample: Sequence[Row]) -> None:
        def locate(columns: Iterable[Column]) -> dict[str, int]:
            return {str(column.key): found[0] for column in columns if len(found := locate_column(header, column)) == 1}

        self.header = header
        places = locate([*wanted.required, *wanted.optional])
        self.blanks = {str(each.key): "" for each in wanted.optional if each.optional and each.key not in places}
        self.sku = list(locate(wanted.sku).values())
        self.filled_down = list(locate(column for column in wanted.sku if column.fill_down).values())
        self.amounts = list(locate(wanted.amounts).values())
        self.prices = list(locate(column for column in wanted.prices if column.key).values())
        self.identifiers = set(locate(wanted.identifiers).values())
        self.unsettled = [] if wanted.knows_decimal_mark else list(locate(wanted.amounts))
        """The keys of the amounts, unless the config gives their decimal mark."""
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
        units = list(locate(wanted.units).values())
        priced = [row for row in sample[header.last_row :] if any(_has(row, index) for index in self.prices)]
        has_units = units and priced[_LEAST_PRICED_ROWS:] and all(_has(row, i) for row in priced for i in units)
        self._of_products: list[int] = [*self.amounts, *units] if has_units else []

    def is_group(self, cells: list[Cell]) -> bool:
        """A group may have a code and a name. Where each product has a unit, it lacks that as well as the amounts."""
        for index in self._of_products:
            if cells[index] != "":
                return False
        return bool(self._of_products) and sum(cell != "" for cell in cells) < 3


class _NumberMarks:
    """Tells from a table's other amounts whether `2,400` has thousands or decimals."""

    def __init__(self, block: Block, amounts: Sequence[Column], file: IO[bytes]) -> None:
        self._block, self._file = block, file
        self._columns = [index for column in amounts for index in locate_column(block.header, column)]
        self._decimal: set[str] = set()
        self._thousands: set[str] = set()
        self._has_seen_all = False
        self._study(block.sample)

    def settle(self, record: Record, key: str) -> None:
        """Spells the amount so that it has one reading. A comma that stays ambiguous is refused by the mapper."""
        whole, mark, digits, rest = cast(re.Match[str], _THOUSANDS_OR_DECIMALS.fullmatch(record[key])).groups()
        if not (self._has_seen_all or self._decimal == {mark} or mark in self._thousands):
            position, self._has_seen_all = self._file.tell(), True
            self._study(self._block.sheet.read_rows())
            self._file.seek(position)
        if self._thousands == {mark} and mark not in self._decimal:
            record[key] = whole + digits + rest
        elif self._decimal == {mark} and mark not in self._thousands:
            record[key] = f"{whole}{mark}{digits}0{rest}" if mark == "," or rest else record[key]
        elif mark == "." and ("," in self._decimal or "." in self._thousands):
            record[AMOUNT_PROBLEM] = (
                "A number is ambiguous: other rows have a decimal comma, so its point may mark thousands. "
                'Set commerce.decimal_separator to "," or ".".'
            )

    def _study(self, rows: Iterable[Row]) -> None:
        for row in islice(rows, self._block.header.last_row, None):
            for cell in (row[index] for index in self._columns if index < len(row) and type(row[index]) is str):
                if found := _DECIMAL_MARK.fullmatch(str(cell)[:50]):
                    self._decimal.add(found[1] or found[2])
                if found := _THOUSANDS_MARK.fullmatch(str(cell)[:50]):
                    self._thousands.add(found[1])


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


def _has(row: Row, index: int) -> bool:
    return index < len(row) and row[index] != ""


def _is_other_than_price(title: str) -> bool:
    return count_usual_titles([title]) > 0 and rank_title(title, "price") is None


def _strip_texts(row: Sequence[str]) -> list[Cell]:
    return [*map(str.strip, row)]


def _strip_cells(row: Row) -> list[Cell]:
    return [cell.strip() if type(cell) is str else cell for cell in row]


def _is_numbering(cells: list[Cell]) -> bool:
    """Forms number their columns in a row below the titles."""
    filled = [str(cell) for cell in cells if cell != ""]
    return len(filled) > 3 and filled == [str(number) for number in range(1, len(filled) + 1)]
