"""Brings the stored problems up to date with the facts, and reads them back. Nothing else writes them."""

import dataclasses
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cached_property
from urllib.parse import quote

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, Engine

from ingestion_assets.operations.links import to_source
from ingestion_assets.operations.problems.model import Check, Ending, Problem, ProblemRule, Severity
from ingestion_assets.operations.problems.overview import Overview, read_overview
from ingestion_assets.operations.problems.rules import RULES, list_checks
from ingestion_assets.runs.pauses import CODES
from ingestion_assets.sweeps.status import AWAITING_CATALOG, PartitionStatus
from resources.config.loader import Config
from resources.database.queries import query
from resources.redaction import printable
from resources.settings.source import Partition
from resources.text import format_time, unescape_letters


@dataclasses.dataclass(frozen=True)
class Review:
    overview: Overview
    problems: list[Problem]
    """Open and ended, the gravest first."""

    @cached_property
    def by_asset(self) -> dict[str, list[Problem]]:
        """The open ones."""
        by_asset: dict[str, list[Problem]] = {}
        for problem in self.open_problems:
            for asset in dict.fromkeys(problem.assets):
                by_asset.setdefault(asset, []).append(problem)
        return by_asset

    @property
    def open_problems(self) -> list[Problem]:
        return [problem for problem in self.problems if not problem.ending]

    @property
    def distinct_problems(self) -> list[Problem]:
        """The open ones, for a list of them all: without any whose error a graver one of its subject quotes."""
        first_to_quote: dict[tuple[str, str], Problem] = {}
        for problem in self.open_problems:
            first_to_quote.setdefault((problem.subject, problem.last_error or problem.kind), problem)
        return list(first_to_quote.values())


def review_problems(engine: Engine, config: Config) -> Review:
    with engine.begin() as connection:
        connection.execute(query("operations/lock_problems"))
        stored = {problem.key: problem for problem in _read(connection)}
        overview = read_overview(engine, config)
        checks, subjects = list_checks(config), _list_subjects(config)
        found = [_complete(problem, rule, checks) for rule in RULES.values() for problem in rule.find(overview)]
        current = {problem.key: _carry_on(problem, stored.get(problem.key)) for problem in found}
        current |= {key: _end(problem, overview, subjects) for key, problem in stored.items() if key not in current}
        if changed := [problem for key, problem in current.items() if problem != stored.get(key)]:
            values = {"problems": msgspec.json.encode(changed).decode()}
            connection.execute(query("operations/delete_problems"), values)
            connection.execute(query("operations/insert_problems"), values)
    return Review(overview, _sort(current.values()))


def read_problems(engine: Engine) -> list[Problem]:
    with engine.connect() as connection:
        return _sort(_read(connection))


def read_last_review(engine: Engine, config: Config) -> Review:
    """The present facts beside the problems as they are stored. It writes nothing."""
    return Review(read_overview(engine, config), read_problems(engine))


def _read(connection: Connection) -> list[Problem]:
    return msgspec.json.decode(connection.scalar(query("operations/list_problems")), type=list[Problem])


def _sort(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda problem: (list(Severity).index(problem.severity), problem.subject, problem.kind))


def _complete(problem: Problem, rule: ProblemRule, checks: dict[str, list[Check]]) -> Problem:
    check = next(check for check in rule.checks if check.shows(problem))
    checked = [asset for asset in problem.assets if check in checks.get(asset, ())]
    path = f"/assets/{quote((checked or problem.assets)[0])}"
    return replace(
        problem,
        kind=rule.kind,
        check_name=check.name,
        path=f"{path}?view=checks&checkDetail={check.name}" if checked else path,
        page=problem.page or (None if problem.subject == CODES else to_source(problem.subject.partition("/")[0])),
        cause=_make_readable(problem.cause),
        last_error=problem.last_error and _make_readable(problem.last_error),
    )


def _make_readable(text: str) -> str:
    return printable(unescape_letters(text))


def _carry_on(found: Problem, stored: Problem | None) -> Problem:
    """A problem that is still open keeps its start, whatever has happened since."""
    return replace(found, since=min(found.since, stored.since)) if stored and not stored.ending else found


def _end(problem: Problem, overview: Overview, subjects: set[str]) -> Problem:
    if problem.ending:
        return problem
    rule = RULES.get(problem.kind)
    if rule is None or problem.subject not in subjects:
        return replace(problem, ending=Ending("It was taken out of the config.", is_recovery=False))
    other_ending = rule.explain_end(problem, overview) if rule.explain_end else None
    return replace(problem, ending=other_ending or Ending(rule.recovery.format(subject=problem.subject)))


def _list_subjects(config: Config) -> set[str]:
    subjects = {name for p in config.partitions for name in (str(p), p.source, f"{p.source}/{p.credential}")}
    return subjects | {CODES} if config.marking else subjects


def list_problems_of(partition: Partition, review: Review) -> list[Problem]:
    """The open ones: its own, its credential's and its source's."""
    asset = f"{partition.source}/{partition.kind}"
    shared = (
        partition.source,
        f"{partition.source}/{partition.credential}",
        str(dataclasses.replace(partition, kind="catalog")),
    )
    return [problem for problem in review.by_asset.get(asset, ()) if problem.subject in (str(partition), *shared)]


def list_progress_notes(status: PartitionStatus, overview: Overview) -> list[str]:
    """How far its sweep is, and what that waits for."""
    if status.awaits_catalog:
        return [AWAITING_CATALOG]
    if not (sweep := status.unfinished):
        missing = status.completed and not status.held and status.completed.describe_missing()
        return [missing] if missing else []
    notes = [
        dataclasses.replace(sweep, waiting_for=None).describe_progress() if sweep.message else sweep.describe_progress()
    ]
    if sweep.not_before and sweep.not_before > datetime.now(UTC):
        notes.append(f"It waits until {format_time(sweep.not_before)}.")
    is_told_by_a_problem = status.is_paused or (
        sweep.state == "failed" and overview.find_failure([str(status.partition)])
    )
    if sweep.message and not is_told_by_a_problem:
        notes.append(sweep.message.removeprefix(f"{status.partition}, "))
    return [unescape_letters(note) for note in notes]
