"""Offers as they stood at a past time, at that day's rates and discounts, and by today's rules of matching."""

from datetime import datetime

from sqlalchemy import Connection

from ingestion_assets.offers.matching.store import Matcher, read_rules
from resources.database.queries import query

OFFER_VIEWS = ("unit_prices", "offers", "own_offers", "match_suggestions")
"""Each may read those before it, and `_STEPS`."""

COMPARED_VIEWS = ("offers", "own_offers")

_STEPS = ("_source_state", "_priced_product", "_compared_offer")

_AS_THEY_ARE = {"no_parameters": True}
_COLUMNS = {
    "product": ("sku", "name, brand, article, barcode, unit, pack_size, order_multiple, attributes"),
    "price": (
        "sku, price_type, min_quantity",
        "amount, currency, on_request, vat_included, unit, vat_rate, pack_size, order_multiple, terms",
    ),
    "stock": ("sku, warehouse", "quantity, quantity_text, unit"),
}


def recall_offers(connection: Connection, at: datetime, *, compares_all: bool = False) -> None:
    """Make temporary twins of `OFFER_VIEWS`, such as `pg_temp.offers`, which last until the transaction ends.

    They are the real views' own definitions, read over temporary tables that hold the rows of that time.
    If all offers will be read, comparing them at once is quicker than one by one.
    """
    connection.exec_driver_sql("SET LOCAL search_path = ingest")  # So that the definitions name no schema.
    views = (*_STEPS, *OFFER_VIEWS)
    definitions = {view: connection.scalar(query("offers/get_definition"), {"view": view}) for view in views}
    connection.execute(query("offers/set_moment"), {"at": at})
    for entity, (keys, values) in _COLUMNS.items():
        connection.execute(query("offers/recall_rows", entity=entity, keys=keys, values=values), {"at": at})
    connection.exec_driver_sql(query("offers/prepare_recall").text, execution_options=_AS_THEY_ARE)
    Matcher(connection, read_rules(connection), "pg_temp").take_in()
    for view, definition in definitions.items():
        # A temporary function hides no other, so it is called by its full name.
        twin = definition.replace("FROM compare_offer(", "FROM pg_temp.compare_offer(")
        connection.exec_driver_sql(f"CREATE TEMPORARY VIEW {view} AS {twin}", execution_options=_AS_THEY_ARE)
        if view == _STEPS[-1]:
            connection.execute(query("offers/recall_comparison"))
    if compares_all:
        connection.exec_driver_sql(query("offers/keep_recalled").text, execution_options=_AS_THEY_ARE)
