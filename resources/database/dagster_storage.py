"""Users' `dagster.yaml` files name this path, so it stays."""

from resources.runtime.storage import IngestStorage

__all__ = ["IngestStorage"]
