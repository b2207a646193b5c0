"""`ingest status`."""

from typing import Annotated, Any

import msgspec
import typer
from rich import box
from rich.table import Table
from rich.text import Text

from ingestion_assets.cli.console import connect, find_environment, stdout
from ingestion_assets.operations.alerts import read_shared_outbox
from ingestion_assets.operations.problems.model import Problem, Severity
from ingestion_assets.operations.problems.overview import Overview
from ingestion_assets.operations.problems.review import Review, list_problems_of, list_progress_notes, review_problems
from ingestion_assets.sweeps.status import PartitionStatus
from resources.config.loader import load_config
from resources.errors import ConfigError
from resources.packaged import read_version
from resources.redaction import printable
from resources.text import format_age

_STATE_STYLES = {
    "complete": "green",
    "running": "cyan",
    **dict.fromkeys(("failed", "records missing", "held"), "red"),
    **dict.fromkeys(("interrupted", "paused", "waiting", "rejected", "undone"), "yellow"),
}
_SEVERITY_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow", Severity.NOTICE: "bold"}
_PROBLEM_KEYS = ("kind", "subject", "severity", "title", "cause", "remedy", "since", "last_error", "run_id")


def show_status(as_json: Annotated[bool, typer.Option("--json", help="For scripts.")] = False) -> bool:
    """Returns whether nothing is stale, and no error is open."""
    config = load_config(find_environment())
    with connect(config.environment) as engine:
        review, outbox = review_problems(engine, config), read_shared_outbox(engine)
    overview = review.overview
    is_stale, codes = bool(overview.list_stale()), overview.codes
    is_well = not is_stale and all(problem.severity is not Severity.ERROR for problem in review.open_problems)
    if as_json:
        report = {
            "version": read_version(),
            "stale": is_stale,
            "problems": [{key: getattr(problem, key) for key in _PROBLEM_KEYS} for problem in review.open_problems],
            "partitions": [_describe(status, review) for status in overview.partitions],
            "codes": vars(codes.backlog) | {"stale": codes.is_stale, "paused": bool(codes.pause)},
            "undelivered_alerts": len(outbox.pending),
        }
        print(msgspec.json.format(msgspec.json.encode(report)).decode())
        return is_well
    if overview.partitions:
        _show_table(overview)
    if config.marking or codes.backlog.codes or codes.backlog.inbox:
        _show_backlog(overview)
    elif not overview.partitions:
        stdout.print(f"{config.environment.config_path} declares no sources yet.")
    for problem in review.distinct_problems:
        _show_problem(problem)
    if undelivered := outbox.describe_undelivered():
        stdout.print(undelivered, style="red")
    return is_well


def _describe(status: PartitionStatus, review: Review) -> dict[str, Any]:
    """`state` is the sweep's, as it is stored. `condition` is the table's word."""
    stored_state = status.latest.state if status.latest else "never run"
    problems = [" ".join([f"{p.headline}.", *_explain(p)]) for p in list_problems_of(status.partition, review)]
    return {
        **vars(status.partition),
        "state": stored_state if status.is_configured else status.state,
        "condition": status.state,
        "shortfall": status.completed and status.completed.shortfall,
        "stale": status.is_stale,
        "paused": status.is_paused,
        "pause": status.pause,
        "due_at": status.lateness and status.lateness.due_at,
        "held": status.held,
        "notes": problems + _list_notes(status, review.overview),
        "latest_sweep": status.latest,
        "last_completed_sweep": status.completed,
    }


def _list_notes(status: PartitionStatus, overview: Overview) -> list[str]:
    notes = list_progress_notes(status, overview)
    if status.is_configured:
        try:
            overview.config.sources[status.partition.source].get_credential(status.partition.credential)
        except ConfigError as error:
            notes.append(str(error))
    return notes


def _show_table(overview: Overview) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column in ("Partition", "State", "Records", "Last complete"):
        table.add_column(column, overflow="fold", justify="right" if column == "Records" else "left")
    for status in overview.partitions:
        state, sweep = status.state, status.latest
        records = f"{sweep.records:,}" if sweep else ""
        if sweep and status.unfinished and sweep.expected_records:
            records += f" of {max(sweep.expected_records, sweep.records):,}"
        table.add_row(
            str(status.partition),
            Text(f"{state}, stale", "red") if status.is_stale else Text(state, _STATE_STYLES.get(state, "dim")),
            records,
            format_age(status.completed_at) if status.completed_at else "never",
        )
    stdout.print(table, soft_wrap=False)
    for status in overview.partitions:
        for note in _list_notes(status, overview):
            stdout.print(printable(f"{status.partition}: {note}"))


def _show_backlog(overview: Overview) -> None:
    backlog = overview.codes.backlog
    stdout.print(
        f"Marking codes: {backlog.codes:,} in all; {backlog.new:,} new, {backlog.due:,} due again, "
        f"{backlog.processing:,} being checked, {backlog.inbox:,} in the inbox."
    )
    notes = (
        ", ".join(f"{count:,} {status}" for status, count in backlog.by_status.items()),
        backlog.untracked and f"{backlog.untracked:,} are untracked.",
        backlog.oldest_due_at and f"The oldest check fell due {format_age(backlog.oldest_due_at)}.",
    )
    for note in filter(None, notes):
        stdout.print(f"  {printable(str(note))}")


def _show_problem(problem: Problem) -> None:
    stdout.print(f"\n{problem.severity.capitalize()}: {problem.title}", style=_SEVERITY_STYLES[problem.severity])
    for line in _explain(problem):
        stdout.print(f"  {line}")


def _explain(problem: Problem) -> list[str]:
    last_error = [f"Last error: {problem.last_error}"] if problem.last_error else []
    return [f"{problem.cause} {problem.describe_start()}", *last_error, problem.remedy]
