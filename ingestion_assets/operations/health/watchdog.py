"""Alerts on Dagster and PostgreSQL themselves, from outside both, and stands in for the sensor while it is silent."""

import logging
import threading
import time
from datetime import UTC, datetime
from enum import Enum, auto
from typing import NamedTuple

import httpx

from ingestion_assets.operations.alerts import OutboxFile, review_and_alert
from ingestion_assets.operations.health.inspection import Inspection, Inspector, Part
from ingestion_assets.operations.problems.model import Ending, Problem
from ingestion_assets.operations.problems.review import review_problems

FAILURES_IN_A_ROW = 3

_ROUNDS_PER_PING = 12
_MISSED_TICK_SECONDS = 20
_RESTS_ON = {Part.DATABASE: [], Part.DAEMON: [Part.DATABASE], Part.LOCATION: [Part.DATABASE, Part.DAEMON]}
_LOG = logging.getLogger(__name__)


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


class Watchdog:
    def __init__(self, inspector: Inspector, outbox_file: OutboxFile) -> None:
        self.inspector = inspector
        self.outbox_file = outbox_file
        self.watches = {part: PartWatch(part) for part in Part}
        self._unready_rounds = 0
        self._good_rounds = 0

    @property
    def has_seen_outage(self) -> bool:
        return self._unready_rounds >= FAILURES_IN_A_ROW

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self.look()
            except Exception:  # Nothing watches the watchdog, so it must outlive whatever one round meets.
                _LOG.exception("A round of the health watch failed.")
            stop.wait(self.inspector.operations.settings.health.interval_seconds)

    def look(self) -> None:
        self.inspector.reload()
        inspection = self.inspector.inspect()
        self._unready_rounds = 0 if inspection.is_ready else self._unready_rounds + 1
        for part, watch in self.watches.items():
            if any(map(inspection.faults.get, _RESTS_ON[part])):
                watch.restart_grace()
            watch.observe(inspection)
        decided = [watch for watch in self.watches.values() if watch.state in (PartState.WELL, PartState.DOWN)]
        self.outbox_file.alert([watch.describe(inspection) for watch in decided], self.inspector.operations)
        self._stand_in_for_sensor(inspection)
        is_mute = any(box and box.describe_undelivered() for box in (inspection.outbox, self.outbox_file.outbox))
        self._ping(is_well=not is_mute and all(watch.state is PartState.WELL for watch in self.watches.values()))

    def _stand_in_for_sensor(self, inspection: Inspection) -> None:
        """It keeps the problems up to date as soon as a tick is missed, and alerts once the sensor counts as silent."""
        if inspection.review is None:
            return
        engine, config = self.inspector.engine, inspection.review.overview.config
        silence = self.inspector.operations.settings.health.silence_seconds
        if inspection.tick_age_seconds > silence and not self.watches[Part.DAEMON].is_in_grace(silence):
            review_and_alert(engine, config)
        elif inspection.tick_age_seconds > _MISSED_TICK_SECONDS:
            review_problems(engine, config)

    def _ping(self, *, is_well: bool) -> None:
        url = self.inspector.operations.settings.heartbeat_url
        if url and is_well and self._good_rounds % _ROUNDS_PER_PING == 0:
            try:
                httpx.get(url, timeout=5, follow_redirects=True).raise_for_status()
            except (httpx.HTTPError, httpx.InvalidURL) as error:  # Its message would quote the URL.
                _LOG.warning("heartbeat_url could not be pinged: %s. Check the URL.", type(error).__name__)
        self._good_rounds = self._good_rounds + 1 if is_well else 0
