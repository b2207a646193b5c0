"""The installed product: its version, and where `sql/`, `dagster.yaml` and `workspace.yaml` are."""

from importlib.metadata import version
from pathlib import Path

_IN_WHEEL = Path(__file__).parent / "_packaged"

PACKAGED_FILES = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parent.parent
"""Inside a wheel, or at the top of a checkout."""


def read_version() -> str:
    return version("supplier-ingestion")
