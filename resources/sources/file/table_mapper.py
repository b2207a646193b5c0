"""Reads what people type in a price list's cells, and hands it to the shared mapper a column at a time."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from decimal import Context, Decimal
from functools import lru_cache
from typing import Any

from resources.errors import BadRecordError
from resources.formats.tables.cells import format_cell
from resources.formats.tables.vocabulary import is_row_number, simplify
from resources.sources.file.feeds.feed import parse_currency
from resources.sources.file.reader import Record
from resources.sources.file.settings import TableCatalogSettings, TableCommerceSettings
from resources.sources.file.table import AMOUNT_PROBLEM, PROBLEM, ROW
from resources.sources.file.table_settings import Column, TableFields
from resources.sources.mapper import add_prices, add_products, add_stock, describe_rows
from resources.sources.mapper_settings import Constant
from resources.sources.rows import RecordBatch, RowRules

_SIGN = r"[$€₽₴₸]|руб\.?|р\.?|грн\.?|тг\.?|евро|RU[BR]|USD|EUR|UAH|KZT|BYN|CNY"
_TYPED_PRICE = re.compile(
    rf"(?P<before>{_SIGN})?\s*(?:(?P<whole>\d+|\d{{1,3}}(?:\s\d{{3}})+)[-=](?P<cents>\d\d)|(?P<number>\d[\d\s.,']*?))"
    rf"(?:[.,]-)?\s*(?P<after>{_SIGN})?",
    re.IGNORECASE,
)
_EXCEL = Context(prec=15)
_NOISY = re.compile(r"[0-9]{1,12}[.,][0-9]{4,20}")
_ZERO = re.compile(r"0+(?:[.,]0*)?")
_ROUNDED = re.compile(r"[1-9][.,]\d{1,5}E\+\d\d")
_DIVISION_ERRORS = ("#DIV/0!", "#ДЕЛ/0!")
_KEPT_AS_TEXT = re.compile(r'="(.*)"')

SKU_SEPARATOR = "|"


def read_identifier(cell: Any) -> Any:
    """`="007"` is how a CSV keeps a leading zero from Excel."""
    if isinstance(cell, str) and cell.startswith("=") and (match := _KEPT_AS_TEXT.fullmatch(cell)):
        return match[1]
    return cell


def read_code(cell: Any) -> Any:
    """An article or a barcode. One whose digits are lost is unknown."""
    return None if has_lost_digits(cell) else read_identifier(cell)


def has_lost_digits(cell: Any) -> bool:
    """Excel saves a long number to CSV as it shows it: `4,60123E+12`."""
    return isinstance(cell, str) and "E+" in cell and bool(_ROUNDED.fullmatch(cell))


def read_price(cell: Any) -> tuple[Any, str | None]:
    """The amount, and the currency if the cell names one. `2 376-15` is 2376.15, and 0 is no price."""
    if not isinstance(cell, str):
        return cell or None, None
    if len(cell) > _EXCEL.prec and _NOISY.fullmatch(cell):  # A program wrote a binary float out in full.
        return _EXCEL.create_decimal(cell.replace(",", ".")).normalize() + 0 or None, None
    if cell in _DIVISION_ERRORS:  # Other errors have no digit, so they are read as words.
        return None, None
    sign = None
    if not cell.replace(",", "").replace(".", "").isdigit() and (match := _TYPED_PRICE.fullmatch(cell)):
        sign = match["before"] or match["after"]
        if match["cents"]:
            return Decimal(f"{''.join(match['whole'].split())}.{match['cents']}") or None, sign
        cell = match["number"]
    return None if cell.startswith("0") and _ZERO.fullmatch(cell) else cell, sign


@lru_cache(maxsize=256)
def read_currency(cell: Any, configured: str | None) -> str | None:
    """`$` is the configured currency if that is a dollar."""
    if cell == "$":
        return configured if configured and configured.endswith("D") else "USD"
    return parse_currency(str(cell or configured or ""))


def read_percentage(cell: Any) -> Any:
    """A cell that shows 20% stores 0.2."""
    return cell * 100 if not isinstance(cell, str) and 0 < cell < 1 else cell


_CELL_READERS: dict[str, Callable[[Any], Any]] = {
    "article": read_code,
    "barcode": read_code,
    "vat_rate": read_percentage,
}


class TableMapping(ABC):
    row_rules = RowRules()

    def __init__(self, fields: TableFields) -> None:
        self._sku = [(column.key, column.value or "") for column in fields.sku]
        self._lone_columns = fields.select_lone_columns()

    def read_sku(self, record: Record) -> Any:
        if len(self._sku) == 1:
            return _read_key(record, str(self._sku[0][0]))
        parts = [_read_key(record, key) if key else constant for key, constant in self._sku]
        has_key = any(part != "" for part, (key, _) in zip(parts, self._sku, strict=True) if key)
        return SKU_SEPARATOR.join(map(format_cell, parts)) if has_key else None

    @abstractmethod
    def parse_lines(self, lines: RecordBatch) -> None: ...

    def _read_lone_columns(self, lines: RecordBatch) -> dict[str, list[Any]]:
        lines.apply(_refuse_problem, lines.records, PROBLEM)
        return {field: _read_column(lines, field, column) for field, column in self._lone_columns.items()}


class TableCatalogMapping(TableMapping):
    """A titled column that neither kind maps is kept in `attributes`, unless it only numbers the rows."""

    def __init__(self, catalog: TableCatalogSettings, commerce: TableCommerceSettings | None) -> None:
        super().__init__(catalog.fields)
        mapped = [*catalog.fields.list_columns(), *(commerce.fields.list_columns() if commerce else ())]
        left_out = {ROW, simplify(AMOUNT_PROBLEM), *(simplify(str(column.key)) for column in mapped)}
        left_out |= {simplify(json.loads(title)) for title in catalog.ignore}
        self._is_attribute = lru_cache(None)(lambda title: simplify(title) not in left_out and not is_row_number(title))

    def parse_lines(self, lines: RecordBatch) -> None:
        add_products(lines, self._read_lone_columns(lines), list(map(self._collect_attributes, lines.records)))

    def _collect_attributes(self, record: Record) -> dict[str, str]:
        """Each is text, as it would be in a CSV."""
        return {
            title: cell if isinstance(cell, str) else format_cell(cell)
            for title in filter(self._is_attribute, record)
            if (cell := record[title]) != ""
        }


class TableCommerceMapping(TableMapping):
    def __init__(self, commerce: TableCommerceSettings) -> None:
        super().__init__(commerce.fields)
        self._fields = commerce.fields
        self._shared = commerce.translate()
        self._currency = read_currency(commerce.currency, None)
        self.row_rules = describe_rows(self._shared)

    def parse_lines(self, lines: RecordBatch) -> None:
        lines.apply(_refuse_problem, lines.records, AMOUNT_PROBLEM)
        columns = self._read_lone_columns(lines)
        currencies = [self._currency] * len(lines)
        if "currency" in columns:
            currencies = [read_currency(cell, self._currency) for cell in columns["currency"]]
        for price_type, column in self._fields.price.items():
            add_prices(lines, columns | _read_prices(lines, column, currencies), self._shared, price_type)
        for warehouse, column in self._fields.quantity.items():
            stock = {"quantity": _read_column(lines, "quantity", column)}
            if self._fields.has_warehouse_columns:
                stock["warehouse"] = [warehouse] * len(lines)
            add_stock(lines, columns | stock, self._shared)


def _read_prices(lines: RecordBatch, column: Column, currencies: list[str | None]) -> dict[str, list[Any]]:
    """A currency that is typed in a price's own cell overrules the row's."""
    cells = _read_column(lines, "price", column)
    if not column.key:
        return {"price": cells, "currency": currencies}
    typed = list(map(read_price, cells))
    return {
        "price": [amount for amount, _ in typed],
        "currency": [
            read_currency(sign, currency) if sign else currency
            for (_, sign), currency in zip(typed, currencies, strict=True)
        ],
    }


def _read_column(lines: RecordBatch, field: str, column: Column) -> list[Any]:
    if not column.key:
        return [Constant(value=str(column.value)).read_as(field)] * len(lines)
    cells = lines.apply(_get_cell, lines.records, column.key, failed="")
    return list(map(_CELL_READERS[field], cells)) if field in _CELL_READERS else cells


def _read_key(record: Record, key: str) -> Any:
    if has_lost_digits(cell := _get_cell(record, key)):
        raise BadRecordError(
            f'sku "{cell}" has lost its digits in a spreadsheet. Ask the supplier to format the column as text.'
        )
    return read_identifier(cell)


def _get_cell(record: Record, key: str) -> Any:
    try:
        return record[key]
    except KeyError:
        raise BadRecordError(f"The row was kept without `{key}`. The next sweep reads it with that.") from None


def _refuse_problem(record: Record, key: str) -> None:
    if key in record:
        raise BadRecordError(record[key])
