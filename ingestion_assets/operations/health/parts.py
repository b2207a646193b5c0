"""What the watchdog believes of the database, the daemon and the code location."""

import time
from datetime import UTC, datetime
from enum import Enum, auto
from typing import NamedTuple

from msgspec.structs import replace

from ingestion_assets.operations.health.inspection import Part
from ingestion_assets.operations.problems.model import Ending, Problem

FAILURES_IN_A_ROW = 3


class State(Enum):
    UNKNOWN = auto()
    """It could not be judged, as when the database that holds its heartbeat is down."""
    WELL = auto()
    STARTING = auto()
    """It shows no life, but it has not had the time to: since the watch began, or since what it rests on came back."""
    SUSPECT = auto()
    """It has failed, but not often enough in a row to rule out a blip."""
    DOWN = auto()


class _Words(NamedTuple):
    trouble: str
    recovery: str
    remedy: str
    path: str


_WORDS = {
    Part.DATABASE: _Words(
        "the database is down",
        "the database is up again",
        "Check the server, its disk and `INGEST_DATABASE_URL`. The work resumes by itself.",
        "/",
    ),
    Part.DAEMON: _Words(
        "the Dagster daemon is dead",
        "the Dagster daemon is alive again",
        "Nothing is scheduled or resumed. `ingest up` starts it again; elsewhere, restart it and read its log.",
        "/deployment/health",
    ),
    Part.LOCATION: _Words(
        "the code location fails to load",
        "the code location loads again",
        "Mend the mistake, then press Reload under Deployment in the UI, which also shows any other error.",
        "/deployment/locations",
    ),
}


class PartWatch:
    def __init__(self, part: Part) -> None:
        self.part = part
        self.state = State.UNKNOWN
        self._fault: str | None = None
        self._failures = 0
        self._failing_since = datetime.now(UTC)
        self._started_at = time.monotonic()

    def restart_grace(self) -> None:
        self._started_at = time.monotonic()

    def is_in_grace(self, grace_seconds: float) -> bool:
        return time.monotonic() - self._started_at < grace_seconds

    def observe(self, faults: dict[Part, str | None], grace_seconds: float) -> None:
        self._fault = faults.get(self.part)
        if self.part not in faults:
            self.state, self._failures = State.UNKNOWN, 0
        elif self._fault is None:
            self.state, self._failures = State.WELL, 0
        elif self.is_in_grace(grace_seconds):
            self.state, self._failures = State.STARTING, 0
        else:
            if not self._failures:
                self._failing_since = datetime.now(UTC)
            self._failures += 1
            self.state = State.DOWN if self._failures >= FAILURES_IN_A_ROW else State.SUSPECT

    def to_problem(self) -> Problem:
        """It has ended if the part is well."""
        problem = self.describe(self._fault or "")
        return replace(problem, ending=Ending(_WORDS[self.part].recovery)) if self.state is State.WELL else problem

    def describe(self, fault: str) -> Problem:
        words, since = _WORDS[self.part], self._failing_since if self._failures else datetime.now(UTC)
        return Problem(
            kind=self.part.value,
            subject="",
            title=words.trouble,
            cause=fault,
            remedy=words.remedy,
            since=since,
            path=words.path,
        )
