"""The queue of batches. Each method is one short transaction, so none is open while the registry is asked."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from sqlalchemy import Connection, Engine

from ingestion_assets.marking.checking.memo import Code, read_codes
from ingestion_assets.runs.pauses import CODES
from ingestion_assets.runs.words import format_count
from resources.database.queries import query
from resources.registry.settings import MarkingSettings

Flow = Literal["new", "repeat"]
_CHECKED = "queue IN ('new', 'repeat')"


@dataclass(frozen=True, eq=False)
class Lease:
    batch_id: int
    lease_id: UUID
    claimed_at: datetime
    due_at: datetime
    attempts: int
    vanished: str | None
    codes: dict[str, Code]


class Queue:
    def __init__(self, engine: Engine, settings: MarkingSettings) -> None:
        self.engine = engine
        self._settings = settings
        self._last_claimed: dict[Flow, dict[str, Any]] = {}

    def has_due(self, flow: Flow) -> bool:
        with self.engine.connect() as connection:
            values = {"queue": flow, "final_statuses": self._settings.final_statuses}
            return bool(connection.scalar(query("marking/has_due"), values))

    def count_held_up(self, at_most_seconds: float) -> int:
        with self.engine.connect() as connection:
            return int(connection.scalar(query("marking/count_held_up"), {"seconds": at_most_seconds}))

    def claim(self, flow: Flow) -> Lease | None:
        with self.engine.begin() as connection:
            for start in self._find_starts(connection, flow):
                values = start | {"lease_seconds": self._settings.lease_seconds}
                if batch := connection.execute(query("marking/claim", queue=flow), values).one_or_none():
                    self._last_claimed[flow] = {"due_at": batch.due_at, "batch_id": batch.batch_id}
                    return Lease(**batch._asdict(), codes=read_codes(connection, batch.batch_id))
        return None

    def _find_starts(self, connection: Connection, flow: Flow) -> Iterator[dict[str, Any]]:
        """Where to look in the index. While any old transaction is open, it begins with days of dead rows."""
        if last := self._last_claimed.get(flow):
            yield last
        if due_at := connection.scalar(query("marking/find_front"), {"queue": flow}):
            yield {"due_at": due_at, "batch_id": 0}

    def rewind(self) -> None:
        """Have the next claim look from the front, where a lease may have lapsed or a backoff ended."""
        self._last_claimed.clear()

    def extend(self, leases: Collection[Lease]) -> None:
        if leases:
            ids = {"batch_ids": [lease.batch_id for lease in leases], "lease_ids": [lease.lease_id for lease in leases]}
            self._execute("extend_leases", seconds=self._settings.lease_seconds, **ids)

    def release(self, lease: Lease, after_seconds: float = 0) -> None:
        self._execute("release", batch_id=lease.batch_id, lease_id=lease.lease_id, seconds=after_seconds)

    def prepare(self, flow: Flow) -> None:
        """Merge thin batches that are due, so that codes which trickled in do not cost a request each."""
        self._execute("reopen_final", final_statuses=self._settings.final_statuses)
        size = {"batch_size": self._settings.batch_size}
        while True:
            with self.engine.begin() as connection:
                groups = connection.scalars(query("marking/lock_thin_batches"), size | {"is_new": flow == "new"}).all()
                for batch_ids in groups:
                    connection.execute(query("marking/repack"), size | {"batch_ids": batch_ids})
            if not groups:
                return

    def _execute(self, name: str, **values: Any) -> None:
        with self.engine.begin() as connection:
            connection.execute(query(f"marking/{name}"), values)


def compact_tally(engine: Engine) -> None:
    """Cheap when there is little to do. Call it often while batches are added or checked."""
    with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
        connection.execute(query("marking/compact_tally"))


def make_all_due(engine: Engine) -> str:
    """Make every code due now, whenever it was last checked. The one exception to once a day."""
    return f"{_make_available(engine, _CHECKED):,} codes are due now."


def retry_failed_codes(engine: Engine) -> str:
    """Ask the registry again at once: about failed and held codes, and about those that an outage has held up."""
    failed = _make_available(engine, "error IS NOT NULL AND vanished IS NULL")
    held = _make_available(engine, "vanished = 'held'")
    waiting = _make_available(engine, f"error IS NULL AND {_CHECKED} AND due_at <= now()")
    with engine.begin() as connection:
        connection.execute(query("marking/note_retry"), {"subject": CODES})
    codes = format_count(failed + held + waiting, "code")
    return f"{codes} due now: {failed:,} failed, {held:,} held, {waiting:,} waiting."


def approve_vanished_codes(engine: Engine) -> str:
    """Let the held codes be stored as NOT_FOUND, if the registry still says so."""
    return f"{_make_available(engine, 'vanished IS NOT NULL', approve=True):,} held codes are approved, and due now."


def _make_available(engine: Engine, condition: str, *, approve: bool = False) -> int:
    with engine.begin() as connection:
        codes = int(connection.scalar(query("marking/make_available", condition=condition), {"approve": approve}))
    compact_tally(engine)
    return codes
