"""What last went wrong for a subject. It outlives the retries, until something goes right."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Literal, NamedTuple

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from resources.database.queries import query
from resources.errors import IngestError, LockLostError, PartitionBusyError, PausedError, is_rejection

FailureKind = Literal["error", "rejection", "check"]


class Failure(NamedTuple):
    subject: str
    kind: FailureKind
    message: str


def name_prices(source: str, credential: str) -> str:
    """The subject of the `mass_price_change` check."""
    return f"prices of {source}/{credential}"


def note_failure(engine: Engine, failure: Failure) -> None:
    with engine.begin() as connection:
        connection.execute(query("runs/note_failure"), failure._asdict())


def clear_failures(engine: Engine, subject: str) -> None:
    with engine.begin() as connection:
        connection.execute(query("runs/clear_failures"), {"subject": subject})


def read_failures(engine: Engine) -> list[Failure]:
    """The newest first."""
    with engine.connect() as connection:
        return [Failure(*row) for row in connection.execute(query("runs/list_failures"))]


@contextmanager
def track_failures(engine: Engine, subject: str) -> Iterator[Callable[[], None]]:
    """Notes the block's failure. Call what it gives whenever work is saved, to clear the earlier ones."""
    try:
        yield cache(lambda: clear_failures(engine, subject))
    except (PausedError, PartitionBusyError, LockLostError):
        raise  # None of these says anything of the supplier.
    except IngestError as error:
        with suppress(SQLAlchemyError):
            note_failure(engine, Failure(subject, "rejection" if is_rejection(error) else "error", str(error)))
        raise
