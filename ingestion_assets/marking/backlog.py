"""How the marking codes stand, read without scanning them."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Engine

from resources.database.queries import query


@dataclass(frozen=True)
class Backlog:
    codes: int
    new: int
    due: int
    processing: int
    errors: int
    new_errors: int
    """Of the errors, the codes that have never had an answer."""
    held: int
    untracked: int
    inbox: int
    oldest_due_at: datetime | None
    """Of the codes that are not in ERROR."""
    oldest_arrived_at: datetime | None
    """Of the rows in the inbox."""
    by_status: dict[str, int]


def read_backlog(engine: Engine) -> Backlog:
    with engine.connect() as connection:
        return Backlog(**connection.execute(query("marking/describe_backlog")).one()._asdict())


def note_speed(engine: Engine, run_id: str, codes_per_second: float) -> None:
    with engine.begin() as connection:
        connection.execute(query("marking/note_speed"), {"run_id": run_id, "codes_per_second": codes_per_second})
