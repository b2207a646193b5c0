"""`ingest preview`."""

import json
import time
from collections import defaultdict
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from rich import box
from rich.table import Table

from ingestion_assets.cli.console import SourceName, connect, load_config_to_fetch, stderr, stdout
from ingestion_assets.sweeps.preview import Sample, take_samples
from ingestion_assets.sweeps.records import read_records
from resources.connectors import open_connector
from resources.errors import ConfigError, IngestError, WaitRequiredError
from resources.http.recording import Recording
from resources.redaction import Secrets, explain_error, printable, shorten
from resources.settings.common import Kind
from resources.settings.source import Partition
from resources.sources.connector import Connector
from resources.sources.memory import SampleMemory
from resources.sources.rows import Price, Product, Stock

_ROWS_SHOWN = 10
_MAIN_COLUMNS = {"name", "amount", "quantity"}
ROW_TITLES = {Product: "products", Price: "prices", Stock: "stock"}


def show_preview(
    name: SourceName,
    kind: Annotated[Kind, typer.Option(case_sensitive=False, help="Products, or prices and stock.")] = "catalog",
    credential: Annotated[str | None, typer.Option(metavar="REF", help="By default, the first.")] = None,
    *,
    raw: Annotated[bool, typer.Option("--raw", help="Also save the requests and replies, without secrets.")] = False,
) -> None:
    config = load_config_to_fetch()
    source = config.get_source(name)
    partition = source.list_partitions(kind, credential)[0]
    memory = SampleMemory()
    with connect(config.environment) as engine, open_connector(source, partition, engine, memory) as connector:
        if kind == "commerce" and source.commerce_needs_catalog and not connector.catalog.count_skus():
            raise ConfigError(f"{partition} asks about the catalog's SKUs. Run `ingest sweep {name}` first.")
        connector.http.recording = recording = Recording() if raw else None
        try:
            for sample in take_samples(connector, memory, _wait):
                _show_sample(partition, connector, sample)
        except Exception as error:
            raise IngestError(explain_error(error, connector.credential.secrets)) from None
        finally:  # A failure is what the record is most wanted for.
            if recording:
                _save(recording.redact(connector.credential.secrets), Path(f"{name}-{kind}-raw.json"))


def _wait(wait: WaitRequiredError) -> None:
    stderr.print(f"{wait} Waiting until {wait.not_before.astimezone():%Y-%m-%d %H:%M:%S %Z}; Ctrl-C gives up.")
    time.sleep(max((wait.not_before - datetime.now(UTC)).total_seconds(), 0))


def _show_sample(partition: Partition, connector: Connector, sample: Sample) -> None:
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    reading = read_records(connector, sample.records, sample.listing)
    bad = list(reading.bad.values())
    for row in chain.from_iterable(reading.rows):
        rows[ROW_TITLES[type(row)]].append(msgspec.structs.asdict(row))

    name = printable(f"{partition} {sample.listing}")
    stdout.print(f"{name}: the first page has {sample.record_count:,} records. Nothing was stored.")
    for title, values in rows.items():
        show_rows(title, values, connector.credential.secrets)
    if bad:
        stdout.print(f"{len(bad):,} would be quarantined:", style="yellow")
    for record in bad[:_ROWS_SHOWN]:
        stdout.print(f"  {record.reason} {shorten(record.payload.decode())}")
    stdout.print(_describe_next(sample))
    if sample.ending:
        stdout.print(printable(sample.ending))
    for warning in sample.warnings:
        stdout.print(f"Warning: {warning}", style="yellow")


def _save(exchanges: list[dict[str, Any]], path: Path) -> None:
    try:
        path.write_text(json.dumps(exchanges, ensure_ascii=False, indent=2), encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}. Run this in another folder.") from None
    stdout.print(
        f"Saved the exchange to {path}. It holds no secrets, but may hold your prices: read it before sharing."
    )


def show_rows(title: str, rows: list[dict[str, Any]], secrets: Secrets) -> None:
    filled = [column for column in rows[0] if any(row[column] not in (None, "", {}) for row in rows)]
    columns = [column for column in filled if column != "attributes"]
    table = Table(box=box.SIMPLE_HEAD, padding=0, title=title, title_justify="left")
    for column in columns:
        table.add_column(column, overflow="fold", min_width=len(column), no_wrap=column == "sku")
    for row in rows[:_ROWS_SHOWN]:
        table.add_row(*("" if row[c] is None else shorten(secrets.conceal(str(row[c])), 80) for c in columns))
    stdout.print(table, soft_wrap=False)
    if keys := sorted({key for row in rows for key in row.get("attributes", ())}):
        stdout.print(f"Kept in attributes: {shorten(secrets.conceal(', '.join(keys)), 500)}")
    for column in sorted(_MAIN_COLUMNS & rows[0].keys() - set(filled)):
        stdout.print(f"{column} is empty in every record. If the supplier sends it, check `fields`.", style="yellow")


def _describe_next(sample: Sample) -> str:
    following = sample.following
    if following.done or (sample.ending and following.listing != sample.listing):
        return "This is the last page. If there should be more, check `cursor`."
    if following.is_past_end:
        return "The totals say that this is the last page. A sweep asks for the next, to check that."
    position = printable(key) if isinstance(key := following.position[1], str) else f"page {key}"
    total = f" of {following.total_pages:,} pages" if following.total_pages else ""
    total += f", {following.total_records:,} records in all" if following.total_records else ""
    return f"Next: {f'{following.listing}, ' if following.listing else ''}{position}{total}."
