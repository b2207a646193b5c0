"""What the watchdog believes of the database, the daemon and the code location."""

import time
from datetime import UTC, datetime
from enum import Enum, auto
from typing import NamedTuple

from ingestion_assets.operations.health.inspection import Inspection, Part
from ingestion_assets.operations.problems.model import Ending, Problem

FAILURES_IN_A_ROW = 3


class PartState(Enum):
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
_EITHER = _WORDS[Part.DAEMON]._replace(
    trouble="the code location fails to load, or the Dagster daemon is dead",
    remedy="Look under Deployment in the UI, which shows both.",
    path=_WORDS[Part.LOCATION].path,
)


class PartWatch:
    def __init__(self, part: Part) -> None:
        self.part = part
        self.state = PartState.UNKNOWN
        self._failures = 0
        self._failing_since = datetime.now(UTC)
        self._started_at = time.monotonic()

    def restart_grace(self) -> None:
        self._started_at = time.monotonic()

    def is_in_grace(self, grace_seconds: float) -> bool:
        return time.monotonic() - self._started_at < grace_seconds

    def observe(self, inspection: Inspection) -> None:
        if self.part not in inspection.faults:
            self.state, self._failures = PartState.UNKNOWN, 0
        elif inspection.faults[self.part] is None:
            self.state, self._failures = PartState.WELL, 0
        elif self.is_in_grace(inspection.grace_seconds[self.part]):
            self.state, self._failures = PartState.STARTING, 0
        else:
            if not self._failures:
                self._failing_since = datetime.now(UTC)
            self._failures += 1
            self.state = PartState.DOWN if self._failures >= FAILURES_IN_A_ROW else PartState.SUSPECT

    def describe(self, inspection: Inspection) -> Problem:
        """It has ended if the inspection found the part well."""
        fault = inspection.faults[self.part]
        words = _EITHER if self.part is Part.DAEMON and inspection.is_dagster_opaque and fault else _WORDS[self.part]
        return Problem(
            kind=self.part.value,
            subject="",
            title=words.trouble,
            cause=fault or "",
            remedy=words.remedy,
            since=self._failing_since if self._failures else datetime.now(UTC),
            path=words.path,
            ending=None if fault else Ending(words.recovery),
        )
