"""Finds a source's connector, and gives it its share of the database.

A connector's stored memory holds digests of requests and keys, since those may hold secrets.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from typing import Any

from sqlalchemy import Connection, Engine

from resources.database.budget import HostBudget
from resources.database.host_keys import StoredHostKeys
from resources.database.queries import query
from resources.database.stored_catalog import StoredCatalog
from resources.database.tokens import AccountTokens
from resources.digests import compute_digest
from resources.errors import ConfigError, IngestError
from resources.formats.json import DECODER, encode_loosely
from resources.redaction import explain_error
from resources.settings.source import Partition, Source
from resources.sources.connector import Connector, Context
from resources.sources.discovery import SHIPPED, find_connector, load_plug_in
from resources.sources.memory import Memory, MemoryEntry, SampleMemory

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
        host_keys=StoredHostKeys(engine),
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


class StoredMemory:
    """It reads what the partition's unfinished sweep has committed."""

    record_limit: int | None = None

    def __init__(self, engine: Engine, partition: Partition) -> None:
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        self._cursor = vars(partition) | {"scope": partition.key}

    def get_parent(self, listing: str, number: int) -> Any:
        rows = self._execute("connectors/get_parent", listing=_digest(listing), number=number)
        return DECODER.decode(rows[0].entry) if rows else None

    def find_entries(self, listing: str, keys: Collection[str]) -> dict[str, Any]:
        by_digest = {_digest(key): key for key in keys}
        rows = self._execute("connectors/find_entries", listing=_digest(listing), keys=list(by_digest))
        return {by_digest[digest]: DECODER.decode(entry) for digest, entry in rows}

    def find_details(self, wanted: Mapping[str, int], max_age_days: float | None) -> dict[str, Any]:
        by_digest = {_digest(request): request for request in wanted}
        records = [wanted[request] for request in by_digest.values()]
        rows = self._execute("connectors/find_details", requests=list(by_digest), records=records, days=max_age_days)
        return {by_digest[digest]: DECODER.decode(reply) for digest, reply in rows}

    def save_detail(self, request: str, record_digest: int, detail: Any, max_age_days: float | None) -> None:
        reply = encode_loosely(detail)
        self._execute(
            "connectors/save_detail", request=_digest(request), record=record_digest, reply=reply, days=max_age_days
        )

    def _execute(self, name: str, **values: Any) -> list[Any]:
        with self._engine.connect() as connection:
            result = connection.execute(query(name), self._cursor | values)
            return list(result) if result.returns_rows else []


class DryRunMemory(SampleMemory):
    """A dry run commits no page, so its entries stay in the process. It uses the stored details, and adds none."""

    record_limit: int | None = None

    def __init__(self, engine: Engine, partition: Partition) -> None:
        super().__init__()
        self._stored = StoredMemory(engine, partition)

    def find_details(self, wanted: Mapping[str, int], max_age_days: float | None) -> dict[str, Any]:
        return self._stored.find_details(wanted, max_age_days)


def remember(connection: Connection, sweep_id: int, listing: str, remembered: Sequence[MemoryEntry]) -> tuple[int, int]:
    """Part of the page's transaction. Returns the page's digest, and how many of its entries an earlier page had."""
    entries = [encode_loosely(each.entry) for each in remembered]
    keys = [_digest(each.key) for each in remembered]
    values = {"sweep_id": sweep_id, "listing": _digest(listing), "keys": keys, "entries": entries}
    repeated = connection.scalar(query("connectors/remember"), values)
    return _digest(f"{listing}{keys}"), repeated


def _digest(text: str) -> int:
    return compute_digest(text.encode(errors="backslashreplace"))
