"""The three tables that sweeps fill. They share their queries."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import TextClause

from resources.database.queries import query
from resources.settings.common import Kind
from resources.sources.rows import Price, Product, Row, Stock

_CHANGE_VALUES = """price_type warehouse is_active name brand article barcode attributes amount amount_text currency
    on_request vat_included vat_rate min_quantity quantity quantity_text warehouse_name unit pack_size order_multiple"""
"""The fields of the SQL type that holds a row of any entity, in order."""
_AS_CHANGE_VALUE = {"is_active": "true", "warehouse": "nullif(warehouse, '')"}


@dataclass(frozen=True, eq=False)
class Entity:
    name: str
    noun: str
    row_type: type[Row]
    keys: tuple[str, ...]
    """A SKU, and then what tells its rows apart."""

    def name_row(self, *key: Any) -> str:
        """Tells a row from the others of its SKU, in a form that can be stored."""
        parts = [part.normalize() if isinstance(part, Decimal) else part for part in key[1 : len(self.keys)]]
        return msgspec.json.encode([self.name, *parts]).decode()

    @cache  # noqa: B019 (there are three entities, and they live as long as the process)
    def query(self, name: str, **fragments: str) -> TextClause:
        columns = self.row_type.__struct_fields__
        values = [column for column in columns if column not in (*self.keys, "terms")]
        has_terms = "terms" in columns
        fields = [
            _AS_CHANGE_VALUE.get(field, field) if field in (*columns, "is_active") else "NULL"
            for field in _CHANGE_VALUES.split()
        ]
        return query(
            name,
            entity=self.name,
            columns=", ".join(columns),
            parameters=", ".join(f":{column}" for column in columns),
            unnested=", ".join(f"unnest({column}) AS {column}" for column in columns),
            keys=", ".join(self.keys),
            batch_keys=", ".join(("sku", "part", "min_quantity")[: len(self.keys)]),
            part=self.keys[1] if self.keys[1:] else "''",
            min_quantity="min_quantity" if self.keys[2:] else "CAST(NULL AS numeric)",
            values=", ".join(values),
            old_values=", ".join(f"(old_values).{column}" for column in values),
            new_values=", ".join(f"(new_values).{column}" for column in values),
            terms="terms" if has_terms else "CAST(NULL AS jsonb)",
            and_terms=", terms" * has_terms,
            and_sent_terms=", sent_terms" * has_terms,
            as_change_values=f"CAST(ROW({', '.join(fields)}) AS ingest.change_values)",
            **fragments,
        )


PRODUCT = Entity("product", "product", Product, ("sku",))
PRICE = Entity("price", "price", Price, ("sku", "price_type", "min_quantity"))
STOCK = Entity("stock", "stock row", Stock, ("sku", "warehouse"))

ENTITIES = {entity.name: entity for entity in (PRODUCT, PRICE, STOCK)}
ENTITIES_BY_KIND: dict[Kind, tuple[Entity, ...]] = {"catalog": (PRODUCT,), "commerce": (PRICE, STOCK)}
ENTITY_BY_ROW_TYPE = {entity.row_type: entity for entity in ENTITIES.values()}
