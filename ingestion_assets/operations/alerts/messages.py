"""The words of an alert."""

from ingestion_assets.operations.alerts.delivery import Message
from ingestion_assets.operations.problems.model import Ending, Problem
from ingestion_assets.runs.words import format_duration
from resources.config.operations import Operations
from resources.redaction import shorten

_QUOTED_CHARACTERS = 700
_LOOK_ALIKES = str.maketrans("@<>[]", "＠‹›［］")


def write_alert(problem: Problem, operations: Operations) -> Message:
    return Message(f"Alert: {problem.title}", _explain(problem, operations), "failure")


def write_reminder(problem: Problem, operations: Operations) -> Message:
    return Message(f"Reminder: {problem.title}", _explain(problem, operations), "warning")


def write_closing(title: str, reason: str) -> Message:
    return Message(f"Closed: {title}", f"It did not recover. {_quote(reason)}", "info")


def write_recovery(problem: Problem, ending: Ending, seconds: float, operations: Operations) -> Message:
    settled = f" It has not come back in {format_duration(ending.settle_seconds)}." if ending.settle_seconds else ""
    body = f"It lasted {format_duration(seconds)}.{settled}\n{operations.ui_url}{problem.path}"
    return Message(f"Recovered: {ending.text}", body, "success")


def _explain(problem: Problem, operations: Operations) -> str:
    lines = (
        f"{_quote(problem.cause)} {problem.describe_start()}",
        problem.last_error and f"Last error: {_quote(problem.last_error)}",
        problem.remedy,
        operations.ui_url + problem.path,
        operations.status_url and f"Everything at a glance: {operations.status_url}",
    )
    return "\n".join(filter(None, lines))


def _quote(text: str) -> str:
    """A supplier's words must not become a link, a mention or markup in someone's chat."""
    return shorten(text, _QUOTED_CHARACTERS).translate(_LOOK_ALIKES)
