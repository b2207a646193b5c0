"""The three tables that sweeps fill. They share the queries in `sql/rows/`."""

from dataclasses import dataclass
from operator import attrgetter

from sqlalchemy import TextClause

from resources.config.settings import Kind
from resources.database.queries import query
from resources.suppliers.rows import Price, Product, Row, Stock


@dataclass(frozen=True, eq=False)
class Entity:
    name: str
    row_type: type[Row]
    keys: tuple[str, ...]

    def get_key(self, row: Row) -> tuple[str, ...]:
        key = attrgetter(*self.keys)(row)
        return tuple(map(str, key)) if isinstance(key, tuple) else (key,)

    def query(self, name: str, **fragments: str) -> TextClause:
        values = [field for field in self.row_type.__struct_fields__ if field not in self.keys]
        return query(
            f"rows/{name}",
            entity=self.name,
            keys=", ".join(self.keys),
            values=", ".join(values),
            new_values=", ".join(f"new.{column}" for column in values),
            old_values=", ".join(f"old.{column}" for column in values),
            **fragments,
        )


PRODUCT = Entity("product", Product, ("sku",))
PRICE = Entity("price", Price, ("sku", "price_type"))
STOCK = Entity("stock", Stock, ("sku", "warehouse"))

ENTITIES_BY_KIND: dict[Kind, tuple[Entity, ...]] = {"catalog": (PRODUCT,), "commerce": (PRICE, STOCK)}
ENTITY_BY_ROW_TYPE = {entity.row_type: entity for entity in (PRODUCT, PRICE, STOCK)}
