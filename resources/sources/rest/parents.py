"""The parents of `for_each`: a listing's entries, fixed values, or batches of the stored catalog's SKUs."""

from collections.abc import Sequence
from typing import Any, Protocol

from resources.cursors.boundary import PageBoundary, PageMarker
from resources.cursors.strategies import CursorStrategy, OpaqueStrategy
from resources.errors import SweepError
from resources.http.client import HttpClient
from resources.sources.connector import Catalog, FetchResult

_SKUS_PER_PAGE = 5000


class Parents(Protocol):
    strategy: CursorStrategy

    def fetch(self, http: HttpClient, boundary: PageBoundary) -> FetchResult: ...

    def describe_end(self) -> str: ...


class FixedValues:
    strategy: CursorStrategy = OpaqueStrategy()

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = values

    def fetch(self, http: HttpClient, boundary: PageBoundary) -> FetchResult:
        return FetchResult(self._values, PageMarker(record_count=len(self._values), is_stable=True))

    def describe_end(self) -> str:
        return "They are the values in the config."


class SkuBatches:
    """Paged by the last SKU, so a catalog that changes meanwhile cannot shift the list."""

    strategy: CursorStrategy = OpaqueStrategy()

    def __init__(self, catalog: Catalog, size: int, *, is_joined_by_commas: bool) -> None:
        self._catalog = catalog
        self._size = size
        self._is_joined_by_commas = is_joined_by_commas

    def fetch(self, http: HttpClient, boundary: PageBoundary) -> FetchResult:
        limit = self._size * max(_SKUS_PER_PAGE // self._size, 1)
        skus = self._catalog.list_skus(boundary.token or "", limit)
        if not (skus or boundary.token):
            raise SweepError("The catalog has no active product to ask about. Look at the catalog's last sweep.")
        # Among others, a SKU with a comma of its own would be read as two.
        alone = {sku for sku in skus if "," in sku} if self._is_joined_by_commas else set()
        others = [sku for sku in skus if sku not in alone]
        batches = [others[start : start + self._size] for start in range(0, len(others), self._size)]
        batches += [[sku] for sku in sorted(alone)]
        token = skus[-1] if len(skus) == limit else None
        return FetchResult(batches, PageMarker(record_count=len(batches), next_token=token, is_stable=True))

    def describe_end(self) -> str:
        return f"Each is a batch of up to {self._size} of the stored catalog's SKUs."
