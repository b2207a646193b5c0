"""Every asset check. Each shows the stored problems, whether a run evaluates it or the sensor does."""

import re
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import dagster as dg

from ingestion_assets.operations.problems.model import Check, Problem, Severity
from ingestion_assets.operations.problems.review import Review, review_problems
from ingestion_assets.operations.problems.rules import RULES, list_checks
from ingestion_assets.runs.pauses import CODES
from resources.config.loader import Config, reload_config
from resources.config.settings import Operations
from resources.database.resource import IngestDatabase
from resources.runtime.private_api import CheckRecord, add_check_to_run, read_last_checks
from resources.settings.source import make_identifier
from resources.text import format_time

_MARKDOWN_PUNCTUATION = re.compile(r"[\\`*_\[\]<>&~|#]")
_ADDRESS_JOINT = re.compile(r"(?=://)|(?<=www)(?=\.)|(?=@)", re.IGNORECASE)

_REFRESH_SECONDS = 300
_TELLING_KEYS = ("problems", "run")
"""If these metadata are as they were, only the times and figures in a description can have changed."""


class CheckOutcome(NamedTuple):
    passed: bool
    severity: dg.AssetCheckSeverity
    description: str
    metadata: dict[str, Any]


def judge(review: Review, asset: str, check: Check) -> CheckOutcome:
    """It covers all the asset's partitions, because the UI shows only a check's latest result."""
    kinds = [rule.kind for rule in RULES.values() if check in rule.checks]
    problems = [p for p in review.by_asset.get(asset, ()) if p.kind in kinds and check.shows(p)]
    faults = [problem for problem in problems if problem.is_fault]
    metadata: dict[str, Any] = {check.subjects: dg.MetadataValue.text(", ".join(map(_name_subject, faults)) or "none")}
    if check.figure:
        metadata[check.figure] = check.combine([problem.figure for problem in faults] or [0])
    if problems:
        metadata |= _trace(problems[0])
        metadata["problems"] = dg.MetadataValue.text("; ".join(problem.title for problem in problems))
    if check.table and (rows := [dg.TableRecord(dict(row)) for problem in problems for row in problem.details]):
        metadata[check.table] = dg.MetadataValue.table(rows)
    is_warning = faults and all(problem.severity is Severity.WARNING for problem in faults)
    severity = dg.AssetCheckSeverity.WARN if is_warning else dg.AssetCheckSeverity.ERROR
    description = "\n\n".join(_explain(problem, review.overview.config.operations) for problem in problems)
    return CheckOutcome(not faults, severity, description or check.all_clear, metadata)


def _name_subject(problem: Problem) -> str:
    """By its credential, which is what the UI calls the partition."""
    if problem.subject == CODES:
        return "codes"
    for asset in problem.assets:
        if problem.subject.startswith(f"{asset}/"):
            return problem.subject.removeprefix(f"{asset}/")
    return problem.subject


def _trace(problem: Problem) -> dict[str, dg.MetadataValue[Any]]:
    run = {"run": dg.MetadataValue.dagster_run(problem.run_id)} if problem.run_id else {}
    return {"since": dg.MetadataValue.text(format_time(problem.since)), **run}


def _explain(problem: Problem, operations: Operations) -> str:
    """The UI reads it as Markdown. The job's link is here because a long one in the metadata widens the page."""
    paragraphs = (
        f"{_escape(problem.headline)}. {_escape(problem.cause)} Since {format_time(problem.since)}.",
        problem.last_error and f"Last error: {_quote(problem.last_error)}",
        problem.remedy,
        problem.page and operations.status_url and f"[See the data]({operations.status_url}{problem.page})",
        *(f"[Open {job.name} in the Launchpad]({operations.ui_url}{job.path})" for job in problem.jobs),
    )
    return "\n\n".join(str(paragraph) for paragraph in paragraphs if paragraph)


def _escape(text: str) -> str:
    """No backslash keeps an address from becoming a link, but an invisible word joiner inside it does."""
    return _ADDRESS_JOINT.sub("\u2060", _MARKDOWN_PUNCTUATION.sub(r"\\\g<0>", text))


def _quote(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}"


def build_checks(config: Config) -> list[dg.AssetChecksDefinition]:
    return [_build_asset_checks(config, asset, checks) for asset, checks in list_checks(config).items()]


def _build_asset_checks(config: Config, asset: str, checks: list[Check]) -> dg.AssetChecksDefinition:
    key = dg.AssetKey.from_user_string(asset)
    specs = [dg.AssetCheckSpec(check.name, asset=key, description=check.guards) for check in checks]

    @dg.multi_asset_check(name=f"{'__'.join(map(make_identifier, key.path))}_checks", specs=specs, can_subset=True)
    def evaluate(
        context: dg.AssetCheckExecutionContext, ingest_database: IngestDatabase
    ) -> Iterator[dg.AssetCheckResult]:
        review = review_problems(ingest_database.engine, reload_config(config))  # The run may be hours old.
        for check in checks:
            if dg.AssetCheckKey(key, check.name) in context.selected_asset_check_keys:
                yield dg.AssetCheckResult(check_name=check.name, **judge(review, asset, check)._asdict())

    return evaluate


def build_failure_hook(config: Config) -> dg.HookDefinition:
    @dg.failure_hook(required_resource_keys={"ingest_database"})
    def evaluate_checks(context: dg.HookContext) -> None:
        """A failed run skips its checks, and the UI would show every one of them as failed, with no reason."""
        review = review_problems(context.resources.ingest_database.engine, reload_config(config))
        run = context.instance.get_run_by_id(context.run_id)
        for evaluation, shown in _compare(context.instance, review, config):
            if run and shown.planned_by == run.run_id:
                _fill_in(context.instance, run, evaluation)

    return evaluate_checks


def refresh_checks(instance: dg.DagsterInstance, review: Review, loaded: Config) -> list[dg.AssetCheckEvaluation]:
    """The results that the UI does not show yet. Those that a finished run still owes are recorded as that run's."""
    news = []
    for evaluation, shown in _compare(instance, review, loaded):
        run = instance.get_run_by_id(shown.planned_by) if shown.planned_by else None
        if run and run.is_finished:
            _fill_in(instance, run, evaluation)
        elif shown.is_outdated_by(evaluation):
            news.append(evaluation)
    return news


class _Shown(NamedTuple):
    """A check's latest record, which is the one that the UI shows."""

    evaluation: dg.AssetCheckEvaluation | None = None
    planned_by: str | None = None
    """The run that has announced a result and given none."""
    age_seconds: float = 0

    def is_outdated_by(self, new: dg.AssetCheckEvaluation) -> bool:
        old = self.evaluation
        if old is None:  # A sweep may run for hours, and its promise of a result must not hide a problem.
            return not self.planned_by or "problems" in new.metadata
        if (old.passed, old.severity) != (new.passed, new.severity):
            return True
        if any(old.metadata.get(key) != new.metadata.get(key) for key in _TELLING_KEYS):
            return True
        return old.description != new.description and self.age_seconds > _REFRESH_SECONDS


def _compare(
    instance: dg.DagsterInstance, review: Review, loaded: Config
) -> Iterator[tuple[dg.AssetCheckEvaluation, _Shown]]:
    evaluations = [
        dg.AssetCheckEvaluation(
            dg.AssetKey.from_user_string(asset), check.name, **judge(review, asset, check)._asdict()
        )
        for asset, checks in list_checks(loaded).items()
        for check in checks
    ]
    records = read_last_checks(instance, [evaluation.asset_check_key for evaluation in evaluations])
    return ((evaluation, _read_shown(records.get(evaluation.asset_check_key))) for evaluation in evaluations)


def _read_shown(record: CheckRecord | None) -> _Shown:
    if record is None or (record.evaluation and record.is_overtaken):
        return _Shown()
    if record.evaluation:
        return _Shown(record.evaluation, age_seconds=time.time() - record.timestamp)
    return _Shown(planned_by=record.run_id)


def _fill_in(instance: dg.DagsterInstance, run: dg.DagsterRun, evaluation: dg.AssetCheckEvaluation) -> None:
    message = f"Asset check '{evaluation.check_name}' {'passed' if evaluation.passed else 'did not pass'}."
    add_check_to_run(instance, run, evaluation, message)
