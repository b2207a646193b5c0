"""Alerts on Dagster and PostgreSQL themselves, from outside both, and stands in for the sensor while it is silent."""

import logging
import threading
import time
from collections import Counter

import httpx

from ingestion_assets.operations.alerts.storage import LocalBook, alert_on_data
from ingestion_assets.operations.health.inspection import Probe, Reading
from ingestion_assets.operations.problems.incidents import Condition
from resources.redaction import shorten

FAILURES_IN_A_ROW = 3
_ROUNDS_PER_PING = 12
_WORDS = {
    "database": ("the database", "is down", "is up again", "/"),
    "daemon": ("the Dagster daemon", "is dead", "is alive again", "/deployment/health"),
    "location": ("the code location", "fails to load", "loads again", "/deployment/locations"),
}
_RESTS_ON = {"database": [], "daemon": ["database"], "location": ["database", "daemon"]}
_LOG = logging.getLogger(__name__)


class Watchdog:
    def __init__(self, probe: Probe, book: LocalBook) -> None:
        self.probe = probe
        self.local = book
        self._failures: Counter[str] = Counter()
        self._patient_since = dict.fromkeys(_WORDS, time.monotonic())
        self._good_rounds = 0

    @property
    def has_seen_outage(self) -> bool:
        return self._failures["ready"] >= FAILURES_IN_A_ROW

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self.look()
            except Exception:  # Nothing watches the watchdog, so it must outlive whatever one round meets.
                _LOG.exception("A round of the health watch failed.")
            stop.wait(self.probe.monitoring.settings.health.interval_seconds)

    def look(self) -> None:
        self.probe.reload()
        reading = self.probe.read()
        self._failures["ready"] = 0 if reading.is_ready else self._failures["ready"] + 1
        conditions = [condition for part in _WORDS if (condition := self._judge(part, reading))]
        self.local.alert(conditions, self.probe.monitoring, undecided=_WORDS)
        if reading.overview and not (reading.is_sensor_ticking or self._is_patient("daemon")):
            alert_on_data(self.probe.engine, reading.overview.config)
        is_mute = any(book and book.describe_undelivered() for book in (reading.book, self.local.book))
        self._ping(is_well=not is_mute and reading.problems == dict.fromkeys(_WORDS))

    def _is_patient(self, part: str) -> bool:
        """A part needs time to show life after a start, and after an outage of what it rests on."""
        return time.monotonic() - self._patient_since[part] < self.probe.monitoring.settings.health.silence_seconds

    def _judge(self, part: str, reading: Reading) -> Condition | None:
        """None while it is neither known to be well nor has failed often enough."""
        problem = reading.problems.get(part)
        if any(map(reading.problems.get, _RESTS_ON[part])):
            self._patient_since[part] = time.monotonic()
        is_certain = {"database": True, "daemon": self.probe.is_dagster_down, "location": self.probe.mistake}[part]
        self._failures[part] = self._failures[part] + 1 if problem and (is_certain or not self._is_patient(part)) else 0
        if part not in reading.problems or (problem and self._failures[part] < FAILURES_IN_A_ROW):
            return None
        subject, trouble, recovery, path = _WORDS[part]
        return Condition(part, subject, recovery, path, problem and trouble, shorten(problem or "", 700))

    def _ping(self, *, is_well: bool) -> None:
        url = self.probe.monitoring.settings.heartbeat_url
        if url and is_well and self._good_rounds % _ROUNDS_PER_PING == 0:
            try:
                httpx.get(url, timeout=5, follow_redirects=True).raise_for_status()
            except (httpx.HTTPError, httpx.InvalidURL) as error:  # Its message would quote the URL.
                _LOG.warning("heartbeat_url could not be pinged: %s. Check the URL.", type(error).__name__)
        self._good_rounds = self._good_rounds + 1 if is_well else 0
