"""The config's `fields`, and the keys beside them that say how a record becomes rows."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from resources.errors import BadRecordError
from resources.formats.expressions import Expression
from resources.settings.common import AnyCase, JmesPath, OneOrMany, Settings
from resources.sources.values import divide_price, parse_positive, parse_price, parse_quantity, parse_vat_rate

# These only describe a price, so they need one.
PRICE_DETAILS = ("price_type", "min_quantity", "price_per", "vat_rate", "pack_size", "order_multiple")

_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
_NUMBER_READERS: dict[str, Callable[[Any, str], object]] = {
    "price": parse_price,
    "quantity": parse_quantity,
    "min_quantity": parse_positive,
    "pack_size": parse_positive,
    "order_multiple": parse_positive,
    "vat_rate": parse_vat_rate,
    "price_per": lambda value, _: divide_price(Decimal(1), value),
}


class Constant(Settings):
    """`{value: X}`: the same in every record."""

    value: str


def read_constant(text: str, field: str) -> str | Decimal:
    """A number in the config has a point, whatever the supplier's `decimal_separator` is."""
    return Decimal(text) if field in _NUMBER_READERS and _PLAIN_NUMBER.fullmatch(text) else text


def _check_letters(letters: str) -> str:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError("is not a column's letter. Write it in Latin, as in {column: D}")
    return letters.upper()


class Column(Settings):
    """A field of a table: a column's title, a column's letter, or a constant."""

    title: str | None = Field(None, pattern=r"\S")
    column: Annotated[str, AfterValidator(_check_letters)] | None = None
    value: str | None = None
    also: OneOrMany = []
    """Its titles in other sheets."""
    optional: bool = False
    """A sheet may lack it."""

    @model_validator(mode="after")
    def _check_one_form(self) -> Self:
        if [self.title, self.column, self.value].count(None) != 2:
            raise ValueError("must be a column's title, {column: LETTER} or {value: CONSTANT}")
        if (self.also or self.optional) and not self.title:
            raise ValueError("has `also` or `optional`, which need a `title`. Add one, or remove them")
        return self

    @property
    def key(self) -> str | None:
        """Where a record holds its cell. None for a constant."""
        return f"column {self.column}" if self.column else self.title

    def list_columns(self) -> Iterator["Column"]:
        """Itself and those that it names, without the constants."""
        named = [self, *(setting for _, setting in self if isinstance(setting, Column))]
        return (column for column in named if column.key)


def _name_title(value: Any) -> Any:
    return {"title": value} if isinstance(value, str) else value


_AnyPath = Annotated[
    Annotated[JmesPath, Tag("an expression")] | Annotated[Constant, Tag("a constant")],
    Discriminator(lambda value: "a constant" if isinstance(value, dict | Constant) else "an expression"),
]
_AnyColumn = Annotated[Column, BeforeValidator(_name_title, str | Column)]


def _check_constant(setting: Any, field: str) -> None:
    text = setting.value if isinstance(setting, Constant | Column) else None
    # An unset variable is reported when the source is used.
    if text is not None and field in _NUMBER_READERS and "${" not in text:
        try:
            _NUMBER_READERS[field](read_constant(text, field), field)
        except BadRecordError:
            raise ValueError("has a `value` that it cannot take. Write a number such as 20 or 2.5") from None


class SkuColumn(Column):
    otherwise: _AnyColumn | None = None
    """The column that stands in where this one is empty."""
    fill_down: bool = False
    """An empty cell repeats the one above, as where a name is given once for several sizes."""


class PriceColumn(Column):
    """A column of prices. What it says of itself overrules what `fields` and the block say of all prices."""

    currency: _AnyColumn | None = None
    unit: _AnyColumn | None = None
    min_quantity: _AnyColumn | None = None
    price_per: _AnyColumn | None = None
    pack_size: _AnyColumn | None = None
    vat_included: bool | None = None

    @field_validator("*")
    @classmethod
    def _check_constants(cls, setting: Any, info: ValidationInfo) -> Any:
        _check_constant(setting, info.field_name or "")
        return setting


def _check_breaks(columns: list[PriceColumn]) -> list[PriceColumn]:
    minimums = [repr(column.min_quantity) for column in columns]
    if len(set(minimums)) < len(minimums):
        raise ValueError("is a list of quantity breaks, so each needs its own `min_quantity`, as in {value: 10}")
    return columns


_AnySkuColumn = Annotated[SkuColumn, BeforeValidator(_name_title, str | SkuColumn)]
_AnyPriceColumn = Annotated[PriceColumn, BeforeValidator(_name_title, str | PriceColumn)]
_PriceOrBreaks = Annotated[
    Annotated[_AnyPriceColumn, Tag("a column")]
    | Annotated[list[_AnyPriceColumn], Field(min_length=1), AfterValidator(_check_breaks), Tag("quantity breaks")],
    Discriminator(lambda value: "quantity breaks" if isinstance(value, list) else "a column"),
]


def list_settings(field: Any) -> list[Any]:
    """Of a field that has one, a list, or either of those under each of several names."""
    if isinstance(field, dict):
        return [setting for each in field.values() for setting in list_settings(each)]
    return field if isinstance(field, list) else [field]


def _name_lone_path(price: Any) -> Any:
    """`{value: 5}` is a constant, but `{value: cost}` is a price of the type `value`."""
    is_constant = isinstance(price, dict) and list(price) == ["value"] and _PLAIN_NUMBER.fullmatch(str(price["value"]))
    return {"base": price} if is_constant or isinstance(price, str) else price


def _name_lone_column(name: str, form: Any) -> BeforeValidator:
    def wrap(value: Any) -> Any:
        is_named = isinstance(value, dict) and not value.keys() & Column.model_fields.keys()
        return value if is_named else {name: value}

    return BeforeValidator(wrap, form | dict[str, form])


def _check_sku_columns(columns: list[SkuColumn]) -> list[SkuColumn]:
    if not any(column.key for column in columns):
        raise ValueError("is a constant, so all rows would be one product. Name a column")
    return columns


_SkuColumns = Annotated[
    list[_AnySkuColumn],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value], _AnySkuColumn | list[_AnySkuColumn]),
    Field(min_length=1),
    AfterValidator(_check_sku_columns),
]
_Sku = TypeVar("_Sku")
_Setting = TypeVar("_Setting")


class _Fields(Settings, Generic[_Sku, _Setting]):
    """Each field is declared once. It is set to a path for JSON and XML, and to a column for a table."""

    sku: _Sku
    """The supplier's own key of the product. In a table, a list of columns is joined by `|`."""
    unit: _Setting | None = None
    """The unit in which it is sold, such as a piece or a metre."""
    pack_size: _Setting | None = None
    """How many base units one unit holds."""
    order_multiple: _Setting | None = None
    """Orders must be a multiple of this many units."""

    @field_validator("*")
    @classmethod
    def _check_constants(cls, setting: Any, info: ValidationInfo) -> Any:
        for each in list_settings(setting):
            _check_constant(each, info.field_name or "")
        return setting

    def list_columns(self) -> Iterator[Column]:
        """The columns of a table that it names."""
        for setting in list_settings(dict(self)):
            yield from setting.list_columns() if isinstance(setting, Column) else ()


class _CatalogFields(_Fields[_Sku, _Setting], Generic[_Sku, _Setting]):
    name: _Setting | None = None
    """The product's name."""
    brand: _Setting | None = None
    """Its maker or brand. With `article`, it matches the product across suppliers."""
    article: _Setting | None = None
    """The maker's part number."""
    barcode: _Setting | None = None
    """Its barcode, such as an EAN-13."""


class _CommerceFields(_Fields[_Sku, _Setting], Generic[_Sku, _Setting]):
    price: dict[str, Any] = {}
    """The price, or several by their types, as in `{retail: rrp, net: cost}`."""
    currency: _Setting | None = None
    """The price's currency. Where it is empty, the block's `currency` applies."""
    quantity: Any = None
    """The quantity in stock. A table may give a column for each warehouse, by its name."""
    warehouse: _Setting | None = None
    """The warehouse that holds that quantity."""
    price_type: _Setting | None = None
    """The price's type, if the record names it. By default, `base`."""
    min_quantity: _Setting | None = None
    """The least quantity at which the price applies."""
    price_per: _Setting | None = None
    """How many units the price buys, such as 100. The price is divided by it."""
    vat_rate: _Setting | None = None
    """The VAT rate, as a percentage."""

    @model_validator(mode="after")
    def _check_all_take_effect(self) -> Self:
        if not (self.price or self.quantity):
            raise ValueError("maps neither `price` nor `quantity`. Add at least one")
        if self.warehouse and not self.quantity:
            raise ValueError("has `warehouse` but no `quantity`, and only stock has a warehouse. Add one, or remove it")
        if self.warehouse and isinstance(self.quantity, dict) and any(self.quantity):
            raise ValueError("has `warehouse`, so `quantity` must be one column")
        for name, setting in self:
            if name in PRICE_DETAILS and setting and not self.price:
                raise ValueError(f"has `{name}` but no `price` for it to describe. Add one, or remove it")
        if self.price_type and list(self.price) != ["base"]:
            raise ValueError("names its prices under `price`, and has `price_type` too. Keep one of the two")
        return self


class CatalogFields(_CatalogFields[JmesPath, _AnyPath]):
    pass


class TableCatalogFields(_CatalogFields[_SkuColumns, _AnyColumn]):
    pass


class CommerceFields(_CommerceFields[JmesPath, _AnyPath]):
    price: Annotated[dict[str, _AnyPath], BeforeValidator(_name_lone_path, str | dict[str, _AnyPath])] = {}
    quantity: _AnyPath | None = None


class TableCommerceFields(_CommerceFields[_SkuColumns, _AnyColumn]):
    price: Annotated[dict[str, _PriceOrBreaks], _name_lone_column("base", _PriceOrBreaks)] = {}
    quantity: Annotated[dict[str, _AnyColumn], _name_lone_column("", _AnyColumn)] = {}

    def list_amounts(self) -> list[Column]:
        return [column for column in (*list_settings(self.price), *self.quantity.values()) if column.key]


class CatalogMappingSettings(Settings):
    fields: CatalogFields
    """How a record maps to our columns."""


class _AmountSettings(Settings):
    fields: CommerceFields | TableCommerceFields
    """How a record maps to our columns."""
    duplicates: Annotated[Literal["sum"], AnyCase] | None = None
    """`sum` adds up stock rows of one product and warehouse."""
    currency: str | None = None
    """For prices that name none."""
    vat_included: bool | None = None
    """Whether prices include VAT. By default, unknown."""
    decimal_separator: Literal[",", "."] | None = None
    """`","` or `"."`, for numbers written as text."""

    @model_validator(mode="after")
    def _check_has_stock_to_add(self) -> Self:
        if self.duplicates and not self.fields.quantity:
            raise ValueError("has `duplicates: sum`, which adds up stock, so `fields` needs `quantity`. Add it")
        return self


class TableCommerceMappingSettings(_AmountSettings):
    fields: TableCommerceFields
    """How a record maps to our columns."""


class CommerceMappingSettings(_AmountSettings):
    fields: CommerceFields
    """How a record maps to our columns."""
    stock_records: JmesPath | None = None
    """Where a record has its list of warehouses."""
    price_records: JmesPath | None = None
    """Where a record has its list of prices."""

    @model_validator(mode="after")
    def _check_lists_take_effect(self) -> Self:
        if self.stock_records and not (self.fields.quantity and self.fields.warehouse):
            raise ValueError("has `stock_records`, so `fields` needs both `warehouse` and `quantity`. Add them")
        if self.price_records and not self.fields.price:
            raise ValueError("has `price_records`, so `fields` needs `price`. Add it")
        return self

    def list_read_expressions(self) -> list[str | None]:
        """What holds prices and stock. A catalog leaves these out of a product's attributes.

        A catalog's sweep restarts when this changes, so its value for a given config must never change.
        """
        fields = self.fields
        prices = [] if self.price_records else list(fields.price.values())
        amounts = [*prices, self.stock_records or fields.quantity]
        # With `price_records`, these two are read from its entries alone.
        in_entries = ("price_type", "min_quantity") if self.price_records else ()
        details = [self.price_records, *(getattr(fields, name) for name in PRICE_DETAILS if name not in in_entries)]
        return [
            *(None if isinstance(setting, Constant) else setting for setting in amounts),
            *(path for text in details if isinstance(text, str) for path in Expression(text).list_starts()),
        ]
