"""Makes rows from records by the `fields` in the config."""

from collections.abc import Iterable, Iterator
from typing import Any

from resources.errors import BadRecordError
from resources.formats.expressions import Expression, compile_expression
from resources.sources.mapping_settings import CatalogMappingSettings, CommerceMappingSettings
from resources.sources.rows import Price, Product, Row, Stock
from resources.sources.values import omit, parse_identifier, parse_price, parse_quantity, parse_text


def select(expression: Expression | None, record: Any) -> Any:
    try:
        return expression.search(record) if expression else None
    except ValueError as error:
        raise BadRecordError(f"{error}. Correct the mapping.") from None


class CatalogMapping:
    def __init__(self, catalog: CatalogMappingSettings, left_out: Iterable[str | None]) -> None:
        """`left_out` are expressions for what is kept out of `attributes`, besides the mapped fields."""
        fields = {name: Expression(text) for name, text in catalog.fields if text and name != "sku"}
        # Most fields are a single key, which is read faster without its expression.
        self._fields = [
            (name, field, field.keys[0] if field.keys and len(field.keys) == 1 else None)
            for name, field in fields.items()
        ]
        left_out = [*catalog.fields.model_dump().values(), *left_out]
        self._left_out = [keys for text in left_out if text and (keys := Expression(text).keys)]

    def parse(self, sku: str, record: dict[str, Any]) -> list[Row]:
        values: dict[str, Any] = {"sku": sku, "attributes": omit(record, self._left_out)}
        for name, field, key in self._fields:
            values[name] = parse_text(record.get(key) if key else select(field, record), name)
        return [Product(**values)]


class CommerceMapping:
    def __init__(self, commerce: CommerceMappingSettings) -> None:
        self._settings = commerce
        self._prices = {price_type: Expression(text) for price_type, text in commerce.fields.price.items()}
        self._fields = {name: Expression(text) for name, text in commerce.fields if isinstance(text, str)}

    def parse(self, sku: str, record: dict[str, Any]) -> Iterator[Row]:
        separator = self._settings.decimal_separator
        unit = self._read_text("unit", record)
        for price_type, expression in self._prices.items():
            price = parse_price(select(expression, record), "price", separator)
            currency = self._read_text("currency", record) or self._settings.currency
            yield Price(
                sku=sku,
                price_type=price_type,
                amount=price.number,
                amount_text=price.words,
                currency=currency and currency.upper(),
                on_request=price.is_on_request,
                vat_included=self._settings.vat_included,
                unit=unit,
            )
        for stock in self._list_stock_records(record) if "quantity" in self._fields else ():
            quantity = parse_quantity(select(self._fields["quantity"], stock), "quantity", separator)
            warehouse = self._read_text("warehouse", stock)
            is_named = warehouse or self._settings.stock_records
            yield Stock(
                sku=sku,
                warehouse=parse_identifier(warehouse, "warehouse") if is_named else "",
                quantity=quantity.number,
                quantity_text=quantity.words,
                unit=unit,
            )

    def _list_stock_records(self, record: dict[str, Any]) -> list[Any]:
        if not self._settings.stock_records:
            return [record]
        nested = select(compile_expression(self._settings.stock_records), record) or []
        if isinstance(nested, dict):
            return [{"key": key, "value": value} for key, value in nested.items()]
        if not isinstance(nested, list):
            raise BadRecordError("stock_records is neither an array nor an object. Correct the mapping.")
        return nested

    def _read_text(self, name: str, record: dict[str, Any]) -> str | None:
        return parse_text(select(self._fields.get(name), record), name)
