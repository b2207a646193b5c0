"""What a credential's catalog sweeps have stored, for connectors that ask SKU by SKU."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Engine

from resources.database.queries import query


class StoredCatalog:
    def __init__(self, engine: Engine, source: str, credential: str) -> None:
        self._engine = engine
        self._partition = {"source": source, "credential": credential}

    def is_complete(self) -> bool:
        return bool(self._execute("connectors/has_complete_catalog")[0][0])

    def list_skus(self, after: str, limit: int) -> list[str]:
        return [sku for (sku,) in self._execute("connectors/list_skus", after=after, limit=limit)]

    def count_skus(self) -> int:
        return int(self._execute("connectors/count_skus")[0][0])

    def has_stock(self, warehouse: str) -> bool:
        return bool(self._execute("connectors/has_stock", warehouse=warehouse)[0][0])

    def find_skus(self, attribute: str, keys: Sequence[str]) -> list[str]:
        return [sku for (sku,) in self._execute("connectors/find_skus", attribute=attribute, keys=list(keys))]

    def find_attributes(self, skus: Sequence[str]) -> dict[str, dict[str, Any]]:
        return dict(self._execute("connectors/find_attributes", skus=list(skus)))

    def find_products(self, skus: Sequence[str], attributes: Sequence[str]) -> dict[str, dict[str, Any]]:
        return dict(self._execute("connectors/find_products", skus=list(skus), attributes=list(attributes)))

    def list_variants(self, skus: Sequence[str]) -> list[str]:
        return [sku for (sku,) in self._execute("connectors/list_variants", skus=list(skus))]

    def _execute(self, name: str, **values: Any) -> list[Any]:
        with self._engine.connect() as connection:
            return list(connection.execute(query(name), self._partition | values))
