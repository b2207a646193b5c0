"""Hands a table's cells to the mapping that every source shares, each under the name of its field."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from resources.errors import BadRecordError
from resources.formats.tables.cells import spell
from resources.sources.file.reader import Record
from resources.sources.file.settings import TableCatalogSettings, TableCommerceSettings
from resources.sources.file.tables.cells import read_currency, read_identifier, read_percentage, read_price
from resources.sources.file.tables.records import PROBLEM, ROW
from resources.sources.file.tables.settings import STOCK, TableFields
from resources.sources.file.tables.titles import is_row_number, simplify
from resources.sources.mapping import CatalogMapping, CommerceMapping
from resources.sources.rows import Price, Row

SKU_SEPARATOR = "|"


class TableMapping(ABC):
    def __init__(self, fields: TableFields, shared: CatalogMapping | CommerceMapping) -> None:
        columns = fields.name_columns()
        self._mapping = shared
        self.row_rules = shared.rules
        self._sku = [(column.key, column.value or "") for column in fields.sku]
        self._keys = [(name, column.key) for name, column in columns.items() if column.key]
        self._constants = {name: column.value for name, column in columns.items() if not column.key}

    def read_sku(self, record: Record) -> Any:
        try:
            if len(self._sku) == 1:
                return read_identifier(record[str(self._sku[0][0])])
            parts = [read_identifier(record[key]) if key else constant for key, constant in self._sku]
        except KeyError as missing:
            raise _refuse_replay(missing) from None
        has_key = any(part != "" for part, (key, _) in zip(parts, self._sku, strict=True) if key)
        return SKU_SEPARATOR.join(map(spell, parts)) if has_key else None

    @abstractmethod
    def parse(self, sku: str, record: Record) -> Iterable[Row]: ...

    def _take(self, record: Record) -> dict[str, Any]:
        if PROBLEM in record:
            raise BadRecordError(record[PROBLEM])
        values: dict[str, Any] = self._constants.copy()
        try:
            for name, key in self._keys:
                values[name] = record[key]
        except KeyError as missing:
            raise _refuse_replay(missing) from None
        return values


class TableCatalogMapping(TableMapping):
    """A titled column that neither kind maps is kept in `attributes`, unless it only numbers the rows."""

    def __init__(self, catalog: TableCatalogSettings, commerce: TableCommerceSettings | None) -> None:
        super().__init__(catalog.fields, CatalogMapping(catalog.translate(), []))
        self._identifiers = catalog.fields.name_columns().keys() & {"_article", "_barcode"}
        mapped = [*catalog.fields.list_columns(), *(commerce.fields.list_columns() if commerce else ())]
        self._left_out = {ROW, *(simplify(str(column.key)) for column in mapped)}
        self._left_out |= {simplify(json.loads(title)) for title in catalog.ignore}
        self._is_attribute: dict[str, bool] = {}

    def parse(self, sku: str, record: Record) -> Iterable[Row]:
        values = self._take(record)
        for name in self._identifiers:
            values[name] = read_identifier(values[name])
        for title, cell in record.items():
            if title not in self._is_attribute:
                self._is_attribute[title] = simplify(title) not in self._left_out and not is_row_number(title)
            if cell != "" and self._is_attribute[title]:
                values[title] = cell if isinstance(cell, str) else spell(cell)  # As it would be in a CSV.
        return self._mapping.parse(sku, values)


class TableCommerceMapping(TableMapping):
    def __init__(self, commerce: TableCommerceSettings) -> None:
        super().__init__(commerce.fields, CommerceMapping(commerce.translate()))
        self._prices = commerce.fields.name_prices()
        self._warehouses = commerce.fields.name_warehouses() if commerce.fields.has_warehouse_columns else {}
        self._currency = read_currency(commerce.currency, None)

    def parse(self, sku: str, record: Record) -> Iterable[Row]:
        values = self._take(record)
        currency = values["_currency"] = read_currency(values.get("_currency"), self._currency)
        signs = {}
        for name, price_type in self._prices.items():
            values[name], sign = read_price(values[name])
            if sign:
                signs[price_type] = read_currency(sign, currency)
        if self._warehouses:
            values[STOCK] = {warehouse: values[name] for name, warehouse in self._warehouses.items()}
        if "_vat_rate" in values:
            values["_vat_rate"] = read_percentage(values["_vat_rate"])
        if len(signs) == len(self._prices) == 1:  # Its type may come from a column.
            values["_currency"] = signs.popitem()[1]
        rows = self._mapping.parse(sku, values)
        return [_set_currency(row, signs) for row in rows] if signs else rows


def _set_currency(row: Row, signs: dict[str, str | None]) -> Row:
    return replace(row, currency=signs.get(row.price_type, row.currency)) if isinstance(row, Price) else row


def _refuse_replay(missing: KeyError) -> BadRecordError:
    return BadRecordError(f"The row was kept without `{missing.args[0]}`. The next sweep reads it with that.")
