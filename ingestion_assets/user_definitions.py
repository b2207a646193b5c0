"""Loads the user's own assets, checks, jobs, schedules and sensors, which `definitions` in the config names."""

import importlib
import importlib.util
import sys
import traceback
import warnings
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType

import dagster as dg

from resources.config.loader import Config
from resources.errors import ConfigError

_is_loading = ContextVar("is_loading", default=False)


def load_user_definitions(config: Config) -> list[dg.Definitions]:
    if _is_loading.get():
        raise ConfigError("It calls build_definitions, which is what loads it. Leave only your own definitions in it")
    token = _is_loading.set(True)
    try:
        return [_load(name, config.environment.config_path) for name in config.definitions]
    finally:
        _is_loading.reset(token)


def _load(name: str, config_path: Path) -> dg.Definitions:
    where = f"{config_path}: `definitions` names {name}, which"
    location, _, attribute = name.partition(":")
    try:
        found = _collect(_import(location, config_path.parent), attribute)
    except Exception as error:
        raise ConfigError(
            f"{where} cannot be loaded: {type(error).__name__}: {error}{_locate(error, config_path.parent)}. "
            "Mend it, or name a .py file by its path from the config, or an installed module."
        ) from None
    if not (found.assets or found.asset_checks or found.jobs or found.schedules or found.sensors or found.resources):
        raise ConfigError(f"{where} defines nothing. Put an asset, or a `dagster.Definitions`, at its top level.")
    return found


def _import(location: str, folder: Path) -> ModuleType:
    path = folder / Path(f"{location.removesuffix('.py')}.py").expanduser()
    is_file = location.endswith(".py") or path.exists()
    # Last, so that it can import its neighbours while none of them, such as a `resources.py`, hides a package.
    if (neighbours := str(path.parent if is_file else folder)) not in sys.path:
        sys.path.append(neighbours)
    if not is_file:
        return importlib.import_module(location)
    spec = importlib.util.spec_from_file_location(f"ingest_definitions_{path.stem}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _collect(module: ModuleType, attribute: str) -> dg.Definitions:
    """The named `Definitions`, else `defs`, else the module's only one, else all that stands at its top level."""
    if attribute or hasattr(module, "defs"):
        found = getattr(module, attribute or "defs")
        found = found() if callable(found) else found  # As `@dagster.definitions` makes it.
        if not isinstance(found, dg.Definitions):
            raise TypeError(f"`{attribute or 'defs'}` is not a dagster.Definitions")
        return found
    match [value for value in vars(module).values() if isinstance(value, dg.Definitions)]:
        case [only]:
            return only
        case [_, _, *_]:
            raise TypeError("it has several dagster.Definitions, and none is called `defs`")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)  # The user did not choose this function.
        return dg.load_definitions_from_module(module)


def _locate(error: Exception, folder: Path) -> str:
    """The last line of the user's own that ran."""
    frames = [(Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    own = [(path, line) for path, line in frames if path.is_relative_to(folder) and not path.is_relative_to(sys.prefix)]
    return f" ({own[-1][0].name}, line {own[-1][1]})" if own else ""
