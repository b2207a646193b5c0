"""`ingest preview`."""

from collections import defaultdict
from itertools import islice
from typing import Any

import msgspec
from rich import box
from rich.table import Table

from ingestion_assets.cli.context import load_config_to_fetch, stdout
from ingestion_assets.sweeps.records import BadRecord, read_record
from resources.config.settings import Kind
from resources.cursors.boundary import PageBoundary
from resources.redaction import Secrets, printable, shorten
from resources.suppliers.connector import FetchRequest
from resources.suppliers.registry import open_connector
from resources.suppliers.rows import Product

_RECORDS_READ = 1000
_ROWS_SHOWN = 10
_MAIN_COLUMNS = {"name", "amount", "quantity"}


def show_preview(name: str, kind: Kind, ref: str | None) -> None:
    source = load_config_to_fetch().get_source(name)
    scope = source.list_scopes(kind, ref)[0]
    credential = source.get_credential(scope.credential)
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    bad: list[BadRecord] = []
    with open_connector(source, kind, credential) as connector:
        boundary = connector.strategy.initial()
        result = connector.fetch(FetchRequest(credential, boundary))
        for raw in islice(result.records, _RECORDS_READ):
            record = read_record(connector, raw, boundary.listing)
            if isinstance(record, BadRecord):
                bad.append(record)
                continue
            for row, _ in record.rows:
                rows["products" if isinstance(row, Product) else type(row).__name__.lower()].append(
                    msgspec.structs.asdict(row)
                )
        following = connector.strategy.advance(boundary, result.marker)

    stdout.print(f"{scope}: the first page has {result.marker.record_count:,} records. Nothing was stored.")
    for title, values in rows.items():
        _show_rows(title, values, credential.secrets)
    if bad:
        stdout.print(f"{len(bad):,} would be quarantined:", style="yellow")
    for record in bad[:_ROWS_SHOWN]:
        stdout.print(f"  {record.reason} {shorten(record.payload.decode())}")
    stdout.print(_describe_next(following))


def _show_rows(title: str, rows: list[dict[str, Any]], secrets: Secrets) -> None:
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
        stdout.print(f"{column} is empty in every record. Check `fields`.", style="yellow")


def _describe_next(following: PageBoundary) -> str:
    if following.done:
        return "This is the last page. If there should be more, check `cursor`."
    position = printable(following.token or following.revision or f"page {following.page_number}")
    total = f" of {following.total_pages:,} pages" if following.total_pages else ""
    total += f", {following.total_records:,} records in all" if following.total_records else ""
    return f"Next: {f'{following.listing}, ' if following.listing else ''}{position}{total}."
