"""A problem is what is wrong, since when, and what mends it. A rule finds one kind of problem."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from urllib.parse import urlencode

import msgspec

from ingestion_assets.operations.problems.overview import Overview
from ingestion_assets.runs.failures import TableRow
from resources.config.loader import Config
from resources.settings.source import Partition
from resources.text import format_age, format_time

IMPORTED, NEW, REPEAT = "marking/imported", "marking/new", "marking/repeat"
PRICE_CHANGES = "price_changes"


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTICE = "notice"
    """Worth knowing. Its check passes, and says it."""


class Alerting(StrEnum):
    AT_ONCE = "at once"
    DAILY = "daily"
    """No alert, but a reminder for each day that it lasts."""
    SILENT = "silent"


class Job(msgspec.Struct, frozen=True):
    """The Dagster job that mends a problem, and its op's config."""

    name: str
    config: dict[str, str | int] = {}

    @property
    def path(self) -> str:
        """Of its Launchpad, filled in. The UI finds the code location, whose name is the user's choice."""
        run_config = {"ops": {self.name: {"config": self.config}}} if self.config else {}
        return (
            f"/guess/{self.name}/playground/setup?{urlencode({'config': json.dumps(run_config, ensure_ascii=False)})}"
        )


class Ending(msgspec.Struct, frozen=True):
    text: str
    """For a recovery, what is true now. Otherwise, the one reason why it is no longer reported."""
    is_recovery: bool = True
    settle_seconds: float = 0
    """How long it must stay away before people are told, if it is of a kind that comes and goes."""
    at: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))


class Outage(msgspec.Struct, frozen=True):
    """What a problem shows of a supplier that may be down as a whole."""

    source: str
    began_at: datetime
    worked_at: datetime | None = None
    """When the subject's last sweep completed."""
    failed_at: datetime | None = None

    def explains(self, other: "Outage") -> bool:
        """Work that has succeeded since this began has a trouble of its own."""
        return other.source == self.source and not (other.worked_at and other.worked_at > self.began_at)


class Problem(msgspec.Struct, frozen=True, kw_only=True):
    subject: str
    """What has it: a partition, a source, `source/credential`, or the marking codes."""
    title: str
    cause: str
    """Whole sentences. They may quote outside text, and are never read as markup."""
    remedy: str
    """Whole sentences of our own, with jobs, commands and keys in backticks."""
    since: datetime
    assets: list[str] = []
    """Those whose check shows it, as `source/kind`. Links lead to the first."""
    severity: Severity = Severity.ERROR
    last_error: str | None = None
    run_id: str | None = None
    sweep_id: int | None = None
    job: Job | None = None
    other_job: Job | None = None
    """Where a person has to choose between two."""
    page: str | None = None
    """The path of our page that shows its rows. By default, its source's page."""
    figure: int = 0
    """How large it is. Its check plots this."""
    details: list[TableRow] = []
    alerting: Alerting = Alerting.AT_ONCE
    muted_because: str | None = None
    """Why nobody needs an alert for now. One that was sent is closed with these words."""
    gravity: int = 0
    """Each rise is alerted anew, so that a small, lasting problem cannot hide a larger one."""
    causes: list[str] = []
    """One that people have not been told of is alerted anew."""
    outage: Outage | None = None
    """The problems of one outage share the first one's alert and recovery."""

    # The review fills in the rest.
    kind: str = ""
    check_name: str | None = None
    path: str = "/"
    """Of its page in Dagster's UI."""
    ending: Ending | None = None

    @property
    def key(self) -> str:
        return f"{self.kind} {self.subject}".strip()

    @property
    def headline(self) -> str:
        """The title as a sentence. A name at its start keeps its case."""
        starts_with_name = bool(self.subject) and self.title.startswith(self.subject) and " " not in self.subject
        return self.title if starts_with_name else self.title[0].upper() + self.title[1:]

    @property
    def jobs(self) -> list[Job]:
        return [job for job in (self.job, self.other_job) if job]

    @property
    def is_fault(self) -> bool:
        return self.severity is not Severity.NOTICE

    def describe_start(self) -> str:
        return f"Since {format_time(self.since)} ({format_age(self.since)})."


Finder = Callable[[Overview], Iterable[Problem]]
EndExplainer = Callable[[Problem, Overview], Ending | None]


@dataclass(frozen=True)
class Check:
    """An asset check. It fails while an error or a warning of its rules names its asset."""

    name: str
    list_assets: Callable[[Config], list[str]]
    guards: str
    """Its description, in words that are right whether it passes or fails."""
    all_clear: str
    figure: str | None = None
    """The metadata key for its problems' figures."""
    combine: Callable[[list[int]], int] = sum
    table: str | None = None
    """The metadata key for its problems' details."""
    subjects: str = "failing"
    """The metadata key for what fails it."""
    shows: Callable[[Problem], bool] = lambda problem: True
    """Where a rule has several checks, whether a problem is one for this one."""


@dataclass(frozen=True)
class ProblemRule:
    kind: str
    label: str
    checks: tuple[Check, ...]
    find: Finder
    recovery: str
    explain_end: EndExplainer | None


def rule(
    kind: str, label: str, check: Check | tuple[Check, ...], recovery: str, explain_end: EndExplainer | None = None
) -> Callable[[Finder], ProblemRule]:
    """Declares a kind of problem by the function that finds it. That gives it a check, alerts, a metric and a status.

    `kind` is one word. It is stored, so it must never change. `label` is its badge on the status page.
    `recovery` says what is true once the problem is gone, and may name the `{subject}`. `explain_end` gives
    another ending where that one would not be true.
    """
    return lambda find: ProblemRule(
        kind, label, check if isinstance(check, tuple) else (check,), find, recovery, explain_end
    )


def name_asset(partition: Partition) -> str:
    return f"{partition.source}/{partition.kind}"


def list_sweep_assets(config: Config) -> list[str]:
    return list(dict.fromkeys(map(name_asset, config.partitions)))


def if_marking(config: Config, *assets: str) -> list[str]:
    return list(assets) if config.marking else []
