"""Finds a source's connector, and gives it its share of the database."""

from contextlib import closing

from sqlalchemy import Engine

from resources.database.budget import HostBudget
from resources.database.stored_catalog import StoredCatalog
from resources.database.tokens import AccountTokens
from resources.errors import ConfigError, IngestError
from resources.explaining import explain_error
from resources.settings.source import Partition, Source
from resources.sources.connector import Connector, Context
from resources.sources.memory import Memory
from resources.sources.plug_ins import load_plug_in
from resources.sources.shipped import SHIPPED, find_connector
from resources.stored_memory import StoredMemory

# Requests arrive less evenly than they leave. At the full rate, one that is late puts one too many in the next second.
_SHARE_OF_RATE = 0.975


def open_connector(
    source: Source, partition: Partition, engine: Engine, memory: Memory | None = None
) -> closing[Connector]:
    credential = source.get_credential(partition.credential)
    account = [source.settings.model_dump(include={"connector", "auth"}, exclude_defaults=True), credential.values]
    context = Context(
        source=source,
        kind=partition.kind,
        credential=credential,
        budget=HostBudget(engine, source.settings.host, source.rate_rps * _SHARE_OF_RATE),
        tokens=AccountTokens(engine, (source.name, credential.ref), source.settings, account),
        catalog=StoredCatalog(engine, source.name, credential.ref),
        memory=memory or StoredMemory(engine, partition),
    )
    name = source.settings.connector
    connector = find_connector(name) if name in SHIPPED else load_plug_in(source)
    try:
        return closing(connector(context))
    except IngestError:
        raise
    except Exception as error:
        cause = explain_error(error, credential.secrets)
    raise ConfigError(f"The connector of {source.name} cannot start. Check its code and its settings. {cause}")
