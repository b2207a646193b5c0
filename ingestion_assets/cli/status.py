"""`ingest status`."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import msgspec
from rich import box
from rich.table import Table
from rich.text import Text

from ingestion_assets.cli.context import connect, find_environment, stdout
from ingestion_assets.operations.alerts.storage import read_shared_book
from ingestion_assets.operations.problems.overview import Overview, read_overview
from ingestion_assets.runs.lateness import spell_duration
from ingestion_assets.runs.pauses import CODES, describe_pause
from ingestion_assets.sweeps.status import AWAITING_CATALOG, PartitionStatus
from resources.config.loader import load_config
from resources.errors import ConfigError
from resources.redaction import printable

_STYLES = {"complete": "green", "running": "cyan", "failed": "red", "interrupted": "yellow", "paused": "yellow"}


def show_status(*, as_json: bool) -> bool:
    """Returns whether nothing is stale."""
    config = load_config(find_environment())
    with connect(config.environment) as engine:
        overview, book = read_overview(engine, config), read_shared_book(engine)
    is_stale, codes = bool(overview.list_stale()), overview.codes
    if as_json:
        report = {
            "stale": is_stale,
            "partitions": [_describe(status, overview) for status in overview.partitions],
            "codes": vars(codes.backlog) | {"stale": codes.is_stale, "paused": codes.is_paused},
            "undelivered_alerts": len(book.outbox),
        }
        print(msgspec.json.format(msgspec.json.encode(report)).decode())
        return not is_stale
    if overview.partitions:
        _show_table(overview)
    if config.marking or codes.backlog.codes or codes.backlog.inbox:
        _show_backlog(overview)
    elif not overview.partitions:
        stdout.print(f"{config.environment.config_path} declares no sources yet.")
    if undelivered := book.describe_undelivered():
        stdout.print(undelivered, style="red")
    return not is_stale


def _describe(status: PartitionStatus, overview: Overview) -> dict[str, Any]:
    return {
        **vars(status.partition),
        "state": _get_state(status),
        "stale": status.is_stale,
        "paused": status.is_paused,
        "due_at": status.lateness and status.lateness.due_at,
        "held": status.held,
        "notes": _list_notes(status, overview),
        "latest_sweep": status.latest,
        "last_completed_sweep": status.completed,
    }


def _get_state(status: PartitionStatus) -> str:
    if not status.is_configured:
        return "not in config"
    return status.latest.state if status.latest else "never run"


def _list_notes(status: PartitionStatus, overview: Overview) -> list[str]:
    notes = []
    if status.is_stale:
        notes.append(f"Stale: {status.lateness}.")
    if status.is_paused:
        notes.append(describe_pause(status.partition.source))
    sweep, message = status.unfinished, overview.find_failure([str(status.partition)])
    if sweep and not status.awaits_catalog:
        notes.append(
            replace(sweep, waiting_for=None).describe_progress() if sweep.message else sweep.describe_progress()
        )
        if sweep.not_before and sweep.not_before > datetime.now(UTC):
            notes.append(f"It waits until {sweep.not_before.astimezone():%Y-%m-%d %H:%M:%S %Z}.")
        message = sweep.message or message
    if status.is_configured:
        try:
            overview.config.sources[status.partition.source].get_credential(status.partition.credential)
        except ConfigError as error:
            message = str(error)
    if message and message not in notes:
        notes.append(message.removeprefix(f"{status.partition}, "))
    if status.awaits_catalog:
        notes.append(AWAITING_CATALOG)
    if status.held:
        notes.append(f"{status.held:,} missing rows are held. If they are really gone, run `ingest approve`.")
    if status.completed and status.completed.quarantined:
        notes.append(f"{status.completed.quarantined:,} quarantined. See the view ingest.quarantine.")
    return notes


def _show_table(overview: Overview) -> None:
    statuses = overview.partitions
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column in ("Partition", "State", "Records", "Last complete"):
        table.add_column(column, overflow="fold", justify="right" if column == "Records" else "left")
    for status in statuses:
        state, sweep = _get_state(status), status.latest
        records = f"{sweep.records:,}" if sweep else ""
        if sweep and status.unfinished and sweep.expected_records:
            records += f" of {max(sweep.expected_records, sweep.records):,}"
        completed_at = status.completed.finished_at if status.completed else None
        table.add_row(
            str(status.partition),
            Text(f"{state}, stale", "red") if status.is_stale else Text(state, _STYLES.get(state, "dim")),
            records,
            _describe_age(completed_at) if completed_at else "never",
        )
    stdout.print(table, soft_wrap=False)
    for status in statuses:
        for note in _list_notes(status, overview):
            stdout.print(printable(f"{status.partition}: {note}"))


def _show_backlog(overview: Overview) -> None:
    codes, backlog = overview.codes, overview.codes.backlog
    stdout.print(
        f"Marking codes: {backlog.codes:,} in all; {backlog.new:,} new, {backlog.due:,} due again, "
        f"{backlog.processing:,} being checked, {backlog.inbox:,} in the inbox."
    )
    notes = (
        ", ".join(f"{count:,} {status}" for status, count in backlog.by_status.items()),
        codes.is_stale and f"Stale: {codes.lateness}.",
        codes.is_paused and describe_pause(CODES),
        printable(overview.find_failure([CODES]) or ""),
        backlog.oldest_due_at and f"The oldest check fell due {_describe_age(backlog.oldest_due_at)}.",
        backlog.errors and f"{backlog.errors:,} in ERROR. See the view ingest.marking_errors.",
        backlog.held
        and f"{backlog.held:,} vanished and are held. If they are really gone, run `ingest codes approve`.",
    )
    for note in filter(None, notes):
        stdout.print(f"  {note}")


def _describe_age(moment: datetime) -> str:
    return f"{spell_duration((datetime.now(UTC) - moment).total_seconds())} ago"
