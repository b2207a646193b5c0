"""Column schemas for the UI. Definitions load without a database, so a test holds these to the views."""

import dagster as dg

from resources.settings.common import Kind

_TIME = "timestamp with time zone"
_COLUMNS = {
    "source": ("text", "The source's name in the config."),
    "credential": ("text", "The name of the account that was swept: the Dagster partition."),
    "sku": ("text", "The supplier's own key for the product, as text."),
    "name": ("text", "The product's name."),
    "brand": ("text", "The maker or trade mark."),
    "article": ("text", "The maker's article number."),
    "barcode": ("text", "The barcode, as text."),
    "unit": ("text", "The unit of measure, as the supplier spells it."),
    "attributes": ("jsonb", "The fields of the record that are neither mapped nor ignored."),
    "is_active": ("boolean", "False once the product has retired."),
    "price_type": ("text", "Which of the supplier's prices this is."),
    "amount": ("numeric", "The exact price; null if the supplier gave no number."),
    "currency": ("text", "The currency; null if unknown."),
    "on_request": ("boolean", "True if the supplier quotes this price only on request."),
    "amount_text": ("text", "The words that the supplier gave in place of a price."),
    "vat_included": ("boolean", "Whether the amount includes VAT; null if unknown."),
    "warehouse": ("text", "The supplier's key for the warehouse; null if it names none."),
    "quantity": ("numeric", "The exact quantity; null if the supplier gave no number."),
    "quantity_text": ("text", "The words that the supplier gave in place of a quantity."),
    "warehouse_name": ("text", "The warehouse's name, where the supplier gives one."),
    "changed_at": (_TIME, "When the present values were stored."),
    "confirmed_at": (_TIME, "The supplier still gave these values at this time or later."),
    "min_quantity": ("numeric", "The smallest order to which the price applies; null if the supplier names none."),
    "vat_rate": ("numeric", "The VAT rate, as a percentage; null if unknown."),
    "pack_size": ("numeric", "How many base units one unit holds; null if unknown."),
    "order_multiple": ("numeric", "Orders are multiples of this many units; null if unknown."),
}
_OWN_COLUMNS = {
    "products": (
        "name",
        "brand",
        "article",
        "barcode",
        "unit",
        "attributes",
        "is_active",
        "pack_size",
        "order_multiple",
    ),
    "prices": (
        *("price_type", "amount", "currency", "on_request", "amount_text", "vat_included", "unit"),
        *("min_quantity", "vat_rate", "pack_size", "order_multiple"),
    ),
    "stock": ("warehouse", "quantity", "unit", "quantity_text", "warehouse_name"),
}
VIEWS_BY_KIND: dict[Kind, tuple[str, ...]] = {"catalog": ("products",), "commerce": ("prices", "stock")}


def build_schema(*views: str) -> dg.TableSchema:
    """With several views, a column that only one has is named after it: `prices.amount`."""
    shared = {"source", "credential", "sku", "changed_at", "confirmed_at"}
    columns = []
    for name, (sql_type, description) in _COLUMNS.items():
        owners = [view for view in views if name in shared or name in _OWN_COLUMNS[view]]
        if owners:
            label = name if len(owners) == len(views) else f"{owners[0]}.{name}"
            columns.append(dg.TableColumn(label, sql_type, description))
    return dg.TableSchema(columns)
