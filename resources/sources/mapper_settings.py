"""The keys that say how a record becomes rows, whatever brought it."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Tag, ValidationInfo, field_validator, model_validator

from resources.errors import BadRecordError
from resources.formats.expressions import Expression
from resources.settings.common import AnyCase, JmesPath, Settings
from resources.sources.values import divide_price, parse_positive, parse_price, parse_quantity, parse_vat_rate

# What only describes a price, so that it needs one.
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

    def read_as(self, field: str) -> str | Decimal:
        """A number in the config has a point, whatever the supplier's `decimal_separator` is."""
        is_number = field in _NUMBER_READERS and _PLAIN_NUMBER.fullmatch(self.value)
        return Decimal(self.value) if is_number else self.value


FieldSetting = Annotated[
    Annotated[JmesPath, Tag("an expression")] | Annotated[Constant, Tag("a constant")],
    Discriminator(lambda value: "a constant" if isinstance(value, dict | Constant) else "an expression"),
]


def _name_the_price(price: Any) -> Any:
    """`{value: 5}` is a constant, but `{value: cost}` is a price of the type `value`."""
    is_constant = isinstance(price, dict) and list(price) == ["value"] and _PLAIN_NUMBER.fullmatch(str(price["value"]))
    return {"base": price} if is_constant or isinstance(price, str) else price


class _Fields(Settings):
    sku: JmesPath

    @field_validator("*")
    @classmethod
    def _check_constants(cls, setting: Any, info: ValidationInfo) -> Any:
        name = info.field_name or ""
        for each in setting.values() if isinstance(setting, dict) else [setting]:
            # An unset variable is reported when the source is used.
            if isinstance(each, Constant) and name in _NUMBER_READERS and "${" not in each.value:
                try:
                    _NUMBER_READERS[name](each.read_as(name), name)
                except BadRecordError:
                    raise ValueError("has a `value` that it cannot take. Write a number such as 20 or 2.5") from None
        return setting


class CatalogFields(_Fields):
    name: FieldSetting | None = None
    brand: FieldSetting | None = None
    article: FieldSetting | None = None
    barcode: FieldSetting | None = None
    unit: FieldSetting | None = None
    pack_size: FieldSetting | None = None
    order_multiple: FieldSetting | None = None


class CommerceFields(_Fields):
    price: Annotated[dict[str, FieldSetting], BeforeValidator(_name_the_price, str | dict[str, FieldSetting])] = {}
    currency: FieldSetting | None = None
    quantity: FieldSetting | None = None
    warehouse: FieldSetting | None = None
    unit: FieldSetting | None = None
    price_type: FieldSetting | None = None
    min_quantity: FieldSetting | None = None
    price_per: FieldSetting | None = None
    vat_rate: FieldSetting | None = None
    pack_size: FieldSetting | None = None
    order_multiple: FieldSetting | None = None

    @model_validator(mode="after")
    def _check_all_take_effect(self) -> Self:
        if not (self.price or self.quantity):
            raise ValueError("maps neither `price` nor `quantity`. Add at least one")
        if self.warehouse and not self.quantity:
            raise ValueError("has `warehouse` but no `quantity`, and only stock has a warehouse. Add one, or remove it")
        for name in PRICE_DETAILS:
            if getattr(self, name) and not self.price:
                raise ValueError(f"has `{name}` but no `price` for it to describe. Add one, or remove it")
        if self.price_type and list(self.price) != ["base"]:
            raise ValueError("names its prices under `price`, and has `price_type` too. Keep one of the two")
        return self


class CatalogMappingSettings(Settings):
    fields: CatalogFields


class CommerceMappingSettings(Settings):
    fields: CommerceFields
    stock_records: JmesPath | None = None
    price_records: JmesPath | None = None
    duplicates: Annotated[Literal["sum"], AnyCase] | None = None
    currency: str | None = None
    vat_included: bool | None = None
    decimal_separator: Literal[",", "."] | None = None

    @model_validator(mode="after")
    def _check_all_take_effect(self) -> Self:
        if self.stock_records and not (self.fields.quantity and self.fields.warehouse):
            raise ValueError("has `stock_records`, so `fields` needs both `warehouse` and `quantity`. Add them")
        if self.price_records and not self.fields.price:
            raise ValueError("has `price_records`, so `fields` needs `price`. Add it")
        if self.duplicates and not self.fields.quantity:
            raise ValueError("has `duplicates: sum`, which adds up stock, so `fields` needs `quantity`. Add it")
        lists_changes = getattr(getattr(self, "cursor", None), "kind", None) in ("iso_date", "revision")
        if self.duplicates and lists_changes and not self.stock_records:
            raise ValueError(
                "has `duplicates: sum` with a cursor that lists only changes, so a sum would lack the unchanged lots. "
                "Use a cursor that lists everything, or `stock_records` if each record has all its lots"
            )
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
