"""Turns problems into messages: one when a problem opens and one when it ends, each kept until it is delivered."""

import hashlib
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import msgspec

from ingestion_assets.operations.alerts.delivery import Message, deliver
from ingestion_assets.operations.alerts.messages import write_alert, write_closing, write_recovery, write_reminder
from ingestion_assets.operations.problems.model import Alerting, Ending, Problem
from ingestion_assets.runs.words import format_time
from resources.backoff import compute_backoff
from resources.config.operations import Operations

MAX_UNDELIVERED = 1000
FIRST_BACKOFF_SECONDS = 5
LONGEST_BACKOFF_SECONDS = 300
_DELIVERY_SECONDS = 20
_DAY_SECONDS = 86_400


class Incident(msgspec.Struct):
    """A problem that people have been told of."""

    title: str
    opened_at: float
    told_at: float
    gravity: int = 0


class PendingMessage(msgspec.Struct):
    message: Message
    delivered_to: list[str] = []


class DeliveryFailure(msgspec.Struct):
    reason: str
    count: int
    retry_at: float

    def is_over(self) -> bool:
        return time.time() >= self.retry_at


class Outbox(msgspec.Struct):
    """All that must outlive a restart. It names a target by a digest, as the URL is a secret."""

    incidents: dict[str, Incident] = {}
    pending: list[PendingMessage] = msgspec.field(default=[], name="outbox")
    failures: dict[str, DeliveryFailure] = msgspec.field(default={}, name="setbacks")

    def follow(self, problems: Iterable[Problem], operations: Operations) -> None:
        """Takes open problems and ended ones. An incident whose problem is not among them stays as it is."""
        for problem in problems:
            incident = self.incidents.get(problem.key)
            if problem.ending or problem.muted_because:
                if incident:
                    self._end(incident, problem, operations)
            elif problem.alerting is Alerting.DAILY:
                began_at = problem.since.timestamp()
                self._remind(incident or Incident(problem.title, began_at, told_at=began_at), problem, operations)
            elif problem.alerting is Alerting.AT_ONCE:
                self._alert(incident, problem, operations)

    def send(self, operations: Operations, save: Callable[[], None]) -> None:
        """Each target gets its messages in order. One that is down holds up no other."""
        targets = {hashlib.sha256(url.encode()).hexdigest()[:12]: url for url in operations.settings.alerts}
        self.failures = {target: failure for target, failure in self.failures.items() if target in targets}
        save()
        deadline = time.monotonic() + _DELIVERY_SECONDS
        ready = {target for target in targets if target not in self.failures or self.failures[target].is_over()}
        for waiting in self.pending:
            for number, (target, url) in enumerate(targets.items(), 1):
                if target in ready and target not in waiting.delivered_to and time.monotonic() < deadline:
                    self._try(waiting, target, url, number)
                    ready -= {target} & self.failures.keys()
                    save()
        self.pending = [waiting for waiting in self.pending if targets.keys() - set(waiting.delivered_to)]
        save()

    def describe_undelivered(self) -> str | None:
        reasons = " ".join(failure.reason for failure in self.failures.values())
        return f"Messages kept for another try: {len(self.pending):,}. {reasons}" if self.pending and reasons else None

    def _alert(self, incident: Incident | None, problem: Problem, operations: Operations) -> None:
        if incident is None or problem.gravity > incident.gravity:
            opened_at = incident.opened_at if incident else problem.since.timestamp()
            self.incidents[problem.key] = Incident(problem.title, opened_at, time.time(), problem.gravity)
            self._post(write_alert(problem, operations))
        elif operations.settings.remind_daily:
            self._remind(incident, problem, operations)

    def _remind(self, incident: Incident, problem: Problem, operations: Operations) -> None:
        if time.time() - incident.told_at >= _DAY_SECONDS:
            self.incidents[problem.key] = msgspec.structs.replace(incident, told_at=time.time())
            self._post(write_reminder(problem, operations))

    def _end(self, incident: Incident, problem: Problem, operations: Operations) -> None:
        ending = problem.ending or Ending(problem.muted_because or "", is_recovery=False)
        if ending.settle_seconds and time.time() < ending.at.timestamp() + ending.settle_seconds:
            return
        del self.incidents[problem.key]
        if ending.is_recovery:
            self._post(write_recovery(problem, ending, ending.at.timestamp() - incident.opened_at, operations))
        else:
            self._post(write_closing(incident.title, ending.text))

    def _post(self, message: Message) -> None:
        """It is dated, since it may be delivered much later."""
        body = f"{message.body}\n{format_time(datetime.now(UTC))}"
        self.pending = [*self.pending, PendingMessage(message._replace(body=body))][-MAX_UNDELIVERED:]

    def _try(self, waiting: PendingMessage, target: str, url: str, number: int) -> None:
        earlier = self.failures.pop(target, None)
        if reason := deliver(url, waiting.message):
            count = earlier.count + 1 if earlier else 1
            backoff = compute_backoff(count, FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS)
            self.failures[target] = DeliveryFailure(f"Alert URL {number}: {reason}", count, time.time() + backoff)
        else:
            waiting.delivered_to.append(target)
