"""What last went wrong for a subject. It outlives the retries, until something goes right."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from typing import Literal, NamedTuple

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.runs.accounts import Account
from resources.database.queries import query
from resources.errors import IngestError, LockLostError, PartitionBusyError, PausedError, SweepError, is_rejection
from resources.escapes import unescape_letters

FailureKind = Literal["error", "rejection", "check"]
TableRow = dict[str, str | int | None]
IN_FILE: TableRow = {"fault": "in the file"}


class Failure(NamedTuple):
    subject: str
    kind: FailureKind
    message: str
    run_id: str | None
    details: list[TableRow]
    seal: bytes | None
    """Of the secret that was rejected."""
    first_failed_at: datetime
    failed_at: datetime
    times: int


def name_codes(outcome: str) -> str:
    """The subject under which the last run that had `failed` or `held` codes is kept, for their checks to link to."""
    return f"{outcome} codes"


def note_failure(
    engine: Engine,
    subject: str,
    kind: FailureKind,
    message: str,
    run_id: str | None,
    *,
    details: Sequence[TableRow] = (),
    seal: bytes | None = None,
) -> None:
    values = {"subject": subject, "kind": kind, "message": unescape_letters(message), "run_id": run_id}
    with engine.begin() as connection:
        connection.execute(query("runs/note_failure"), values | {"details": json.dumps(details), "seal": seal})


def clear_failures(engine: Engine, subject: str, account: Account | None = None) -> None:
    """Give the account if it has just been let in."""
    sharing = account.subjects if account else []
    with engine.begin() as connection:
        connection.execute(query("runs/clear_failures"), {"subject": subject, "sharing": sharing})


def read_failures(engine: Engine) -> list[Failure]:
    """The newest first."""
    with engine.connect() as connection:
        return [Failure(*row) for row in connection.execute(query("runs/list_failures"))]


@contextmanager
def track_failures(engine: Engine, subject: str, account: Account, run_id: str) -> Iterator[Callable[[], None]]:
    """Notes the block's failure. Call what it gives whenever work is saved, to clear the earlier ones."""
    try:
        yield cache(lambda: clear_failures(engine, subject, account))
    except (PausedError, PartitionBusyError, LockLostError):
        raise  # None of these says anything of the supplier.
    except IngestError as error:
        with suppress(SQLAlchemyError):
            if is_rejection(error):
                note_failure(engine, subject, "rejection", str(error), run_id, seal=account.make_seal())
            else:
                is_in_file = isinstance(error, SweepError) and error.is_in_file
                note_failure(engine, subject, "error", str(error), run_id, details=[IN_FILE] * is_in_file)
        raise
