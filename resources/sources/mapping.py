"""Makes rows from records by the `fields` in the config."""

from collections.abc import Iterable
from typing import Any

from resources.formats.documents import Keys
from resources.formats.expressions import Expression
from resources.settings.common import Settings
from resources.sources.columns import add_prices, add_products, add_stock
from resources.sources.fields import Entries, Field, select, select_unread
from resources.sources.lines import RecordBatch
from resources.sources.mapping_settings import PRICE_DETAILS, CatalogMappingSettings, CommerceMappingSettings, Constant
from resources.sources.rows import Price, Row, RowRules, Stock
from resources.sources.values import omit

__all__ = ["CatalogMapping", "CommerceMapping", "describe_rows", "select"]

# With `price_records`, these are never read from the record itself.
_OWN_TO_AN_ENTRY = ("price_type", "min_quantity")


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
