"""Makes rows of the fields' values, whether those were selected from records or are a table's cells."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from resources.sources.lines import RecordBatch
from resources.sources.mapping_settings import CommerceMappingSettings
from resources.sources.rows import Price, Product, Stock
from resources.sources.values import (
    ParsedNumber,
    divide_price,
    parse_identifier,
    parse_positive,
    parse_price,
    parse_quantity,
    parse_text,
    parse_vat_rate,
)

Columns = Mapping[str, Sequence[Any]]
"""Under the name of each field that is mapped, its value in every line."""


def add_products(lines: RecordBatch, columns: Columns, attributes: Sequence[dict[str, Any]]) -> None:
    texts = [_parse(lines, columns, field, parse_text) for field in ("name", "brand", "article", "barcode", "unit")]
    counts = [_parse(lines, columns, field, parse_positive) for field in ("pack_size", "order_multiple")]
    lines.add(
        Product(
            sku=sku,
            name=name,
            brand=brand,
            article=article,
            barcode=barcode,
            unit=unit,
            attributes=rest,
            pack_size=pack_size,
            order_multiple=order_multiple,
        )
        for sku, name, brand, article, barcode, unit, pack_size, order_multiple, rest in zip(
            lines.skus, *texts, *counts, attributes, strict=True
        )
    )


def add_prices(lines: RecordBatch, columns: Columns, settings: CommerceMappingSettings, usual_type: str) -> None:
    """Of the type `usual_type`, unless `price_type` is mapped."""
    separator, vat_included = settings.decimal_separator, settings.vat_included
    units = _parse(lines, columns, "unit", parse_text)
    currencies = [text or settings.currency for text in _parse(lines, columns, "currency", parse_text)]
    min_quantities = _parse(lines, columns, "min_quantity", parse_positive, separator)
    vat_rates = _parse(lines, columns, "vat_rate", parse_vat_rate, separator)
    pack_sizes = _parse(lines, columns, "pack_size", parse_positive, separator)
    multiples = _parse(lines, columns, "order_multiple", parse_positive, separator)
    prices = lines.apply(parse_price, columns["price"], "price", separator, failed=ParsedNumber())
    if "price_per" in columns:
        prices = lines.apply(_divide, zip(prices, columns["price_per"], strict=True), separator, failed=ParsedNumber())
    types = _parse(lines, columns, "price_type", parse_identifier, unmapped=usual_type)
    lines.add(
        Price(
            sku=sku,
            price_type=price_type,
            amount=price.number,
            amount_text=price.words,
            currency=currency and currency.upper(),
            on_request=price.words is not None and price.is_on_request,
            vat_included=vat_included,
            unit=unit,
            min_quantity=min_quantity,
            vat_rate=vat_rate,
            pack_size=pack_size,
            order_multiple=order_multiple,
        )
        for sku, price_type, price, currency, unit, min_quantity, vat_rate, pack_size, order_multiple in zip(
            lines.skus, types, prices, currencies, units, min_quantities, vat_rates, pack_sizes, multiples, strict=True
        )
    )


def add_stock(lines: RecordBatch, columns: Columns, settings: CommerceMappingSettings) -> None:
    quantities = lines.apply(
        parse_quantity, columns["quantity"], "quantity", settings.decimal_separator, failed=ParsedNumber()
    )
    parse_warehouse = parse_identifier if settings.stock_records else _parse_optional_identifier
    warehouses = _parse(lines, columns, "warehouse", parse_warehouse, unmapped="")
    units = _parse(lines, columns, "unit", parse_text)
    lines.add(
        Stock(sku=sku, warehouse=warehouse, quantity=quantity.number, quantity_text=quantity.words, unit=unit)
        for sku, warehouse, quantity, unit in zip(lines.skus, warehouses, quantities, units, strict=True)
    )


def _parse(
    lines: RecordBatch, columns: Columns, field: str, parse: Callable[..., Any], *options: Any, unmapped: Any = None
) -> list[Any]:
    return lines.apply(parse, columns[field], field, *options) if field in columns else [unmapped] * len(lines)


def _divide(price_and_count: tuple[ParsedNumber, Any], decimal_separator: str | None) -> ParsedNumber:
    (amount, words), count = price_and_count
    return ParsedNumber(divide_price(amount, count, decimal_separator), words)


def _parse_optional_identifier(value: Any, field: str) -> str:
    return parse_identifier(value, field) if parse_text(value, field) else ""
