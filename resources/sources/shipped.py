"""Finds the connectors that ship with the product.

Each folder beside this file is one. The folder `acme` is `connector: acme` in the config. Its `settings.py` has
`AcmeSettings`, and its `connector.py` has `AcmeConnector`. Nothing else needs to list it.
"""

import pkgutil
from importlib import import_module
from pathlib import Path

from resources.settings.common import SourceSettings
from resources.sources.connector import Connector

SHIPPED = tuple(module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.ispkg)


def find_settings(name: str) -> type[SourceSettings]:
    found: type[SourceSettings] = getattr(import_module(f"{__package__}.{name}.settings"), f"{name.title()}Settings")
    return found


def find_connector(name: str) -> type[Connector]:
    found: type[Connector] = getattr(import_module(f"{__package__}.{name}.connector"), f"{name.title()}Connector")
    return found
