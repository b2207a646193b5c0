"""What a connector makes of a supplier's record."""

from decimal import Decimal
from typing import Any

import msgspec

from resources.sources.values import ParsedNumber


class Product(msgspec.Struct, frozen=True, kw_only=True):
    sku: str
    name: str | None = None
    brand: str | None = None
    article: str | None = None
    barcode: str | None = None
    unit: str | None = None
    attributes: dict[str, Any] = {}
    pack_size: Decimal | str | None = None
    """How many base units one unit holds. As text, this and `order_multiple` must be plain numbers."""
    order_multiple: Decimal | str | None = None


class Price(msgspec.Struct, frozen=True, kw_only=True):
    """One tier of one type of price. Most prices have a single tier, with no `min_quantity`."""

    sku: str
    price_type: str = "base"
    amount: Decimal | None = None
    amount_text: str | None = None
    currency: str | None = None
    on_request: bool = False
    vat_included: bool | None = None
    unit: str | None = None
    min_quantity: Decimal | None = None
    vat_rate: Decimal | None = None
    """A percentage."""
    pack_size: Decimal | None = None
    """How many base units the priced unit holds."""
    order_multiple: Decimal | None = None

    @classmethod
    def read(cls, sku: str, price_type: str, reading: ParsedNumber, currency: str | None, **details: Any) -> "Price":
        """For suppliers that write 0 for a price that they do not have."""
        amounts: dict[str, Any] = {
            "amount": reading.number or None,
            "amount_text": reading.words,
            "on_request": reading.is_on_request,
        }
        return cls(sku=sku, price_type=price_type, currency=currency, **amounts | details)


class Stock(msgspec.Struct, frozen=True, kw_only=True):
    sku: str
    warehouse: str = ""
    quantity: Decimal | None = None
    quantity_text: str | None = None
    unit: str | None = None
    warehouse_name: str | None = None


Row = Product | Price | Stock


class RowRules(msgspec.Struct, frozen=True, kw_only=True):
    """How the rows of one listing's records relate to each other, and to the stored ones."""

    adds_up_stock: bool = False
    """Stock rows with one key are lots of one product, so their quantities are added."""
    whole: tuple[type[Row], ...] = ()
    """The kinds of row of which a record holds all that its SKU has, so that it replaces the stored ones."""
    only: tuple[type[Row], ...] | None = None
    """The kinds of row that the listing gives, where other listings give the rest."""
    is_a_share: bool = False
    """Other listings may have the same rows, and the first listing's stand even in a sweep of changes."""
