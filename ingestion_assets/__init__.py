"""The public API. Everything else in `ingestion_assets` and `resources` is internal.

Names are imported on first use, so that the `ingest` command starts without Dagster.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ingestion_assets.name_clash import refuse_name_clash

if TYPE_CHECKING:
    from ingestion_assets.component import SupplierIngestion
    from ingestion_assets.definitions import build_definitions
    from resources.cursors.boundary import PageBoundary, PageMarker
    from resources.cursors.strategies import CursorStrategy, OpaqueStrategy, PageOffsetStrategy, RevisionStrategy
    from resources.database.resource import IngestDatabase
    from resources.errors import BadRecordError, IngestError, SupplierError
    from resources.http.auth import Auth, Token, TokenAuth
    from resources.sources.connector import Connector, FetchRequest, FetchResult
    from resources.sources.rows import Price, Product, Stock
    from resources.sources.values import parse_price, parse_quantity

__all__ = [
    "Auth",
    "BadRecordError",
    "Connector",
    "CursorStrategy",
    "FetchRequest",
    "FetchResult",
    "IngestDatabase",
    "IngestError",
    "OpaqueStrategy",
    "PageBoundary",
    "PageMarker",
    "PageOffsetStrategy",
    "Price",
    "Product",
    "RevisionStrategy",
    "Stock",
    "SupplierError",
    "SupplierIngestion",
    "Token",
    "TokenAuth",
    "build_definitions",
    "parse_price",
    "parse_quantity",
]

_MODULES = (
    "resources.errors",
    "resources.cursors.strategies",
    "resources.http.auth",
    "resources.sources.values",
    "resources.sources.rows",
    "resources.sources.connector",
    "resources.database.resource",
    "ingestion_assets.definitions",
    "ingestion_assets.component",
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        refuse_name_clash()
        return next(getattr(module, name) for module in map(import_module, _MODULES) if hasattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    """Through this, `dg list components` finds ours."""
    return sorted({*globals(), *__all__})
