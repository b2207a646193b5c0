"""Hands a table's cells to the mapping that every source shares, a column at a time."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from resources.errors import BadRecordError
from resources.formats.tables.cells import format_cell
from resources.sources.columns import add_prices, add_products, add_stock
from resources.sources.file.reader import Record
from resources.sources.file.settings import TableCatalogSettings, TableCommerceSettings
from resources.sources.file.tables.cells import (
    has_lost_digits,
    read_code,
    read_currency,
    read_identifier,
    read_percentage,
    read_price,
)
from resources.sources.file.tables.records import AMOUNT_PROBLEM, PROBLEM, ROW
from resources.sources.file.tables.settings import Column, TableFields
from resources.sources.file.tables.titles import is_row_number, simplify
from resources.sources.lines import RecordBatch
from resources.sources.mapping import describe_rows
from resources.sources.mapping_settings import Constant
from resources.sources.rows import RowRules

SKU_SEPARATOR = "|"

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
