"""A connector's `Memory`, in PostgreSQL. It holds digests of requests and keys, since those may hold secrets."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Engine

from resources.database.queries import query
from resources.digests import compute_digest
from resources.formats.json_stream import DECODER, encode_loosely
from resources.settings.source import Partition
from resources.sources.memory import MemoryEntry, SampleMemory


class StoredMemory:
    """It reads what the partition's unfinished sweep has committed."""

    record_limit: int | None = None

    def __init__(self, engine: Engine, partition: Partition) -> None:
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        self._cursor = vars(partition) | {"scope": partition.key}

    def get_parent(self, listing: str, number: int) -> Any:
        rows = self._execute("get_parent", listing=_digest(listing), number=number)
        return DECODER.decode(rows[0].entry) if rows else None

    def find_entries(self, listing: str, keys: Collection[str]) -> dict[str, Any]:
        by_digest = {_digest(key): key for key in keys}
        rows = self._execute("find_entries", listing=_digest(listing), keys=list(by_digest))
        return {by_digest[digest]: DECODER.decode(entry) for digest, entry in rows}

    def find_details(self, wanted: Mapping[str, int], max_age_days: float | None) -> dict[str, Any]:
        by_digest = {_digest(request): request for request in wanted}
        records = [wanted[request] for request in by_digest.values()]
        rows = self._execute("find_details", requests=list(by_digest), records=records, days=max_age_days)
        return {by_digest[digest]: DECODER.decode(reply) for digest, reply in rows}

    def save_detail(self, request: str, record_digest: int, detail: Any, max_age_days: float | None) -> None:
        reply = encode_loosely(detail)
        self._execute("save_detail", request=_digest(request), record=record_digest, reply=reply, days=max_age_days)

    def _execute(self, name: str, **values: Any) -> list[Any]:
        with self._engine.connect() as connection:
            result = connection.execute(query(f"memory/{name}"), self._cursor | values)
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
    repeated = connection.scalar(query("memory/remember"), values)
    return _digest(f"{listing}{keys}"), repeated


def _digest(text: str) -> int:
    return compute_digest(text.encode(errors="backslashreplace"))
