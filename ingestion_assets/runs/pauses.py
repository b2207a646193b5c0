"""An operator's pause of a source or of the marking flows. Paused work starts no run and never goes stale."""

from sqlalchemy import Engine

from resources.database.queries import query
from resources.errors import PausedError

CODES = "marking codes"
"""The subject of the marking flows. No source's name has a space."""


def pause_source(engine: Engine, name: str) -> str:
    """Stop a source's sweeps after the page in hand, and start none. Their cursors stay."""
    return _set_pause(engine, name, is_paused=True)


def unpause_source(engine: Engine, name: str) -> str:
    """Let a paused source's sweeps go on from where they stopped."""
    return _set_pause(engine, name, is_paused=False)


def pause_codes(engine: Engine) -> str:
    """Stop asking the registry about codes. Imports go on."""
    return _set_pause(engine, CODES, is_paused=True)


def unpause_codes(engine: Engine) -> str:
    """Let the New and Repeat flows go on."""
    return _set_pause(engine, CODES, is_paused=False)


def is_paused(engine: Engine, subject: str) -> bool:
    with engine.connect() as connection:
        return subject in connection.scalars(query("runs/list_paused")).all()


def describe_pause(subject: str) -> str:
    job, command = ("unpause_codes", "codes unpause") if subject == CODES else ("unpause_source", f"unpause {subject}")
    return f"An operator has paused {subject}. To go on, launch the `{job}` job or run `ingest {command}`."


def require_unpaused(engine: Engine, subject: str) -> None:
    if is_paused(engine, subject):
        raise PausedError(describe_pause(subject))


def _set_pause(engine: Engine, subject: str, *, is_paused: bool) -> str:
    with engine.begin() as connection:
        changed = connection.scalar(query("runs/set_pause"), {"subject": subject, "is_paused": is_paused})
    if is_paused:
        return f"Paused {subject}. Runs stop within seconds." if changed else f"Already paused: {subject}."
    return f"Unpaused {subject}." if changed else f"Not paused: {subject}."
