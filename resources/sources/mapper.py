"""Makes rows of a supplier's records: by the `fields` in the config, or by a connector's own `parse`."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple, Protocol

from resources.errors import BadRecordError
from resources.formats.expressions import Expression
from resources.formats.tables.workbooks import format_cell
from resources.settings.common import Settings
from resources.sources.mapper_settings import (
    PRICE_DETAILS,
    CatalogFields,
    Column,
    CommerceMappingSettings,
    Constant,
    PriceColumn,
    SkuColumn,
    TableCatalogFields,
    TableCommerceMappingSettings,
    list_settings,
    read_constant,
)
from resources.sources.rows import Price, Product, Record, RecordBatch, Row, RowRules, Stock
from resources.sources.values import (
    MAX_IDENTIFIER_LENGTH,
    ParsedNumber,
    divide_price,
    is_rounded_number,
    omit,
    parse_identifier,
    parse_positive,
    parse_price,
    parse_quantity,
    parse_text,
    parse_vat_rate,
    read_code,
    read_currency,
    read_identifier,
    read_percentage,
    read_price,
    read_price_unit,
    split_currency,
    split_unit,
)

_CELL_READERS = {"article": read_code, "barcode": read_code, "vat_rate": read_percentage}
# With `price_records`, these are never read from the record itself.
_OWN_TO_AN_ENTRY = ("price_type", "min_quantity")

_Check = Callable[[Record], None]
"""Raises `BadRecordError` for a record that cannot be stored whatever its fields are, such as a shifted row."""
_Path = tuple[str, ...]
_Values = dict[str, list[Any]]
"""By field, its value for each line of a batch."""


class Mapper(Protocol):
    """Makes rows of one listing's records.

    A record's rows must depend only on that record and the config, as the record cache and the replay of the
    quarantine rely on that. Whoever fetches a record joins anything else into it, such as its file's header.
    """

    rules: RowRules = RowRules()
    unread_paths: Sequence[_Path] = ()
    """Places in a record that no row is made of. A record that changes only there counts as unchanged."""
    read_sku: Callable[[Record], Any]
    """It is called first, so that a product with a bad record still counts as seen."""

    def map(self, batch: RecordBatch) -> None:
        """Gives each record its rows, or its error."""

    def review(self, records: Sequence[Any]) -> list[str]:
        """Warnings about the config, such as an expression that matches nothing in these records."""
        return []


@dataclass
class CodeMapper(Mapper):
    """Calls a `parse` that takes one record at a time: a feed's, a named connector's or a plug-in's."""

    read_sku: Callable[[Record], Any]
    parse: Callable[[str, Record], Iterable[Row]]
    rules: RowRules

    def map(self, batch: RecordBatch) -> None:
        lines = zip(batch.skus, batch.records, strict=True)
        parsed = batch.apply(lambda line: list(self.parse(*line)), lines, failed=[])
        for place, rows in zip(batch.places, parsed, strict=True):
            batch.rows[place] += rows


class _Selector:
    """Reads one field of a record: by a path, from a table's column, or as a constant."""

    read: Callable[[Any], Any]

    def __init__(self, name: str, setting: str | Constant | Column | list[SkuColumn], *, is_for_xml: bool) -> None:
        self.name = name
        self.expression = Expression(setting, is_for_xml=is_for_xml) if isinstance(setting, str) else None
        self.is_column = isinstance(setting, Column) and bool(setting.key)
        match setting:
            case list():
                self.read = _join_sku(setting)
            case Column(key=str(key)):
                self.read = _select_cell(key, _CELL_READERS.get(name))
            case Column(value=text) | Constant(value=text):
                value = read_constant(str(text), name.partition(".")[0])
                self.read = lambda record: value
            case _ if self.expression:
                self.read = _select_path(self.expression)

    def list_names(self) -> set[str]:
        return self.expression.list_names() if self.expression else set()

    def review(self, records: Sequence[Any], *, prefix: str = "fields.") -> list[str]:
        """One sentence if it is a path that selects nothing in any of the records."""
        if not (self.expression and records):
            return []
        for record in records:
            with suppress(BadRecordError):
                if self.read(record) not in (None, [], {}):
                    return []
        remedy = "Check its spelling, unless the supplier leaves it empty."
        return [f"{prefix}{self.name}: `{self.expression.text}` matches nothing in the sample. {remedy}"]


def _select_path(expression: Expression) -> Callable[[Any], Any]:
    def search(record: Any) -> Any:
        try:
            return expression.search(record)
        except ValueError as error:
            raise BadRecordError(f"{error}. Correct the mapping.") from None

    if expression.keys and len(expression.keys) == 1:  # Most are a single key, which is faster to read directly.
        (key,) = expression.keys
        return lambda record: record.get(key) if isinstance(record, dict) else None
    return search


def _select_cell(key: str, clean: Callable[[Any], Any] | None) -> Callable[[Record], Any]:
    def read(record: Record) -> Any:
        if key not in record:  # It is being replayed from quarantine, and the config has gained a column since.
            raise BadRecordError(f"The row was kept without `{key}`. The next sweep reads it with that.")
        return clean(record[key]) if clean else record[key]

    return read


def _join_sku(columns: list[SkuColumn]) -> Callable[[Record], Any]:
    """A table's SKU may be several cells and constants, as in `IEK|007`."""
    readers = {column.key: _select_sku_part(column) for column in columns if column.key}

    def join(record: Record) -> str | None:
        cells = {key: read(record) for key, read in readers.items()}
        parts = (cells[column.key] if column.key else column.value or "" for column in columns)
        return _fit_sku("|".join(map(format_cell, parts))) if any(cell != "" for cell in cells.values()) else None

    return join if len(columns) > 1 else next(iter(readers.values()))


def _select_sku_part(column: SkuColumn) -> Callable[[Record], Any]:
    read, *others = (_select_cell(str(each.key), _read_sku_cell) for each in column.list_columns())
    return (lambda record: others[0](record) if (cell := read(record)) == "" else cell) if others else read


def _read_sku_cell(cell: Any) -> Any:
    if is_rounded_number(cell):
        raise BadRecordError(
            f'sku "{cell}" has lost its digits in a spreadsheet. Ask the supplier to format the column as text.'
        )
    return _fit_sku(read_identifier(cell))


def _fit_sku(sku: Any) -> Any:
    """A name that serves as the SKU may be a whole paragraph. Its start and its hash tell it from the others."""
    if isinstance(sku, str) and len(sku) > MAX_IDENTIFIER_LENGTH and " " in sku:
        digest = hashlib.sha256(sku.encode(errors="replace")).hexdigest()[:12]
        return f"{sku[: MAX_IDENTIFIER_LENGTH - len(digest) - 1]}…{digest}"
    return sku


class _EntryList:
    """A record's list of prices or of warehouses."""

    def __init__(self, selector: _Selector, amounts: Iterable[_Selector], labels: Iterable[_Selector | None]) -> None:
        """`amounts` and `labels` are read from each entry. The keys they name tell one entry from a map of entries."""
        self.selector = selector
        names_in_amounts = {name for amount in amounts for name in amount.list_names()}
        self._names = names_in_amounts | {name for label in labels if label for name in label.list_names()}
        self._takes_bare_values = not names_in_amounts

    def read(self, record: Record) -> list[Any]:
        selected = self.selector.read(record)
        if isinstance(selected, list):
            return selected
        if self._takes_bare_values and isinstance(selected, str) and selected:
            return [selected]
        if not selected:
            return []
        if not isinstance(selected, dict):
            raise BadRecordError(f"{self.selector.name} is neither an array nor an object. Correct the mapping.")
        if self._is_keyed(selected):
            return [{"key": key, "value": value} for key, value in selected.items()]
        return [selected]

    def _is_keyed(self, selected: dict[str, Any]) -> bool:
        """Whether it is like `{"msk": 3, "spb": 7}`, and not one entry alone, as XML gives a list of one."""
        if "key" in self._names:
            return "key" not in selected
        return "value" in self._names and self._names.isdisjoint(selected)


class _PriceField(NamedTuple):
    price_type: str
    amount: _Selector
    own_details: dict[str, _Selector]
    vat_included: bool | None
    is_further_break: bool
    """A product whose cell is empty has no such break."""


class _PriceDetails(NamedTuple):
    """`values` are as the records have them. The rest are parsed, and have an item for each line."""

    values: _Values
    currencies: list[str | None]
    units: list[str | None]
    min_quantities: list[Any]
    vat_rates: list[Any]
    pack_sizes: list[Any]
    order_multiples: list[Any]


class _FieldMapper(Mapper):
    """Maps by the config's `fields`, one field of a whole batch at a time."""

    def __init__(self, fields: Settings, check: _Check | None, *, is_for_xml: bool) -> None:
        self._check = check
        self._is_for_xml = is_for_xml
        self._expressions: list[Expression] = []
        self._fields = {name: self._compile(name, each) for name, each in fields if each and not isinstance(each, dict)}
        self.read_sku = self._fields["sku"].read

    def map(self, batch: RecordBatch) -> None:
        if self._check:
            batch.apply(self._check, batch.records)

    def _compile(self, name: str, setting: str | Constant | Column | list[SkuColumn]) -> _Selector:
        selector = _Selector(name, setting, is_for_xml=self._is_for_xml)
        self._expressions += filter(None, [selector.expression])
        return selector

    def _list_unread(self, paths: Iterable[_Path]) -> list[_Path]:
        return [path for path in paths if not any(each.may_read(path) for each in self._expressions)]


class CatalogMapper(_FieldMapper):
    def __init__(
        self,
        fields: CatalogFields | TableCatalogFields,
        ignored: Iterable[str | None] = (),
        check: _Check | None = None,
        *,
        is_for_xml: bool = False,
        collect: Callable[[Record], Record] | None = None,
    ) -> None:
        """A product's `attributes` are its record without the mapped and `ignored` paths, or what `collect` gives."""
        super().__init__(fields, check, is_for_xml=is_for_xml)
        left_out = _list_plain_paths([*(each.text for each in self._expressions), *ignored])
        self._collect = collect or (lambda record: omit(record, left_out))
        self.unread_paths = self._list_unread(left_out)

    def review(self, records: Sequence[Any]) -> list[str]:
        sample = [record for record in records if isinstance(record, dict)]
        return [line for selector in self._fields.values() for line in selector.review(sample)]

    def map(self, batch: RecordBatch) -> None:
        super().map(batch)
        values = {name: batch.apply(each.read, batch.records) for name, each in self._fields.items() if name != "sku"}
        texts = [_parse(batch, values, field, parse_text) for field in ("name", "brand", "article", "barcode", "unit")]
        counts = [_parse(batch, values, field, parse_positive) for field in ("pack_size", "order_multiple")]
        batch.add(
            Product(
                sku=sku,
                name=name,
                brand=brand,
                article=article,
                barcode=barcode,
                unit=unit,
                attributes=attributes,
                pack_size=pack_size,
                order_multiple=order_multiple,
            )
            for sku, name, brand, article, barcode, unit, pack_size, order_multiple, attributes in zip(
                batch.skus, *texts, *counts, map(self._collect, batch.records), strict=True
            )
        )


class CommerceMapper(_FieldMapper):
    def __init__(
        self,
        block: CommerceMappingSettings | TableCommerceMappingSettings,
        ignored: Iterable[str] = (),
        check: _Check | None = None,
        *,
        is_for_xml: bool = False,
    ) -> None:
        """A record that changes only at the `ignored` paths counts as unchanged, unless a field reads them."""
        super().__init__(block.fields, check, is_for_xml=is_for_xml)
        self._block, fields = block, self._fields
        self._prices = [
            self._compile_price(price_type, setting, is_further_break=place > 0)
            for price_type, breaks in block.fields.price.items()
            for place, setting in enumerate(list_settings(breaks))
        ]
        self._stocks = [(fields["quantity"], fields.get("warehouse"))] if "quantity" in fields else []
        self._price_list = self._stock_list = None
        if isinstance(block, TableCommerceMappingSettings):
            self._lists_warehouses = is_named = any(block.fields.quantity)
            for name, column in block.fields.quantity.items():
                warehouse = self._compile("warehouse", Constant(value=name)) if is_named else fields.get("warehouse")
                self._stocks.append((self._compile("quantity", column), warehouse))
        else:
            self._lists_warehouses = bool(block.stock_records)
            if block.price_records:
                entries = self._compile("price_records", block.price_records)
                labels = map(fields.get, (*_OWN_TO_AN_ENTRY, "currency"))
                self._price_list = _EntryList(entries, [price.amount for price in self._prices], labels)
            if block.stock_records:
                entries = self._compile("stock_records", block.stock_records)
                self._stock_list = _EntryList(entries, [fields["quantity"]], [fields["warehouse"]])
        self.rules = RowRules(
            adds_up_stock=block.duplicates == "sum",
            whole=(*([Price] if self._price_list else []), *([Stock] if self._lists_warehouses else [])),
            only=None if self._prices and self._stocks else (Price if self._prices else Stock,),
        )
        self.unread_paths = self._list_unread(_list_plain_paths(ignored))

    def _compile_price(self, price_type: str, setting: Any, *, is_further_break: bool) -> _PriceField:
        amount = self._compile("price" if price_type == "base" else f"price.{price_type}", setting)
        own = {name: each for name, each in setting if each is not None} if isinstance(setting, PriceColumn) else {}
        details = {name: self._compile(name, each) for name, each in own.items() if isinstance(each, Column)}
        vat_included = own.get("vat_included", self._block.vat_included)
        return _PriceField(price_type, amount, details, vat_included, is_further_break)

    def review(self, records: Sequence[Any]) -> list[str]:
        # Keys that have no effect are not refused, as blocks often share them through a YAML anchor.
        keys = {
            "currency": self._block.currency or self._fields.get("currency"),
            "vat_included": self._block.vat_included,
        }
        idle = [] if self._prices else [key for key, value in keys.items() if value is not None]
        lines = [f"`{key}` has no effect, as `fields` has no `price`." for key in idle]
        sample = [record for record in records if isinstance(record, dict)]
        batch, lists = RecordBatch.of(sample), (self._price_list, self._stock_list)
        prices, stock = (batch.spread(each.read).entries if each else sample for each in lists)
        read_from = {"sku": sample, "quantity": stock, "warehouse": stock} | dict.fromkeys(_OWN_TO_AN_ENTRY, prices)
        read_from["unit"] = [*sample, *prices, *(stock if self.rules.adds_up_stock else ())]
        lines += [line for each in lists if each for line in each.selector.review(sample, prefix="")]
        lines += [line for price in self._prices for line in price.amount.review(prices)]
        for name, selector in self._fields.items():
            lines += selector.review(read_from.get(name, [*sample, *prices]))
        return lines

    def map(self, batch: RecordBatch) -> None:
        super().map(batch)
        if self._prices:
            self._add_prices(batch.spread(self._price_list.read) if self._price_list else batch)
        for quantity, warehouse in self._stocks:
            self._add_stock(batch.spread(self._stock_list.read) if self._stock_list else batch, quantity, warehouse)

    def _add_prices(self, batch: RecordBatch) -> None:
        separator, shared = self._block.decimal_separator, self._parse_details(batch, self._fields)
        for usual_type, selector, own_details, vat_included, is_further_break in self._prices:
            details = self._parse_details(batch, self._fields | own_details) if own_details else shared
            values, _, units, min_quantities, vat_rates, pack_sizes, multiples = details
            cells = batch.apply(selector.read, batch.entries)
            amounts, own_currencies = _split_prices(cells, selector, details)
            if selector.is_column:
                units = [read_price_unit(cell) or unit for cell, unit in zip(cells, units, strict=True)]
            prices = batch.apply(parse_price, amounts, "price", separator, failed=ParsedNumber())
            if "price_per" in values:
                pairs = zip(prices, values["price_per"], strict=True)
                prices = batch.apply(_divide, pairs, separator, failed=ParsedNumber())
            types = _parse(batch, values, "price_type", parse_identifier, unmapped=usual_type)
            batch.add(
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
                    *(batch.skus, types, prices, own_currencies, units),
                    *(min_quantities, vat_rates, pack_sizes, multiples),
                    strict=True,
                )
            )
            for place, price in zip(batch.places, prices, strict=True) if is_further_break else ():
                if price.number is None and not price.is_on_request:
                    batch.rows[place].pop()

    def _parse_details(self, batch: RecordBatch, fields: dict[str, _Selector]) -> _PriceDetails:
        names = [name for name in ("unit", "currency", *PRICE_DETAILS) if name in fields]
        values = {name: _read_detail(batch, fields[name]) for name in names}
        separator = self._block.decimal_separator
        return _PriceDetails(
            values,
            units=_parse(batch, values, "unit", parse_text),
            currencies=self._parse_currencies(batch, values),
            min_quantities=_parse(batch, values, "min_quantity", parse_positive, separator),
            vat_rates=_parse(batch, values, "vat_rate", parse_vat_rate, separator),
            pack_sizes=_parse(batch, values, "pack_size", parse_positive, separator),
            order_multiples=_parse(batch, values, "order_multiple", parse_positive, separator),
        )

    def _parse_currencies(self, batch: RecordBatch, values: _Values) -> list[str | None]:
        usual = self._block.currency
        if isinstance(self._block, TableCommerceMappingSettings):  # People type a word or a sign for a code.
            usual = read_currency(usual, None)
            if "currency" in values:
                values = {"currency": [read_currency(cell, usual) for cell in values["currency"]]}
        return [text or usual for text in _parse(batch, values, "currency", parse_text)]

    def _add_stock(self, batch: RecordBatch, quantity: _Selector, warehouse: _Selector | None) -> None:
        amounts, values = batch.apply(quantity.read, batch.entries), {}
        if warehouse:
            # An entry names its own warehouse, unless the whole listing is one warehouse's.
            is_parents = warehouse.expression and warehouse.expression.text.partition(".")[0] == "each"
            values["warehouse"] = batch.apply(warehouse.read, batch.records if is_parents else batch.entries)
        if selector := self._fields.get("unit"):
            # Lots in different units must not be added, so each may name its own.
            is_lots = self.rules.adds_up_stock
            values["unit"] = _read_detail(batch, selector) if is_lots else batch.apply(selector.read, batch.records)
        separator = self._block.decimal_separator
        typed = list(map(split_unit, amounts, repeat(separator)))
        levels = batch.apply(parse_quantity, [each for each, _ in typed], "quantity", separator, failed=ParsedNumber())
        parse_warehouse = parse_identifier if self._lists_warehouses else _parse_optional_identifier
        warehouses = _parse(batch, values, "warehouse", parse_warehouse, unmapped="")
        units = _parse(batch, values, "unit", parse_text)
        batch.add(
            Stock(sku=sku, warehouse=name, quantity=level.number, quantity_text=level.words, unit=own_unit or unit)
            for sku, name, level, (_, own_unit), unit in zip(batch.skus, warehouses, levels, typed, units, strict=True)
        )


def _list_plain_paths(expressions: Iterable[str | None]) -> list[_Path]:
    return [keys for text in expressions if text and (keys := Expression(text).keys)]


def _read_detail(batch: RecordBatch, selector: _Selector) -> list[Any]:
    """From each entry, or else from its record, which may say it once for all its entries."""
    if batch.entries is batch.records or selector.name in _OWN_TO_AN_ENTRY:
        return batch.apply(selector.read, batch.entries)

    def read(entry_and_record: tuple[Any, Any]) -> Any:
        entry, record = entry_and_record
        value = selector.read(entry)
        return selector.read(record) if value is None else value

    return batch.apply(read, zip(batch.entries, batch.records, strict=True))


def _split_prices(values: list[Any], selector: _Selector, details: _PriceDetails) -> tuple[list[Any], list[str | None]]:
    """Their amounts and currencies. A currency that is typed beside the amount, as in `5 €`, overrules the record's."""
    stated = details.values.get("currency") or repeat(None)
    typed = list(map(read_price, values, stated) if selector.is_column else map(split_currency, values))
    pairs = zip(typed, details.currencies, strict=True)
    return [amount for amount, _ in typed], [
        read_currency(sign, usual) if sign else usual for (_, sign), usual in pairs
    ]


def _parse(
    batch: RecordBatch, values: _Values, field: str, parse: Callable[..., Any], *options: Any, unmapped: Any = None
) -> list[Any]:
    return batch.apply(parse, values[field], field, *options) if field in values else [unmapped] * len(batch)


def _divide(price_and_count: tuple[ParsedNumber, Any], decimal_separator: str | None) -> ParsedNumber:
    (amount, words), count = price_and_count
    return ParsedNumber(divide_price(amount, count, decimal_separator), words)


def _parse_optional_identifier(value: Any, field: str) -> str:
    return parse_identifier(value, field) if parse_text(value, field) else ""
