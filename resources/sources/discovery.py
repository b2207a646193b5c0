"""Finds a source's connector: one that ships with the product, or the user's own plug-in.

Each folder beside this file is a connector. The folder `acme` is `connector: acme` in the config. Its `settings.py` has
`AcmeSettings`, and its `connector.py` has `AcmeConnector`. Nothing else needs to list it.
"""

import importlib
import importlib.util
import pkgutil
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import AfterValidator

from resources.errors import ConfigError
from resources.settings.common import SourceSettings, restore_types
from resources.settings.source import Source
from resources.sources.connector import Connector, FetchRequest, FetchResult

SHIPPED = tuple(module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.ispkg)


def find_settings(name: str) -> type[SourceSettings]:
    found: type[SourceSettings] = getattr(import_module(f"{__package__}.{name}.settings"), f"{name.title()}Settings")
    return found


def find_connector(name: str) -> type[Connector]:
    found: type[Connector] = getattr(import_module(f"{__package__}.{name}.connector"), f"{name.title()}Connector")
    return found


class PlugInSettings(SourceSettings):
    options: Annotated[dict[str, Any], AfterValidator(restore_types)] = {}
    """Anything, for `self.settings.options`."""


def load_plug_in(source: Source) -> type[Connector]:
    """Only when the source is used, so a broken plug-in fails nothing else."""
    location, _, name = source.settings.connector.rpartition(":")
    where = f"{source.config_path}: sources.{source.name}.connector"
    try:
        found = getattr(_import(location, source), name)
    except Exception as error:
        raise ConfigError(
            f"{where} cannot be loaded: {type(error).__name__}: {error}. Name a class in a .py file beside "
            "the config, as in acme.py:Acme, or in an installed module, as in package.module:Class."
        ) from None
    if not (isinstance(found, type) and issubclass(found, Connector)):
        raise ConfigError(f"{where} is not a connector. Make {name} a subclass of ingestion_assets.Connector.")
    missing = {method for method in ("parse", "read_sku") if getattr(found, method) is getattr(Connector, method)}
    if missing := missing | found.__abstractmethods__:
        raise ConfigError(f"{where} is incomplete. Give {name} these methods: {', '.join(sorted(missing))}.")
    return _conceal_tokens(found)


def _conceal_tokens(plug_in: type[Connector]) -> type[Connector]:
    """A link to the next page may repeat a key, and is stored in the cursor. The plug-in sees it as it was sent."""

    def fetch(self: Connector, request: FetchRequest) -> FetchResult:
        secrets, saved = self.credential.secrets, request.boundary.token
        if isinstance(saved, str):
            request = replace(request, boundary=replace(request.boundary, token=secrets.reveal(saved)))
        result = plug_in.fetch(self, request)
        if isinstance(result, FetchResult) and isinstance(token := result.marker.next_token, str):
            return replace(result, marker=replace(result.marker, next_token=secrets.conceal(token)))
        return result

    return type(plug_in.__name__, (plug_in,), {"fetch": fetch})


def _import(location: str, source: Source) -> ModuleType:
    path = source.config_path.parent / f"{location.removesuffix('.py')}.py"
    if not (location.endswith(".py") or path.exists()):
        return importlib.import_module(location)
    # The config's folder stays off sys.path, where a `resources.py` of the user's would shadow our package.
    spec = importlib.util.spec_from_file_location(f"ingest_plug_in_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise ImportError(path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
