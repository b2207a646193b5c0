"""The `fields` of a table: each is a column's title, a column's letter or a constant.

They are translated to those of the mapping that every source shares, which checks that they fit together.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from resources.settings.common import Settings

ANY_EXPRESSION = "@"
"""Stands for a column in a translation. Nothing is selected by it."""


def _check_letters(letters: str) -> str:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError("is not a column's letter. Write it in Latin, as in {column: D}")
    return letters.upper()


class Column(Settings):
    title: str | None = Field(None, pattern=r"\S")
    column: Annotated[str, AfterValidator(_check_letters)] | None = None
    value: str | None = None

    @model_validator(mode="after")
    def _check_one_form(self) -> Self:
        if [self.title, self.column, self.value].count(None) != 2:
            raise ValueError("must be a column's title, {column: LETTER} or {value: CONSTANT}")
        return self

    @property
    def key(self) -> str | None:
        """Where a record holds its cell. None for a constant."""
        return f"column {self.column}" if self.column else self.title

    def translate(self) -> str | dict[str, str | None]:
        return ANY_EXPRESSION if self.key else {"value": self.value}


def _read_title(value: Any) -> Any:
    return {"title": value} if isinstance(value, str) else value


def _name_lone(name: str) -> BeforeValidator:
    def wrap(value: Any) -> Any:
        is_named = isinstance(value, dict) and not value.keys() & Column.model_fields.keys()
        return value if is_named else {name: value}

    return BeforeValidator(wrap, AnyColumn | dict[str, AnyColumn])


AnyColumn = Annotated[Column, BeforeValidator(_read_title, str | Column)]
_Joined = BeforeValidator(lambda value: value if isinstance(value, list) else [value], AnyColumn | list[AnyColumn])


class TableFields(Settings):
    sku: Annotated[list[AnyColumn], _Joined, Field(min_length=1)]
    unit: AnyColumn | None = None
    pack_size: AnyColumn | None = None
    order_multiple: AnyColumn | None = None

    @model_validator(mode="after")
    def _check_key(self) -> Self:
        if not any(column.key for column in self.sku):
            raise ValueError("has a constant `sku`, so all rows would be one product. Name a column")
        return self

    def select_lone_columns(self) -> dict[str, Column]:
        """By their fields. `sku`, `price` and `quantity` may have several, and are left out."""
        return {field: column for field, column in self if isinstance(column, Column)}

    def translate(self) -> dict[str, Any]:
        lone = {field: column.translate() for field, column in self.select_lone_columns().items()}
        return {"sku": ANY_EXPRESSION, **lone}

    def list_columns(self) -> Iterator[Column]:
        """Without the constants."""
        for _, field in self:
            columns = field.values() if isinstance(field, dict) else field if isinstance(field, list) else [field]
            yield from (column for column in columns if column and column.key)


class TableCatalogFields(TableFields):
    name: AnyColumn | None = None
    brand: AnyColumn | None = None
    article: AnyColumn | None = None
    barcode: AnyColumn | None = None


class TableCommerceFields(TableFields):
    price: Annotated[dict[str, AnyColumn], _name_lone("base")] = {}
    quantity: Annotated[dict[str, AnyColumn], _name_lone("")] = {}
    currency: AnyColumn | None = None
    warehouse: AnyColumn | None = None
    price_type: AnyColumn | None = None
    price_per: AnyColumn | None = None
    min_quantity: AnyColumn | None = None
    vat_rate: AnyColumn | None = None

    @model_validator(mode="after")
    def _check_amounts(self) -> Self:
        if not (self.price or self.quantity):
            raise ValueError("maps neither `price` nor `quantity`. Add at least one")
        if self.warehouse and list(self.quantity) != [""]:
            raise ValueError("has `warehouse`, so `quantity` must be one column")
        return self

    @property
    def has_warehouse_columns(self) -> bool:
        return any(self.quantity)

    def translate(self) -> dict[str, Any]:
        fields = super().translate() | {"price": {kind: column.translate() for kind, column in self.price.items()}}
        if self.has_warehouse_columns:
            return fields | {"quantity": ANY_EXPRESSION, "warehouse": ANY_EXPRESSION}
        return fields | {"quantity": self.quantity[""].translate() if self.quantity else None}

    def list_amounts(self) -> list[Column]:
        return [column for column in (*self.price.values(), *self.quantity.values()) if column.key]
