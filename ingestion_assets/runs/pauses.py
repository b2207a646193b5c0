"""An operator's pause of a source or of the marking flows. Paused work starts no run, and its data goes on ageing."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Engine

from resources.database.queries import query
from resources.errors import PausedError
from resources.redaction import printable
from resources.text import format_time

CODES = "marking codes"
"""The subject of the marking flows. No source's name has a space."""


@dataclass(frozen=True)
class Pause:
    subject: str
    since: datetime
    paused_by: str | None
    reason: str | None

    @property
    def cause(self) -> str:
        why = f"The reason: {self.reason.rstrip('.')}." if self.reason else "No reason was given."
        return f"Paused by {self.paused_by or 'an operator'} since {format_time(self.since)}. {why}"

    @property
    def remedy(self) -> str:
        if self.subject == CODES:
            return "To go on, launch the job `unpause_codes` or run `ingest codes unpause`."
        return f"To go on, launch the job `unpause_source` or run `ingest unpause {self.subject}`."

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


def pause_source(engine: Engine, name: str, by: str | None = None, reason: str | None = None) -> str:
    """Stop a source's sweeps after the page in hand, and start none. Their cursors stay."""
    is_new = _set_pause(engine, name, by and printable(by), reason and printable(reason), is_paused=True)
    return f"Paused {name}. Runs stop within seconds." if is_new else f"Already paused: {name}."


def unpause_source(engine: Engine, name: str) -> str:
    """Let a paused source's sweeps go on from where they stopped."""
    return f"Unpaused {name}." if _set_pause(engine, name, None, None, is_paused=False) else f"Not paused: {name}."


def pause_codes(engine: Engine, by: str | None = None, reason: str | None = None) -> str:
    """Stop asking the registry about codes. Imports go on."""
    return pause_source(engine, CODES, by, reason)


def unpause_codes(engine: Engine) -> str:
    """Let the New and Repeat flows go on."""
    return unpause_source(engine, CODES)


def read_pauses(engine: Engine) -> dict[str, Pause]:
    with engine.connect() as connection:
        return {row.subject: Pause(*row) for row in connection.execute(query("operations/list_paused"))}


def require_unpaused(engine: Engine, subject: str) -> None:
    if pause := read_pauses(engine).get(subject):
        raise PausedError(f"{subject}: {pause}")


def _set_pause(engine: Engine, subject: str, by: str | None, reason: str | None, *, is_paused: bool) -> bool:
    """Returns whether that changed anything."""
    values = {"subject": subject, "is_paused": is_paused, "paused_by": by, "reason": reason}
    with engine.begin() as connection:
        return bool(connection.scalar(query("operations/set_pause"), values))
