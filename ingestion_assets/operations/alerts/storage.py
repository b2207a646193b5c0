"""Where outboxes are kept: the data's in PostgreSQL, and the one about PostgreSQL and Dagster in a file."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from sqlalchemy import Engine

from ingestion_assets.operations.alerts.outbox import Outbox
from ingestion_assets.operations.problems.model import Problem
from ingestion_assets.operations.problems.review import Review, read_problems, review_problems
from resources.config.loaded import Config
from resources.config.operations import Operations
from resources.database.queries import query


def read_shared_outbox(engine: Engine) -> Outbox:
    with engine.connect() as connection:
        return msgspec.json.decode(connection.scalar(query("alerts/get_alerts")), type=Outbox)


def review_and_alert(engine: Engine, config: Config) -> Review:
    """With no `alerts` nobody counts as told, so a URL that is added later hears of the problems that are open then."""
    review = review_problems(engine, config)
    if config.operations.settings.alerts or read_shared_outbox(engine).pending:
        _alert(engine, config.operations)
    return review


def _alert(engine: Engine, operations: Operations) -> None:
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        try:
            if connection.scalar(query("alerts/lock_alerts")):
                outbox = read_shared_outbox(engine)

                def save() -> None:
                    connection.execute(query("alerts/save_alerts"), {"alerts": msgspec.json.encode(outbox).decode()})

                # Read under the lock, so that an older state cannot undo a newer one.
                outbox.follow(read_problems(engine), operations)
                outbox.send(operations, save)
                connection.execute(query("cursors/unlock"))
        finally:
            connection.invalidate()


class OutboxFile:
    """A full disk may be the very trouble, so an outbox that cannot be saved lives on in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved = b""
        self.outbox = Outbox()

    def alert(self, problems: Iterable[Problem], operations: Operations) -> None:
        if not (operations.settings.alerts or self.outbox.pending):
            return
        with suppress(Timeout), FileLock(self._path.with_suffix(".lock"), blocking=False):
            if self._path.exists() and (stored := self._path.read_bytes()) != self._saved:
                self.outbox, self._saved = msgspec.json.decode(stored, type=Outbox), stored
            self.outbox.follow(problems, operations)
            self.outbox.send(operations, self._save)

    def _save(self) -> None:
        if (encoded := msgspec.json.encode(self.outbox)) != self._saved:
            with suppress(OSError):
                draft = self._path.with_suffix(".draft")
                draft.write_bytes(encoded)
                draft.replace(self._path)
                self._saved = encoded
