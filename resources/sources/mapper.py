"""Makes rows from records by the `fields` in the config."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from resources.errors import BadRecordError
from resources.formats.documents import Keys
from resources.formats.expressions import Expression
from resources.settings.common import Settings
from resources.sources.mapper_settings import PRICE_DETAILS, CatalogMappingSettings, CommerceMappingSettings, Constant
from resources.sources.rows import Price, Product, RecordBatch, Row, RowRules, Stock
from resources.sources.values import (
    ParsedNumber,
    divide_price,
    omit,
    parse_identifier,
    parse_positive,
    parse_price,
    parse_quantity,
    parse_text,
    parse_vat_rate,
)

Columns = Mapping[str, Sequence[Any]]
"""Under the name of each field that is mapped, its value in every line."""

__all__ = ["CatalogMapping", "CommerceMapping", "describe_rows", "select"]

# With `price_records`, these are never read from the record itself.
_OWN_TO_AN_ENTRY = ("price_type", "min_quantity")


def select(expression: Expression | None, record: Any) -> Any:
    try:
        return expression.search(record) if expression else None
    except ValueError as error:
        raise BadRecordError(f"{error}. Correct the mapping.") from None


class Field:
    read: Callable[[Any], Any]

    def __init__(self, name: str, setting: str | Constant, *, is_for_xml: bool) -> None:
        self.name = name
        if isinstance(setting, Constant):
            value = setting.read_as(name.partition(".")[0])
            self.expression = None
            self.read = lambda record: value
            return
        self.expression = expression = Expression(setting, is_for_xml=is_for_xml)
        if expression.keys and len(expression.keys) == 1:  # Most are a single key, which is faster to read directly.
            (key,) = expression.keys
            self.read = lambda record: record.get(key) if isinstance(record, dict) else None
        else:
            self.read = lambda record: select(expression, record)

    def list_names(self) -> set[str]:
        return self.expression.list_names() if self.expression else set()

    def explain_unmatched(self, records: Iterable[Any], *, prefix: str = "fields.") -> list[str]:
        """One sentence if it selects nothing in any of the records."""
        if self.expression is None:
            return []
        for record in records:
            with suppress(BadRecordError):
                if self.read(record) not in (None, [], {}):
                    return []
        remedy = "Check its spelling, unless the supplier leaves it empty."
        return [f"{prefix}{self.name}: `{self.expression.text}` matches nothing in the sample. {remedy}"]


def select_unread(paths: Iterable[Keys], fields: Collection[Field]) -> list[Keys]:
    expressions = [field.expression for field in fields if field.expression]
    return [path for path in paths if not any(expression.may_read(path) for expression in expressions)]


class Entries:
    """A record's list of prices or of warehouses."""

    def __init__(self, field: Field, amounts: Iterable[Field], labels: Iterable[Field | None]) -> None:
        """`amounts` and `labels` are read from each entry. What they mention tells what an object stands for."""
        self.field = field
        names_in_amounts = {name for amount in amounts for name in amount.list_names()}
        self._names = names_in_amounts | {name for label in labels if label for name in label.list_names()}
        self._takes_bare_values = not names_in_amounts

    def read(self, record: dict[str, Any]) -> list[Any]:
        selected = self.field.read(record)
        if isinstance(selected, list):
            return selected
        if self._takes_bare_values and isinstance(selected, str) and selected:
            return [selected]
        if not selected:
            return []
        if not isinstance(selected, dict):
            raise BadRecordError(f"{self.field.name} is neither an array nor an object. Correct the mapping.")
        if self._is_keyed(selected):
            return [{"key": key, "value": value} for key, value in selected.items()]
        return [selected]

    def read_all(self, records: Iterable[dict[str, Any]]) -> list[Any]:
        entries = []
        for record in records:
            with suppress(BadRecordError):
                entries += self.read(record)
        return entries

    def _is_keyed(self, selected: dict[str, Any]) -> bool:
        """Whether it is like `{"msk": 3, "spb": 7}`, and not one entry alone, as XML gives a list of one."""
        if "key" in self._names:
            return "key" not in selected
        return "value" in self._names and self._names.isdisjoint(selected)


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


class CatalogMapping:
    rules = RowRules()

    def __init__(self, catalog: CatalogMappingSettings, left_out: Iterable[str | None]) -> None:
        """`left_out` are expressions for what is kept out of `attributes`, besides the mapped fields."""
        self._fields = _compile_fields(catalog, catalog.fields)
        mapped = [setting for _, setting in catalog.fields if isinstance(setting, str)]
        self._left_out = [keys for text in [*mapped, *left_out] if text and (keys := Expression(text).keys)]
        self.unread_paths = select_unread(self._left_out, self._fields.values())

    def parse_lines(self, lines: RecordBatch) -> None:
        columns = {
            name: lines.apply(field.read, lines.records) for name, field in self._fields.items() if name != "sku"
        }
        add_products(lines, columns, [omit(record, self._left_out) for record in lines.records])

    def explain_unmatched(self, records: Iterable[Any]) -> list[str]:
        """A sentence for each expression that matches nothing in a sample of records."""
        sample = [record for record in records if isinstance(record, dict)]
        return [line for field in self._fields.values() for line in field.explain_unmatched(sample)] if sample else []


class CommerceMapping:
    def __init__(self, commerce: CommerceMappingSettings, ignored: Iterable[str] = ()) -> None:
        """`ignored` are the catalog's, which tell what changes all the time."""
        self._settings = commerce
        self._fields = fields = _compile_fields(commerce, commerce.fields)
        self._prices = {
            price_type: _compile(commerce, "price" if price_type == "base" else f"price.{price_type}", setting)
            for price_type, setting in commerce.fields.price.items()
        }
        self._price_entries = self._stock_entries = None
        if commerce.price_records:
            entries = _compile(commerce, "price_records", commerce.price_records)
            labels = map(fields.get, (*_OWN_TO_AN_ENTRY, "currency"))
            self._price_entries = Entries(entries, self._prices.values(), labels)
        if commerce.stock_records:
            entries = _compile(commerce, "stock_records", commerce.stock_records)
            self._stock_entries = Entries(entries, [fields["quantity"]], [fields["warehouse"]])
        self.rules = describe_rows(commerce)
        # An entry's warehouse is its own, unless the whole listing is one warehouse's.
        self._has_parents_warehouse = str(commerce.fields.warehouse).partition(".")[0] == "each"
        lists = [entries.field for entries in (self._price_entries, self._stock_entries) if entries]
        paths: list[Keys] = [keys for text in ignored if (keys := Expression(text).keys)]
        self.unread_paths = select_unread(paths, [*fields.values(), *self._prices.values(), *lists])

    def parse_lines(self, lines: RecordBatch) -> None:
        if self._prices:
            self._add_prices(lines.spread(self._price_entries.read) if self._price_entries else lines)
        if "quantity" in self._fields:
            self._add_stock(lines.spread(self._stock_entries.read) if self._stock_entries else lines)

    def explain_unmatched(self, records: Iterable[Any]) -> list[str]:
        """A sentence for each expression that matches nothing in a sample of records, and each key that is idle."""
        sample = [record for record in records if isinstance(record, dict)]
        lines = self._explain_idle_keys()
        if not sample:
            return lines
        prices = self._price_entries.read_all(sample) if self._price_entries else sample
        stock = self._stock_entries.read_all(sample) if self._stock_entries else sample
        for entries in filter(None, (self._price_entries, self._stock_entries)):
            lines += entries.field.explain_unmatched(sample, prefix="")
        read_from = {"sku": sample, "quantity": stock, "warehouse": stock} | dict.fromkeys(_OWN_TO_AN_ENTRY, prices)
        read_from["unit"] = [*sample, *prices, *(stock if self.rules.adds_up_stock else ())]
        checks = [(field, prices) for field in self._prices.values()]
        checks += [(field, read_from.get(name, [*sample, *prices])) for name, field in self._fields.items()]
        return lines + [line for field, values in checks if values for line in field.explain_unmatched(values)]

    def _explain_idle_keys(self) -> list[str]:
        """These are not refused, as blocks often share them through a YAML anchor."""
        settings = self._settings
        keys = {"currency": settings.currency or settings.fields.currency, "vat_included": settings.vat_included}
        idle = [] if self._prices else [key for key, value in keys.items() if value is not None]
        return [f"`{key}` has no effect, as `fields` has no `price`." for key in idle]

    def _add_prices(self, lines: RecordBatch) -> None:
        details = [self._fields[name] for name in ("unit", "currency", *PRICE_DETAILS) if name in self._fields]
        columns = {field.name: _read_detail(lines, field) for field in details}
        for price_type, field in self._prices.items():
            add_prices(lines, columns | {"price": lines.apply(field.read, lines.entries)}, self._settings, price_type)

    def _add_stock(self, lines: RecordBatch) -> None:
        columns = {"quantity": lines.apply(self._fields["quantity"].read, lines.entries)}
        if warehouse := self._fields.get("warehouse"):
            holders = lines.records if self._has_parents_warehouse else lines.entries
            columns["warehouse"] = lines.apply(warehouse.read, holders)
        if unit := self._fields.get("unit"):
            # Lots in different units must not be added, so each may name its own.
            is_a_lots_own = self.rules.adds_up_stock
            columns["unit"] = _read_detail(lines, unit) if is_a_lots_own else lines.apply(unit.read, lines.records)
        add_stock(lines, columns, self._settings)


def describe_rows(commerce: CommerceMappingSettings) -> RowRules:
    lists: dict[type[Row], str | None] = {Price: commerce.price_records, Stock: commerce.stock_records}
    has_prices, has_stock = bool(commerce.fields.price), bool(commerce.fields.quantity)
    return RowRules(
        adds_up_stock=commerce.duplicates == "sum",
        whole=tuple(row_type for row_type, expression in lists.items() if expression),
        only=None if has_prices and has_stock else (Price if has_prices else Stock,),
    )


def _read_detail(lines: RecordBatch, field: Field) -> list[Any]:
    """From each entry, or else from its record, which may say it once for all its entries."""
    if lines.entries is lines.records or field.name in _OWN_TO_AN_ENTRY:
        return lines.apply(field.read, lines.entries)

    def read(entry_and_record: tuple[Any, Any]) -> Any:
        entry, record = entry_and_record
        value = field.read(entry)
        return field.read(record) if value is None else value

    return lines.apply(read, zip(lines.entries, lines.records, strict=True))


def _compile_fields(block: Settings, fields: Settings) -> dict[str, Field]:
    return {name: _compile(block, name, setting) for name, setting in fields if isinstance(setting, str | Constant)}


def _compile(block: Settings, name: str, setting: str | Constant) -> Field:
    """Each connector that reads XML says so as `format` in its block."""
    return Field(name, setting, is_for_xml=getattr(block, "format", None) == "xml")
