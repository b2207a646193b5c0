"""The keys that say how a record becomes rows, whatever brought it."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from resources.settings.common import JmesPath, Settings


class CatalogFields(Settings):
    sku: JmesPath
    name: JmesPath | None = None
    brand: JmesPath | None = None
    article: JmesPath | None = None
    barcode: JmesPath | None = None
    unit: JmesPath | None = None


class CommerceFields(Settings):
    sku: JmesPath
    price: Annotated[
        dict[str, JmesPath],
        BeforeValidator(lambda value: {"base": value} if isinstance(value, str) else value, str | dict[str, str]),
    ] = {}
    currency: JmesPath | None = None
    quantity: JmesPath | None = None
    warehouse: JmesPath | None = None
    unit: JmesPath | None = None

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if not (self.price or self.quantity):
            raise ValueError("maps neither `price` nor `quantity`. Add at least one")
        return self


class CatalogMappingSettings(Settings):
    fields: CatalogFields


class CommerceMappingSettings(Settings):
    fields: CommerceFields
    stock_records: JmesPath | None = None
    currency: str | None = None
    vat_included: bool | None = None
    decimal_separator: Literal[",", "."] | None = None

    @model_validator(mode="after")
    def _check_stock_records(self) -> Self:
        if self.stock_records and not (self.fields.quantity and self.fields.warehouse):
            raise ValueError("has `stock_records`, so `fields` needs both `warehouse` and `quantity`. Add them")
        return self

    def list_read_expressions(self) -> list[str | None]:
        """What holds prices and stock. A catalog leaves these out of a product's attributes."""
        return [*self.fields.price.values(), self.stock_records or self.fields.quantity]
