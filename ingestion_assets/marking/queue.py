"""The queue of batches. Each method is one short transaction, so none is open while the registry is asked."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple
from uuid import UUID

from sqlalchemy import Engine

from resources.config.marking import MarkingSettings
from resources.database.queries import query

Flow = Literal["new", "repeat"]


class Code(NamedTuple):
    code_id: int
    fingerprint: int | None
    status: str | None


@dataclass(frozen=True, eq=False)
class Lease:
    batch_id: int
    lease_id: UUID
    claimed_at: datetime
    attempts: int
    vanished: str | None
    codes: dict[str, Code]


class Queue:
    def __init__(self, engine: Engine, settings: MarkingSettings) -> None:
        self.engine = engine
        self._settings = settings

    def has_due(self, flow: Flow) -> bool:
        with self.engine.connect() as connection:
            values = {"final_statuses": self._settings.final_statuses}
            return bool(connection.scalar(query("marking/has_due", queue=flow), values))

    def claim(self, flow: Flow) -> Lease | None:
        with self.engine.begin() as connection:
            values = {"lease_seconds": self._settings.lease_seconds}
            batch = connection.execute(query("marking/claim", queue=flow), values).one_or_none()
            if batch is None:
                return None
            rows = connection.execute(query("marking/list_batch"), {"batch_id": batch.batch_id}).all()
        return Lease(**batch._asdict(), codes={row[0]: Code(*row[1:]) for row in rows})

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

    def compact_tally(self) -> None:
        self._execute("compact_tally")

    def _execute(self, name: str, **values: Any) -> None:
        with self.engine.begin() as connection:
            connection.execute(query(f"marking/{name}"), values)


def make_all_due(engine: Engine) -> str:
    """Make every code due now, whenever it was last checked. The one exception to once a day."""
    return f"{_make_available(engine, 'final_status IS NULL'):,} codes are due now."


def retry_failed_codes(engine: Engine) -> str:
    """End the backoff of the codes in ERROR, so that they are asked about at once."""
    return f"{_make_available(engine, 'error IS NOT NULL AND vanished IS NULL'):,} failed codes are due now."


def approve_vanished_codes(engine: Engine) -> str:
    """Let the held codes be stored as NOT_FOUND, if the registry still says so."""
    return f"{_make_available(engine, 'vanished IS NOT NULL', approve=True):,} held codes are approved, and due now."


def _make_available(engine: Engine, condition: str, *, approve: bool = False) -> int:
    with engine.begin() as connection:
        return int(connection.scalar(query("marking/make_available", condition=condition), {"approve": approve}))
