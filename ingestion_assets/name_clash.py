"""Our second package is called `resources`, as many a Dagster project's own module is. This imports neither."""

from importlib.util import find_spec
from pathlib import Path

_OURS = Path(__file__).resolve().parent.parent / "resources" / "__init__.py"


def describe_name_clash() -> str | None:
    """What to tell the user, if `import resources` would give a module of theirs."""
    found = find_spec("resources")
    if not (found and found.origin) or Path(found.origin).resolve() == _OURS:
        return None
    theirs = Path(found.origin).parent if found.submodule_search_locations else Path(found.origin)
    return (
        f"{theirs} hides the package `resources` of supplier-ingestion. Rename it, or move it into your own package, "
        "as in my_project/resources.py. Or load supplier-ingestion as a code location with another working directory."
    )


def refuse_name_clash() -> None:
    if clash := describe_name_clash():
        raise ImportError(clash)
