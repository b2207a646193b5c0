"""Cursors in `ingest.incremental_sync_cursor`, and the lock that makes one run their only writer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from psycopg.errors import LockNotAvailable
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from resources.cursors.boundary import PageBoundary
from resources.database.queries import query
from resources.errors import LockLostError, PartitionBusyError, SweepError
from resources.settings.source import Partition


@dataclass(frozen=True)
class Cursor:
    sweep_id: int
    boundary: PageBoundary


@dataclass(frozen=True)
class PartitionLock:
    """An advisory lock, and the one connection through which its holder writes.

    PostgreSQL frees the lock when the connection ends, so a killed run blocks nobody.
    """

    partition: Partition
    partition_id: int
    holder: str
    connection: Connection
    direct_session: object = None
    """The driver's connection that took the lock, if no pooler is between. It has the lock for as long as it lives."""
    is_dry_run: bool = False
    """Then all its transactions are one, which is rolled back."""
    identity: tuple[int, str] | None = None
    """The holder's session, as other sessions see it."""

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Commits only if the lock is held throughout."""
        try:
            with nullcontext() if self.is_dry_run else self.connection.begin():
                if not self._is_held():
                    raise LockLostError(str(self.partition))
                yield self.connection
        except DBAPIError as error:
            if error.connection_invalidated:
                raise LockLostError(str(self.partition)) from None
            raise

    @contextmanager
    def deputize(self, engine: Engine) -> Iterator[Connection]:
        """A transaction on another connection. It commits only under the lock, and the lock's next holder ends it."""
        values = {"partition_id": self.partition_id}

        def check() -> None:
            if connection.execute(query("cursors/identify_holder"), values).first() != self.identity:
                raise LockLostError(str(self.partition))

        with engine.begin() as connection:
            connection.execute(query("cursors/lock_as_deputy"), values)
            check()
            yield connection
            check()

    def _is_held(self) -> bool:
        """SQLAlchemy replaces a dropped connection with one that has no lock, and a pooler may do so unseen."""
        if self.connection.connection.driver_connection is self.direct_session:
            return True
        return bool(self.connection.scalar(query("cursors/holds_lock"), {"partition_id": self.partition_id}))


class CursorStore:
    """`save` and `delete` take part in the lock's open transaction, along with the page's rows."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def get(self, partition: Partition) -> Cursor | None:
        with self._engine.connect() as connection:
            row = connection.execute(query("cursors/get"), _identify(partition)).one_or_none()
        return Cursor(row.sweep_id, msgspec.convert(row.boundary, PageBoundary)) if row else None

    def save(self, lock: PartitionLock, cursor: Cursor) -> None:
        values = {"sweep_id": cursor.sweep_id, "boundary": msgspec.json.encode(cursor.boundary).decode()}
        lock.connection.execute(query("cursors/save"), _identify(lock.partition) | values)

    def delete(self, lock: PartitionLock) -> None:
        lock.connection.execute(query("cursors/delete"), _identify(lock.partition))

    @contextmanager
    def lock(self, partition: Partition, holder: str) -> Iterator[PartitionLock]:
        """Raises `PartitionBusyError`, which names the holder, if another run has the partition."""
        with self.lock_all([partition], holder) as (lock,):
            yield lock

    @contextmanager
    def lock_all(
        self, partitions: Sequence[Partition], holder: str, *, is_dry_run: bool = False
    ) -> Iterator[list[PartitionLock]]:
        """On one connection, so that one transaction can write to them all."""
        with self._engine.connect() as connection:
            try:
                with connection.begin():
                    ids = {partition: register_partition(connection, partition) for partition in partitions}
                    pid, name = connection.execute(query("cursors/prepare_session"), {"holder": holder}).one()[:2]
                for partition, partition_id in ids.items():
                    _acquire(connection, partition, partition_id)
                session: Any = connection.connection.driver_connection
                session = session if session.info.backend_pid == pid else None  # A pooler makes that number up.
                yield [
                    PartitionLock(*each, holder, connection, session, is_dry_run, (pid, name)) for each in ids.items()
                ]
            finally:
                # Closing frees it too, but only a moment later, when the server notices.
                with suppress(DBAPIError):
                    if not connection.invalidated:
                        connection.rollback()
                        connection.execute(query("cursors/unlock"))
                connection.invalidate()


def register_partition(connection: Connection, partition: Partition) -> int:
    """The partition's number, given out on first use."""
    connection.execute(query("cursors/add_partition"), vars(partition))
    return int(connection.scalar(query("cursors/get_partition_id"), vars(partition)))


def _acquire(connection: Connection, partition: Partition, partition_id: int) -> None:
    while True:
        try:
            with connection.begin():
                connection.execute(query("cursors/lock"), {"partition_id": partition_id})
                if connection.scalar(query("cursors/get_partition_id"), vars(partition)) != partition_id:
                    raise SweepError(f"{partition.source} has just been renamed or removed. Check the config.")
                connection.execute(query("cursors/end_deputies"), {"partition_id": partition_id})
            return
        except DBAPIError as error:
            if not isinstance(error.orig, LockNotAvailable):
                raise
        with connection.begin():
            holder = connection.scalar(query("cursors/get_holder"), {"partition_id": partition_id})
        if holder is not None:
            raise PartitionBusyError(str(partition), holder)


def _identify(partition: Partition) -> dict[str, object]:
    """The table is public, so its column keeps the name `scope`."""
    return {"source": partition.source, "scope": partition.key}
