"""Our second package is called `resources`, as many a Dagster project's own module is. This imports neither."""

import sys
from importlib.util import find_spec
from pathlib import Path
from types import TracebackType

_OURS = Path(__file__).resolve().parent.parent / "resources" / "__init__.py"


def refuse_name_clash() -> None:
    """Raises ImportError if `import resources` would give a module of the user's."""
    found = find_spec("resources")
    if not (found and found.origin) or Path(found.origin).resolve() == _OURS:
        return
    theirs = Path(found.origin).parent if found.submodule_search_locations else Path(found.origin)
    clash = ImportError(
        f"{theirs} hides the package `resources` of supplier-ingestion. Rename it, or move it into your own package, "
        "as in my_project/resources.py. Or load supplier-ingestion as a code location with another working directory."
    )
    _show_without_traceback(clash)
    raise clash


def _show_without_traceback(clash: ImportError) -> None:
    """If nothing catches it, whether the program is ours, `dg` or the user's. Other errors are shown as before."""
    show_others = sys.excepthook

    def show(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if error is clash:
            print(f"Error: {clash}", file=sys.stderr)
        else:
            show_others(kind, error, traceback)

    sys.excepthook = show
