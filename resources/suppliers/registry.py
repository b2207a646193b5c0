"""Finds a source's connector by its name in the config."""

from contextlib import closing

from resources.config.settings import Kind
from resources.config.source import Credential, Source
from resources.suppliers.connector import Connector
from resources.suppliers.iek import IekConnector
from resources.suppliers.rest import RestConnector

_CONNECTORS: dict[str, type[Connector]] = {"iek": IekConnector, "rest": RestConnector}


def open_connector(source: Source, kind: Kind, credential: Credential) -> closing[Connector]:
    return closing(_CONNECTORS[source.settings.connector](source, kind, credential))
