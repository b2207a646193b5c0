"""Turns problems into messages: one when a problem opens and one when it ends, each kept until it is delivered.

The outbox for problems of the data is in PostgreSQL. The one for PostgreSQL and Dagster themselves is a file.
"""

import hashlib
import logging
import re
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

import msgspec
from filelock import FileLock, Timeout
from sqlalchemy import Engine

from ingestion_assets.offers.movements import Movements, Period, read_movements
from ingestion_assets.operations import links
from ingestion_assets.operations.problems.model import Alerting, Ending, Outage, Problem
from ingestion_assets.operations.problems.review import Review, read_problems, review_problems
from resources.config.loader import Config
from resources.config.settings import Operations
from resources.database.queries import query
from resources.errors import ConfigError
from resources.files.local import replacing
from resources.redaction import Secrets, shorten
from resources.retries import compute_backoff
from resources.text import format_duration, format_time

_TIMEOUT_SECONDS = 15

_QUOTED_CHARACTERS = 700
_LOOK_ALIKES = str.maketrans("@<>[]", "＠‹›［］")

MAX_UNDELIVERED = 1000
FIRST_BACKOFF_SECONDS = 5
LONGEST_BACKOFF_SECONDS = 300
_DELIVERY_SECONDS = 20
_DAY_SECONDS = 86_400
_CATCH_UP_SECONDS = 3600
"""Longer than the longest wait before a failed sweep is tried again."""
_MAX_CAUSES = 100


class Message(NamedTuple):
    title: str
    body: str
    kind: Literal["failure", "warning", "success", "info"]


def check_target(url: str) -> str | None:
    """Why nothing can be sent to the URL, if that shows without sending."""
    import apprise  # It is slow to load, and most processes send nothing.

    logging.getLogger("apprise").propagate = False  # Its lines can quote the URL.
    if unset := re.search(r"\$\{(\w+)\}", url):
        return f"The variable {unset[1]} is not set. Export it, or add it to the .env beside the config."
    if not apprise.Apprise().add(url):
        return "It is not an Apprise URL. Write it like tgram://BOT_TOKEN/CHAT_ID, or jsons://HOST/PATH for a webhook."
    return None


def deliver(url: str, message: Message) -> str | None:
    """Returns why it failed, with no part of the URL in it, or None."""
    import apprise

    if mistake := check_target(url):
        return mistake
    result = apprise.Apprise(url).notify(
        message.body,
        message.title,
        message.kind,
        body_format=apprise.NotifyFormat.TEXT,
        timeout=_TIMEOUT_SECONDS,
        log_level=logging.WARNING,
    )
    if result:
        return None
    # Which part is the token differs from service to service.
    parts = re.split(r"[/:@?&=,#]+", url.partition("://")[2])
    secrets = Secrets({f"url{number}": unquote(part) for number, part in enumerate(parts)})
    return shorten(secrets.conceal(" ".join(entry.message for entry in result.logs()) or "The service gave no answer."))


def _write_alert(problem: Problem, others: list[Problem], operations: Operations) -> Message:
    also = f"Also: {shorten('; '.join(other.title for other in others), _QUOTED_CHARACTERS)}.\n" * bool(others)
    return Message(f"Alert: {problem.title}", also + _explain(problem, operations), "failure")


def _write_reminder(problem: Problem, operations: Operations) -> Message:
    return Message(f"Reminder: {problem.title}", _explain(problem, operations), "warning")


def _write_closing(title: str, reason: str) -> Message:
    return Message(f"Closed: {title}", f"It did not recover. {_quote(reason)}", "info")


def _write_recovery(problem: Problem, ending: Ending, seconds: float, operations: Operations) -> Message:
    settled = f" It has not come back in {format_duration(ending.settle_seconds)}." if ending.settle_seconds else ""
    body = f"It lasted {format_duration(seconds)}.{settled}\n{operations.ui_url}{problem.path}"
    return Message(f"Recovered: {ending.text}", body, "success")


def _write_digest(week: Period, by_source: Mapping[str, Movements], operations: Operations) -> Message:
    paragraphs, url = [], operations.status_url
    for source, found in by_source.items():
        if any(found.counts.values()):
            largest = [
                f"Largest {noun}: {_quote(shorten(row.name or row.sku, 60))}, {row.change_percent:+}%."
                for sort, noun in (("raised", "rise"), ("lowered", "fall"))
                for row in found.rows[sort]
            ]
            lines = (f"{source}: {found.describe()}.", *largest, url and url + links.to_movements(source, week))
            paragraphs.append("\n".join(filter(None, lines)))
    if quiet := [source for source, found in by_source.items() if not any(found.counts.values())]:
        paragraphs.append(f"No change was published for: {', '.join(quiet)}.")
    return Message(f"Digest: what suppliers changed, {week}", "\n\n".join(paragraphs), "info")


def _explain(problem: Problem, operations: Operations) -> str:
    lines = (
        f"{_quote(problem.cause)} {problem.describe_start()}",
        problem.last_error and f"Last error: {_quote(problem.last_error)}",
        problem.remedy,
        problem.page and operations.status_url and f"See the data: {operations.status_url}{problem.page}",
        operations.ui_url + problem.path,
        operations.status_url and f"Everything at a glance: {operations.status_url}",
    )
    return "\n".join(filter(None, lines))


def _quote(text: str) -> str:
    """A supplier's words must not become a link, a mention or markup in someone's chat."""
    return shorten(text, _QUOTED_CHARACTERS).translate(_LOOK_ALIKES)


class Incident(msgspec.Struct):
    """A problem that people have been told of."""

    title: str
    opened_at: float
    told_at: float
    gravity: int = 0
    causes: list[str] | None = None
    """All that were told of. None if an earlier release told them."""
    outage: Outage | None = None
    told_with: str | None = None
    """The key of the incident whose messages stand for this one too."""


def _is_open(problem: Problem) -> bool:
    return not (problem.ending or problem.muted_because)


def _is_explained(problem: Problem, outage: Outage | None) -> bool:
    is_wanted = _is_open(problem) and problem.alerting is Alerting.AT_ONCE
    return bool(is_wanted and outage and problem.outage and outage.explains(problem.outage))


def _has_outlived(problem: Problem, first: Problem) -> bool:
    """Once the first has recovered, the rest get their turn to be tried."""
    if not (first.ending and first.ending.is_recovery):
        return not _is_open(first)
    failed_at = problem.outage and problem.outage.failed_at
    return (
        bool(failed_at and failed_at > first.ending.at) or time.time() > first.ending.at.timestamp() + _CATCH_UP_SECONDS
    )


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
        by_key = {problem.key: problem for problem in problems}
        self._part_incidents(by_key)
        for problem in by_key.values():
            incident = self.incidents.get(problem.key)
            if not _is_open(problem):
                if incident:
                    self._end(incident, problem, operations)
            elif problem.alerting is Alerting.DAILY:
                began_at = problem.since.timestamp()
                self._remind(incident or Incident(problem.title, began_at, told_at=began_at), problem, operations)
            elif problem.alerting is Alerting.AT_ONCE:
                self._alert(incident, problem, by_key, operations)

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

    def _part_incidents(self, problems: Mapping[str, Problem]) -> None:
        """Forget each that was told with another, if it has ended, or has outlived that one and needs its own alert."""
        for key, incident in list(self.incidents.items()):
            if incident.told_with:
                problem, first = problems.get(key), problems.get(incident.told_with)
                if not (problem and first and _is_open(problem)) or _has_outlived(problem, first):
                    del self.incidents[key]

    def _alert(
        self, incident: Incident | None, problem: Problem, problems: Mapping[str, Problem], operations: Operations
    ) -> None:
        if incident is None:
            first = self._find_first_of_outage(problem, problems)
            self.incidents[problem.key] = Incident(
                problem.title,
                problem.since.timestamp(),
                time.time(),
                problem.gravity,
                problem.causes,
                problem.outage,
                first,
            )
            if not first:
                others = [
                    p for p in problems.values() if p.key not in self.incidents and _is_explained(p, problem.outage)
                ]
                self.post(_write_alert(problem, others, operations))
        elif incident.causes is None and problem.causes:
            incident.causes, incident.gravity = problem.causes, problem.gravity
        elif problem.gravity > incident.gravity or not set(problem.causes) <= set(incident.causes or ()):
            incident.title, incident.told_at, incident.told_with = problem.title, time.time(), None
            incident.gravity = max(incident.gravity, problem.gravity)
            incident.causes = list(dict.fromkeys([*problem.causes, *(incident.causes or ())]))[:_MAX_CAUSES]
            self.post(_write_alert(problem, [], operations))
        elif operations.settings.remind_daily and not incident.told_with:
            self._remind(incident, problem, operations)

    def _find_first_of_outage(self, problem: Problem, problems: Mapping[str, Problem]) -> str | None:
        for key, incident in self.incidents.items():
            first = problems.get(key)
            if first and _is_open(first) and not incident.told_with and _is_explained(problem, incident.outage):
                return key
        return None

    def _remind(self, incident: Incident, problem: Problem, operations: Operations) -> None:
        if time.time() - incident.told_at >= _DAY_SECONDS:
            self.incidents[problem.key] = msgspec.structs.replace(incident, told_at=time.time())
            self.post(_write_reminder(problem, operations))

    def _end(self, incident: Incident, problem: Problem, operations: Operations) -> None:
        ending = problem.ending or Ending(problem.muted_because or "", is_recovery=False)
        if ending.settle_seconds and time.time() < ending.at.timestamp() + ending.settle_seconds:
            return
        if any(other.told_with == problem.key for other in self.incidents.values()):
            return
        del self.incidents[problem.key]
        if ending.is_recovery:
            self.post(_write_recovery(problem, ending, ending.at.timestamp() - incident.opened_at, operations))
        else:
            self.post(_write_closing(incident.title, ending.text))

    def post(self, message: Message) -> None:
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


def read_shared_outbox(engine: Engine) -> Outbox:
    with engine.connect() as connection:
        return msgspec.json.decode(connection.scalar(query("operations/get_alerts")), type=Outbox)


def review_and_alert(engine: Engine, config: Config) -> Review:
    """With no `alerts` nobody counts as told, so a URL that is added later hears of the problems that are open then."""
    review = review_problems(engine, config)
    if config.operations.settings.alerts or read_shared_outbox(engine).pending:
        _alert(engine, config.operations)
    return review


def send_digest(engine: Engine, config: Config, week: Period) -> str:
    """It is kept until it is delivered, as an alert is. Returns its text."""
    if not config.operations.settings.alerts:
        raise ConfigError("`weekly_digest` is on, but there is nowhere to send it. Add a URL to `alerts`.")
    by_source = {source: read_movements(engine, config, source, week, shown=1) for source in config.sources}
    digest = _write_digest(week, by_source, config.operations)
    _alert(engine, config.operations, digest)
    return digest.body


def _alert(engine: Engine, operations: Operations, news: Message | None = None) -> None:
    """If another process is sending, it will tell of the problems. Only `news` has to wait for its turn."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        try:
            if connection.scalar(query("operations/await_alerts" if news else "operations/lock_alerts")):
                outbox = read_shared_outbox(engine)
                if news:
                    outbox.post(news)

                def save() -> None:
                    connection.execute(
                        query("operations/save_alerts"), {"alerts": msgspec.json.encode(outbox).decode()}
                    )

                # Read under the lock, so that an older state cannot undo a newer one.
                outbox.follow(read_problems(engine), operations)
                outbox.send(operations, save)
                connection.execute(query("cursors/unlock"))
        finally:
            connection.invalidate()


class OutboxFile:
    """A full disk may be the very trouble, so an outbox that cannot be saved lives on in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved = b""
        self.outbox = Outbox()

    def alert(self, problems: Iterable[Problem], operations: Operations) -> None:
        if not (operations.settings.alerts or self.outbox.pending):
            return
        with suppress(Timeout), FileLock(self._path.with_suffix(".lock"), blocking=False):
            if self._path.exists() and (stored := self._path.read_bytes()) != self._saved:
                self.outbox, self._saved = msgspec.json.decode(stored, type=Outbox), stored
            self.outbox.follow(problems, operations)
            self.outbox.send(operations, self._save)

    def _save(self) -> None:
        if (encoded := msgspec.json.encode(self.outbox)) != self._saved:
            with suppress(ConfigError):
                with replacing(self._path) as draft:
                    draft.write_bytes(encoded)
                self._saved = encoded
