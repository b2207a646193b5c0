"""An asset check's result, as a view of the stored problems."""

import re
from typing import Any, NamedTuple

import dagster as dg

from ingestion_assets.operations.problems.model import Problem, Severity
from ingestion_assets.operations.problems.review import Review
from ingestion_assets.operations.problems.rule import Check
from ingestion_assets.operations.problems.rules import RULES
from ingestion_assets.runs.pauses import CODES
from ingestion_assets.runs.words import format_time

_MARKDOWN_PUNCTUATION = re.compile(r"[\\`*_\[\]<>&~|#]")
_ADDRESS_JOINT = re.compile(r"(?=://)|(?<=www)(?=\.)|(?=@)", re.IGNORECASE)


class CheckOutcome(NamedTuple):
    passed: bool
    severity: dg.AssetCheckSeverity
    description: str
    metadata: dict[str, Any]


def judge(review: Review, asset: str, check: Check) -> CheckOutcome:
    """It covers all the asset's partitions, because the UI shows only a check's latest result."""
    kinds = [rule.kind for rule in RULES.values() if check in rule.checks]
    problems = [p for p in review.open_problems if p.kind in kinds and asset in p.assets and check.shows(p)]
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
    ui_url = review.overview.config.operations.ui_url
    description = "\n\n".join(_explain(problem, ui_url) for problem in problems)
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


def _explain(problem: Problem, ui_url: str) -> str:
    """The UI reads it as Markdown. The job's link is here because a long one in the metadata widens the page."""
    paragraphs = (
        f"{_escape(problem.headline)}. {_escape(problem.cause)} Since {format_time(problem.since)}.",
        problem.last_error and f"Last error: {_quote(problem.last_error)}",
        problem.remedy,
        *(f"[Open {job.name} in the Launchpad]({ui_url}{job.path})" for job in problem.jobs),
    )
    return "\n\n".join(str(paragraph) for paragraph in paragraphs if paragraph)


def _escape(text: str) -> str:
    """No backslash keeps an address from becoming a link, but an invisible word joiner inside it does."""
    return _ADDRESS_JOINT.sub("\u2060", _MARKDOWN_PUNCTUATION.sub(r"\\\g<0>", text))


def _quote(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}"
