"""`ingest status`."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from rich import box
from rich.table import Table
from rich.text import Text

from ingestion_assets.cli.context import connect, find_environment, stdout
from ingestion_assets.monitoring.backlog import Backlog, read_backlog
from ingestion_assets.monitoring.status import AWAITING_CATALOG, PartitionStatus, read_statuses
from resources.config.loader import load_config
from resources.config.source import Config
from resources.errors import ConfigError
from resources.redaction import printable

_STYLES = {"complete": "green", "running": "cyan", "failed": "red", "interrupted": "yellow", "paused": "yellow"}


def show_status(*, as_json: bool) -> bool:
    """Returns whether nothing is stale."""
    config = load_config(find_environment())
    with connect(config.environment) as engine:
        statuses = list(read_statuses(engine, config).values())
        backlog = read_backlog(engine)
    is_stale = any(status.is_stale for status in statuses)
    if as_json:
        report = {"stale": is_stale, "partitions": [_describe(status, config) for status in statuses], "codes": backlog}
        print(msgspec.json.format(msgspec.json.encode(report)).decode())
        return not is_stale
    if statuses:
        _show_table(statuses, config)
    if config.marking or backlog.codes or backlog.inbox:
        _show_backlog(backlog)
    elif not statuses:
        stdout.print(f"{config.environment.config_path} declares no sources yet.")
    return not is_stale


def _describe(status: PartitionStatus, config: Config) -> dict[str, Any]:
    return {
        **vars(status.scope),
        "state": _get_state(status),
        "stale": status.is_stale,
        "due_at": status.due_at,
        "held": status.held,
        "notes": _list_notes(status, config),
        "latest_sweep": status.latest,
        "last_completed_sweep": status.completed,
    }


def _get_state(status: PartitionStatus) -> str:
    if not status.is_configured:
        return "not in config"
    return status.latest.state if status.latest else "never run"


def _list_notes(status: PartitionStatus, config: Config) -> list[str]:
    notes = []
    if status.is_stale and status.due_at:
        notes.append(f"Stale: it was due {_describe_age(status.due_at)}.")
    if status.is_configured:
        try:
            config.sources[status.scope.source].get_credential(status.scope.credential)
        except ConfigError as error:
            notes.append(str(error))
    if sweep := status.unfinished:
        if sweep.not_before:
            notes.append(f"It waits until {sweep.not_before.astimezone():%Y-%m-%d %H:%M:%S %Z}.")
        if sweep.message and not status.awaits_catalog:
            notes.append(sweep.message.removeprefix(f"{status.scope}, "))
    if status.awaits_catalog:
        notes.append(AWAITING_CATALOG)
    if status.held:
        notes.append(f"{status.held:,} missing rows are held. If they are really gone, run `ingest approve`.")
    if status.completed and status.completed.quarantined:
        notes.append(f"{status.completed.quarantined:,} quarantined. See the view ingest.quarantine.")
    return notes


def _show_table(statuses: list[PartitionStatus], config: Config) -> None:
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
            str(status.scope),
            Text(f"{state}, stale", "red") if status.is_stale else Text(state, _STYLES.get(state, "dim")),
            records,
            _describe_age(completed_at) if completed_at else "never",
        )
    stdout.print(table, soft_wrap=False)
    for status in statuses:
        for note in _list_notes(status, config):
            stdout.print(printable(f"{status.scope}: {note}"))


def _show_backlog(backlog: Backlog) -> None:
    stdout.print(
        f"Marking codes: {backlog.codes:,} in all; {backlog.new:,} new, {backlog.due:,} due again, "
        f"{backlog.processing:,} being checked, {backlog.inbox:,} in the inbox."
    )
    notes = (
        ", ".join(f"{codes:,} {status}" for status, codes in backlog.by_status.items()),
        backlog.oldest_due_at and f"The oldest check fell due {_describe_age(backlog.oldest_due_at)}.",
        backlog.errors and f"{backlog.errors:,} in ERROR. See the view ingest.marking_errors.",
        backlog.held
        and f"{backlog.held:,} vanished and are held. If they are really gone, run `ingest codes approve`.",
    )
    for note in filter(None, notes):
        stdout.print(f"  {note}")


def _describe_age(moment: datetime) -> str:
    seconds = max((datetime.now(UTC) - moment).total_seconds(), 0)
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"
