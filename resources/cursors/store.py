"""Cursors in `ingest.incremental_sync_cursor`, and the lock that makes one run their only writer."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import msgspec
from psycopg.errors import LockNotAvailable
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from resources.cursors.boundary import PageBoundary
from resources.database.queries import query
from resources.errors import LockLostError, ScopeBusyError
from resources.settings.source import Scope


@dataclass(frozen=True)
class Cursor:
    sweep_id: int
    boundary: PageBoundary


@dataclass(frozen=True)
class ScopeLock:
    """An advisory lock, and the one connection through which its holder writes.

    PostgreSQL frees the lock when the connection ends, so a killed run blocks nobody.
    """

    scope: Scope
    scope_id: int
    holder: str
    connection: Connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Commits only if the lock is held throughout."""
        try:
            with self.connection.begin():
                # SQLAlchemy replaces a dropped connection with one that has no lock.
                if not self.connection.scalar(query("cursors/holds_lock"), {"scope_id": self.scope_id}):
                    raise LockLostError(str(self.scope))
                yield self.connection
        except DBAPIError as error:
            if error.connection_invalidated:
                raise LockLostError(str(self.scope)) from None
            raise


class CursorStore:
    """`save` and `delete` take part in the lock's open transaction, along with the page's rows."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def get(self, scope: Scope) -> Cursor | None:
        with self.engine.connect() as connection:
            row = connection.execute(query("cursors/get"), _identify(scope)).one_or_none()
        return Cursor(row.sweep_id, msgspec.convert(row.boundary, PageBoundary)) if row else None

    def save(self, lock: ScopeLock, cursor: Cursor) -> None:
        values = {"sweep_id": cursor.sweep_id, "boundary": msgspec.json.encode(cursor.boundary).decode()}
        lock.connection.execute(query("cursors/save"), _identify(lock.scope) | values)

    def delete(self, lock: ScopeLock) -> None:
        lock.connection.execute(query("cursors/delete"), _identify(lock.scope))

    @contextmanager
    def lock(self, scope: Scope, holder: str) -> Iterator[ScopeLock]:
        """Raises `ScopeBusyError`, which names the holder, if another run has the scope."""
        with self.engine.connect() as connection:
            try:
                with connection.begin():
                    scope_id = register_scope(connection, scope)
                    connection.execute(query("cursors/prepare_session"), {"holder": holder})
                _acquire(connection, scope, scope_id)
                yield ScopeLock(scope, scope_id, holder, connection)
            finally:
                # Closing frees it too, but only a moment later, when the server notices.
                with suppress(DBAPIError):
                    if not connection.invalidated:
                        connection.execute(query("cursors/unlock"))
                connection.invalidate()


def register_scope(connection: Connection, scope: Scope) -> int:
    """The scope's number, given out on first use."""
    connection.execute(query("cursors/add_scope"), vars(scope))
    return int(connection.scalar(query("cursors/get_scope_id"), vars(scope)))


def _acquire(connection: Connection, scope: Scope, scope_id: int) -> None:
    while True:
        try:
            with connection.begin():
                connection.execute(query("cursors/lock"), {"scope_id": scope_id})
            return
        except DBAPIError as error:
            if not isinstance(error.orig, LockNotAvailable):
                raise
        with connection.begin():
            holder = connection.scalar(query("cursors/get_holder"), {"scope_id": scope_id})
        if holder is not None:
            raise ScopeBusyError(str(scope), holder)


def _identify(scope: Scope) -> dict[str, object]:
    return {"source": scope.source, "scope": scope.key}
