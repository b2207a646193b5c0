"""Makes rows from records by the `fields` in the config."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from resources.formats.documents import Keys
from resources.formats.expressions import Expression
from resources.settings.common import Settings
from resources.sources.fields import Entries, Field, select, select_unread
from resources.sources.mapping_settings import CatalogMappingSettings, CommerceMappingSettings, Constant
from resources.sources.rows import Price, Product, Row, RowRules, Stock
from resources.sources.values import (
    divide_price,
    omit,
    parse_identifier,
    parse_positive,
    parse_price,
    parse_quantity,
    parse_text,
    parse_vat_rate,
)

__all__ = ["CatalogMapping", "CommerceMapping", "select"]

_NUMBER_PARSERS: dict[str, Callable[..., Any]] = {
    "min_quantity": parse_positive,
    "vat_rate": parse_vat_rate,
    "pack_size": parse_positive,
    "order_multiple": parse_positive,
}
# With `price_records`, these are never read from the record itself.
_OWN_TO_AN_ENTRY = ("price_type", "min_quantity")


class CatalogMapping:
    rules = RowRules()

    def __init__(self, catalog: CatalogMappingSettings, left_out: Iterable[str | None]) -> None:
        """`left_out` are expressions for what is kept out of `attributes`, besides the mapped fields."""
        self._fields = _compile_fields(catalog, catalog.fields)
        self._readers: list[tuple[str, Callable[[Any], Any], Callable[..., Any]]] = [
            (name, field.read, _NUMBER_PARSERS.get(name, parse_text))
            for name, field in self._fields.items()
            if name != "sku"
        ]
        mapped = [setting for _, setting in catalog.fields if isinstance(setting, str)]
        self._left_out = [keys for text in [*mapped, *left_out] if text and (keys := Expression(text).keys)]
        self.unread_paths = select_unread(self._left_out, self._fields.values())

    def parse(self, sku: str, record: dict[str, Any]) -> list[Row]:
        values: dict[str, Any] = {"sku": sku, "attributes": omit(record, self._left_out)}
        for name, read, parse in self._readers:
            values[name] = parse(read(record), name)
        return [Product(**values)]

    def explain_unmatched(self, records: Iterable[Any]) -> list[str]:
        """A sentence for each expression that matches nothing in a sample of records."""
        sample = [record for record in records if isinstance(record, dict)]
        return [line for field in self._fields.values() for line in field.explain_unmatched(sample)] if sample else []


class CommerceMapping:
    def __init__(self, commerce: CommerceMappingSettings, ignored: Iterable[str] = ()) -> None:
        """`ignored` are the catalog's, which tell what changes all the time."""
        self._settings = commerce
        self._separator = commerce.decimal_separator
        self._fields = fields = _compile_fields(commerce, commerce.fields)
        self._prices = {
            price_type: _compile(commerce, "price" if price_type == "base" else f"price.{price_type}", setting)
            for price_type, setting in commerce.fields.price.items()
        }
        self._number_parsers = {name: parse for name, parse in _NUMBER_PARSERS.items() if name in fields}
        self._price_entries = self._stock_entries = None
        whole: list[type[Row]] = []
        if commerce.price_records:
            entries = _compile(commerce, "price_records", commerce.price_records)
            labels = map(fields.get, (*_OWN_TO_AN_ENTRY, "currency"))
            self._price_entries = Entries(entries, self._prices.values(), labels)
            whole.append(Price)
        if commerce.stock_records:
            entries = _compile(commerce, "stock_records", commerce.stock_records)
            self._stock_entries = Entries(entries, [fields["quantity"]], [fields["warehouse"]])
            whole.append(Stock)
        only = None if self._prices and "quantity" in fields else (Price if self._prices else Stock,)
        self.rules = RowRules(adds_up_stock=commerce.duplicates == "sum", whole=tuple(whole), only=only)
        # An entry's warehouse is its own, unless the whole listing is one warehouse's.
        self._has_parents_warehouse = str(commerce.fields.warehouse).partition(".")[0] == "each"
        lists = [entries.field for entries in (self._price_entries, self._stock_entries) if entries]
        paths: list[Keys] = [keys for text in ignored if (keys := Expression(text).keys)]
        self.unread_paths = select_unread(paths, [*fields.values(), *self._prices.values(), *lists])

    def parse(self, sku: str, record: dict[str, Any]) -> list[Row]:
        rows: list[Row] = []
        if self._prices:
            for entry in self._price_entries.read(record) if self._price_entries else [record]:
                rows += self._parse_prices(sku, entry, record)
        if "quantity" in self._fields:
            for entry in self._stock_entries.read(record) if self._stock_entries else [record]:
                rows.append(self._parse_stock(sku, entry, record))
        return rows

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

    def _parse_prices(self, sku: str, entry: Any, record: dict[str, Any]) -> list[Price]:
        unit = self._read_text("unit", entry, record)
        currency = self._read_text("currency", entry, record) or self._settings.currency
        numbers = {}
        for name, parse in self._number_parsers.items():
            numbers[name] = parse(self._read(name, entry, record), name, self._separator)
        rows = []
        for price_type, field in self._prices.items():
            price = parse_price(field.read(entry), "price", self._separator)
            amount = price.number
            if "price_per" in self._fields:
                amount = divide_price(amount, self._read("price_per", entry, record), self._separator)
            if "price_type" in self._fields:
                price_type = parse_identifier(self._read("price_type", entry, record), "price_type")
            row = Price(
                sku=sku,
                price_type=price_type,
                amount=amount,
                amount_text=price.words,
                currency=currency and currency.upper(),
                on_request=price.is_on_request,
                vat_included=self._settings.vat_included,
                unit=unit,
            )
            rows.append(replace(row, **numbers) if numbers else row)
        return rows

    def _parse_stock(self, sku: str, entry: Any, record: dict[str, Any]) -> Stock:
        quantity = parse_quantity(self._fields["quantity"].read(entry), "quantity", self._separator)
        holder = record if self._has_parents_warehouse else entry
        warehouse = self._read_text("warehouse", holder, holder)
        return Stock(
            sku=sku,
            warehouse=parse_identifier(warehouse, "warehouse") if warehouse or self._stock_entries else "",
            quantity=quantity.number,
            quantity_text=quantity.words,
            # Lots in different units must not be added, so each may name its own.
            unit=self._read_text("unit", entry if self.rules.adds_up_stock else record, record),
        )

    def _read_text(self, name: str, entry: Any, record: Any) -> str | None:
        return parse_text(self._read(name, entry, record), name) if name in self._fields else None

    def _read(self, name: str, entry: Any, record: Any) -> Any:
        """From the entry, or else from its record, which may say it once for all its entries."""
        field = self._fields.get(name)
        if field is None:
            return None
        value = field.read(entry)
        return field.read(record) if value is None and entry is not record and name not in _OWN_TO_AN_ENTRY else value


def _compile_fields(block: Settings, fields: Settings) -> dict[str, Field]:
    return {name: _compile(block, name, setting) for name, setting in fields if isinstance(setting, str | Constant)}


def _compile(block: Settings, name: str, setting: str | Constant) -> Field:
    """Each connector that reads XML says so as `format` in its block."""
    return Field(name, setting, is_for_xml=getattr(block, "format", None) == "xml")
