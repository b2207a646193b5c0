"""The public API. Everything else in `ingestion_assets` and `resources` is internal.

Names are imported on first use, so that the `ingest` command starts without Dagster.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ingestion_assets.definitions import build_definitions
    from resources.cursors.boundary import PageBoundary, PageMarker
    from resources.cursors.strategies import CursorStrategy
    from resources.errors import IngestError
    from resources.suppliers.connector import FetchRequest, FetchResult

__all__ = [
    "CursorStrategy",
    "FetchRequest",
    "FetchResult",
    "IngestError",
    "PageBoundary",
    "PageMarker",
    "build_definitions",
]

_MODULES = (
    "resources.errors",
    "resources.cursors.strategies",
    "resources.suppliers.connector",
    "ingestion_assets.definitions",
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        return next(getattr(module, name) for module in map(import_module, _MODULES) if hasattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
