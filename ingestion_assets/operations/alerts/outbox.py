"""Turns conditions into messages: one when an incident opens and one when it ends, each kept until it is delivered."""

import hashlib
import time
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime

import msgspec

from ingestion_assets.operations.alerts.delivery import Message, deliver
from ingestion_assets.operations.problems.incidents import Condition
from ingestion_assets.runs.lateness import spell_duration
from resources.config.operations import Monitoring

MAX_UNDELIVERED = 1000
FIRST_BACKOFF_SECONDS = 5
LONGEST_BACKOFF_SECONDS = 300
_DELIVERY_SECONDS = 20
_DAY_SECONDS = 86_400


class Incident(msgspec.Struct):
    title: str
    opened_at: float
    told_at: float
    is_grave: bool = False


class Letter(msgspec.Struct):
    message: Message
    delivered_to: list[str] = []


class Setback(msgspec.Struct):
    reason: str
    count: int
    retry_at: float

    def is_over(self) -> bool:
        return time.time() >= self.retry_at


class AlertBook(msgspec.Struct):
    """All that must outlive a restart. It names a target by a digest, as the URL is a secret."""

    incidents: dict[str, Incident] = {}
    outbox: list[Letter] = []
    setbacks: dict[str, Setback] = {}

    def update(self, conditions: Iterable[Condition], monitoring: Monitoring, undecided: Collection[str] = ()) -> None:
        """An open incident that is neither among the conditions nor undecided is no longer watched."""
        by_key = {condition.key: condition for condition in conditions}
        for key in self.incidents.keys() - by_key.keys() - set(undecided):
            body = "It did not recover: it was paused, switched off, rescheduled or taken out of the config."
            self._post(Message(f"Closed: {self.incidents.pop(key).title}", body, "info"))
        for condition in by_key.values():
            self._follow(condition, monitoring)

    def send(self, monitoring: Monitoring, save: Callable[[], None]) -> None:
        """Each target gets its messages in order. One that is down holds up no other."""
        targets = {hashlib.sha256(url.encode()).hexdigest()[:12]: url for url in monitoring.settings.alerts}
        self.setbacks = {target: setback for target, setback in self.setbacks.items() if target in targets}
        save()
        deadline = time.monotonic() + _DELIVERY_SECONDS
        ready = {target for target in targets if target not in self.setbacks or self.setbacks[target].is_over()}
        for letter in self.outbox:
            for number, (target, url) in enumerate(targets.items(), 1):
                if target in ready and target not in letter.delivered_to and time.monotonic() < deadline:
                    self._try(letter, target, url, number)
                    ready -= {target} & self.setbacks.keys()
                    save()
        self.outbox = [letter for letter in self.outbox if targets.keys() - set(letter.delivered_to)]
        save()

    def describe_undelivered(self) -> str | None:
        reasons = " ".join(setback.reason for setback in self.setbacks.values())
        return f"Messages kept for another try: {len(self.outbox):,}. {reasons}" if self.outbox and reasons else None

    def _follow(self, condition: Condition, monitoring: Monitoring) -> None:
        now, incident = time.time(), self.incidents.get(condition.key)
        title, link = f"{condition.subject} {condition.problem}", monitoring.ui_url + condition.path
        if not condition.problem:
            if incident:
                body = f"It lasted {spell_duration(now - self.incidents.pop(condition.key).opened_at)}.\n{link}"
                self._post(Message(f"Recovered: {condition.subject} {condition.recovery}", body, "success"))
        elif not incident or (condition.is_grave and not incident.is_grave):
            opened_at = incident.opened_at if incident else now
            self.incidents[condition.key] = Incident(title, opened_at, now, condition.is_grave)
            self._post(Message(f"Alert: {title}", f"{condition.details}\n{link}", "failure"))
        elif monitoring.settings.remind_daily and now - incident.told_at >= _DAY_SECONDS:
            incident.told_at = now
            self._post(Message(f"Reminder: {title}", f"{condition.details}\n{link}", "warning"))

    def _post(self, message: Message) -> None:
        """It is dated, since it may be delivered much later."""
        body = f"{message.body}\n{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
        self.outbox = [*self.outbox, Letter(message._replace(body=body))][-MAX_UNDELIVERED:]

    def _try(self, letter: Letter, target: str, url: str, number: int) -> None:
        earlier = self.setbacks.pop(target, None)
        if reason := deliver(url, letter.message):
            count = earlier.count + 1 if earlier else 1
            backoff = min(FIRST_BACKOFF_SECONDS * 2 ** min(count - 1, 20), LONGEST_BACKOFF_SECONDS)
            self.setbacks[target] = Setback(f"Alert URL {number}: {reason}", count, time.time() + backoff)
        else:
            letter.delivered_to.append(target)
