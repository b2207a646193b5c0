"""Finds a source's connector, and gives it its share of the database."""

import importlib
import importlib.util
import inspect
import sys
from contextlib import closing
from types import ModuleType

from sqlalchemy import Engine

from resources.config.source import Scope, Source
from resources.errors import ConfigError, IngestError
from resources.state.budget import HostBudget
from resources.state.catalog import StoredCatalog
from resources.state.tokens import AccountTokens
from resources.suppliers.connector import Connector, Context
from resources.suppliers.dkc import DkcConnector
from resources.suppliers.etm import EtmConnector
from resources.suppliers.iek import IekConnector
from resources.suppliers.rest import RestConnector
from resources.suppliers.russvet import RussvetConnector
from resources.suppliers.systeme import SystemeConnector

# Requests arrive less evenly than they leave. At the full rate, one that is late puts one too many in the next second.
_SHARE_OF_RATE = 0.975
_CONNECTORS: dict[str, type[Connector]] = {
    "dkc": DkcConnector,
    "etm": EtmConnector,
    "iek": IekConnector,
    "rest": RestConnector,
    "russvet": RussvetConnector,
    "systeme": SystemeConnector,
}


def open_connector(source: Source, scope: Scope, engine: Engine) -> closing[Connector]:
    credential = source.get_credential(scope.credential)
    account = [source.settings.model_dump(include={"connector", "auth"}, exclude_defaults=True), credential.values]
    context = Context(
        source=source,
        kind=scope.kind,
        credential=credential,
        budget=HostBudget(engine, source.settings.host, source.rate_rps * _SHARE_OF_RATE),
        tokens=AccountTokens(engine, (source.name, credential.ref), source.settings, account),
        catalog=StoredCatalog(engine, source.name, credential.ref),
    )
    connector = _CONNECTORS.get(source.settings.connector) or _load_plug_in(source)
    try:
        return closing(connector(context))
    except IngestError:
        raise
    except Exception as error:  # A plug-in may raise anything, with a secret in it.
        cause = credential.secrets.conceal(repr(error))
    raise ConfigError(f"The connector of {source.name} cannot start: {cause}. Check its code and its settings.")


def _load_plug_in(source: Source) -> type[Connector]:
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
    if inspect.isabstract(found):
        raise ConfigError(
            f"{where} is incomplete. Give {name} these methods: {', '.join(sorted(found.__abstractmethods__))}."
        )
    return found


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
