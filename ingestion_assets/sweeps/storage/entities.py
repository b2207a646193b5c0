"""The three tables that sweeps fill. They share the queries in `sql/queries/rows.sql`."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import TextClause

from resources.database.queries import query
from resources.settings.common import Kind
from resources.sources.rows import Price, Product, Row, Stock

Key = tuple[Any, ...]
"""A SKU, and then what tells its rows apart: a warehouse, or a price type and a minimum quantity."""

_TYPES_BESIDES_TEXT = {
    "attributes": "jsonb",
    **dict.fromkeys(("on_request", "vat_included"), "boolean"),
    **dict.fromkeys(("amount", "quantity", "min_quantity", "vat_rate", "pack_size", "order_multiple"), "numeric"),
}


@dataclass(frozen=True, eq=False)
class Entity:
    name: str
    row_type: type[Row]
    keys: tuple[str, ...]
    get_key: Callable[[Any], Key]

    def name_row(self, key: Key) -> str:
        """Tells a row from the others of its SKU, in a form that can be stored."""
        parts = [part.normalize() if isinstance(part, Decimal) else part for part in key[1:]]
        return msgspec.json.encode([self.name, *parts]).decode()

    @cache  # noqa: B019 (there are three entities, and they live as long as the process)
    def query(self, name: str, **fragments: str) -> TextClause:
        values = [field for field in self.row_type.__struct_fields__ if field not in self.keys]
        return query(
            f"rows/{name}",
            entity=self.name,
            keys=", ".join(self.keys),
            values=", ".join(values),
            new_values=", ".join(f"new.{column}" for column in values),
            old_values=", ".join(f"old.{column}" for column in values),
            unnested=", ".join(map(_unnest, [*self.keys, *values])),
            **fragments,
        )


class SentRow(msgspec.Struct, frozen=True, gc=False):
    """A row, with all that storing it takes. That is worked out while PostgreSQL is busy with the page before."""

    row: Row
    entity: Entity
    key: Key
    fingerprint: int
    """The digest of `encoded`."""
    encoded: bytes
    """As JSON."""


def _unnest(column: str) -> str:
    return f"unnest(CAST(:{column} AS {_TYPES_BESIDES_TEXT.get(column, 'text')}[]))"


def _get_price_key(row: Price) -> Key:
    return str(row.sku), str(row.price_type), None if row.min_quantity is None else Decimal(str(row.min_quantity))


PRODUCT = Entity("product", Product, ("sku",), lambda row: (row.sku,))
PRICE = Entity("price", Price, ("sku", "price_type", "min_quantity"), _get_price_key)
STOCK = Entity("stock", Stock, ("sku", "warehouse"), lambda row: (str(row.sku), str(row.warehouse)))

ENTITIES_BY_KIND: dict[Kind, tuple[Entity, ...]] = {"catalog": (PRODUCT,), "commerce": (PRICE, STOCK)}
ENTITY_BY_ROW_TYPE = {entity.row_type: entity for entity in (PRODUCT, PRICE, STOCK)}
