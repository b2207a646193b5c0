"""Where `sql/`, `dagster.yaml` and `workspace.yaml` are: inside a wheel, or at the top of a checkout."""

from pathlib import Path

_IN_WHEEL = Path(__file__).parent / "_packaged"

PACKAGED_FILES = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parent.parent
