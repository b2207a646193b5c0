"""Where alert books are kept: the data's in PostgreSQL, and the one about PostgreSQL and Dagster in a file."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from sqlalchemy import Engine

from ingestion_assets.operations.alerts.outbox import AlertBook
from ingestion_assets.operations.problems.incidents import Condition, list_conditions
from ingestion_assets.operations.problems.overview import read_overview
from resources.config.loaded import Config
from resources.config.operations import Monitoring
from resources.database.queries import query


def read_shared_book(engine: Engine) -> AlertBook:
    with engine.connect() as connection:
        return msgspec.json.decode(connection.scalar(query("alerts/get_alerts")), type=AlertBook)


def alert_on_data(engine: Engine, config: Config) -> None:
    """With no `alerts` nothing is noted, so a URL that is added later hears of the incidents that are open then."""
    monitoring = config.monitoring
    if not (monitoring.settings.alerts or read_shared_book(engine).outbox):
        return
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        try:
            if connection.scalar(query("alerts/lock_alerts")):
                book, save = read_shared_book(engine), query("alerts/save_alerts")

                def keep() -> None:
                    connection.execute(save, {"alerts": msgspec.json.encode(book).decode()})

                # Read under the lock, so that an older reading cannot undo a newer one.
                book.update(list_conditions(read_overview(engine, config)), monitoring)
                book.send(monitoring, keep)
                connection.execute(query("cursors/unlock"))
        finally:
            connection.invalidate()


class LocalBook:
    """A full disk may be the very trouble, so a book that cannot be saved lives on in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved = b""
        self.book = AlertBook()

    def alert(self, conditions: Iterable[Condition], monitoring: Monitoring, undecided: Collection[str]) -> None:
        if not (monitoring.settings.alerts or self.book.outbox):
            return
        with suppress(Timeout), FileLock(self._path.with_suffix(".lock"), blocking=False):
            if self._path.exists() and (stored := self._path.read_bytes()) != self._saved:
                self.book, self._saved = msgspec.json.decode(stored, type=AlertBook), stored
            self.book.update(conditions, monitoring, undecided)
            self.book.send(monitoring, self._save)

    def _save(self) -> None:
        if (encoded := msgspec.json.encode(self.book)) != self._saved:
            with suppress(OSError):
                draft = self._path.with_suffix(".draft")
                draft.write_bytes(encoded)
                draft.replace(self._path)
                self._saved = encoded
