"""`ingest quote`."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from ingestion_assets.cli.console import check_encoding, connect, find_environment, stderr, stdout
from ingestion_assets.offers.matching.articles import Brands
from ingestion_assets.offers.quotes.buyer_list import read_list
from ingestion_assets.offers.quotes.pricing import quote_lines
from ingestion_assets.offers.quotes.report import SUFFIXES, QuoteRow, add_up, make_row, write_quote
from ingestion_assets.offers.quotes.status import Status
from ingestion_assets.offers.refresh import refresh_offers
from resources.config.loader import load_config
from resources.errors import ConfigError
from resources.redaction import printable, shorten
from resources.text import format_count

_TITLES = ("line", "article", "quantity", "source", "sku", "unit_price", "total", "runner_up", "age", "note")
_NUMBERS = ("line", "quantity", "unit_price", "total")
_VAT = {"included": "with VAT", "excluded": "without VAT", "unknown": "(VAT not stated)"}


def quote_file(
    file: Annotated[Path, typer.Argument(help="Articles or barcodes, and perhaps brands and quantities.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a .xlsx, .csv or .jsonl file.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of a text file, if it is misread.")] = None,
) -> None:
    if out and out.suffix.lower() not in SUFFIXES:
        raise ConfigError(f"{out} has no format that a quote can be written in. End it in .xlsx, .csv or .jsonl.")
    check_encoding(encoding)
    lines, warnings = read_list(file, encoding)
    if out and out.exists() and out.samefile(file):
        raise ConfigError(f"The quote would replace your list, {file}. Give --out another name.")
    config = load_config(find_environment())
    with connect(config.environment) as engine:
        refresh_offers(engine, config)
        rows = list(map(make_row, quote_lines(engine, lines, Brands.from_config(config.offers.brand_aliases))))
    for warning in warnings:
        stderr.print(f"Warning: {printable(warning)}", style="yellow")
    if out:
        write_quote(out, rows, warnings)
        stdout.print(f"Wrote {format_count(len(rows), 'line')} to {out}.")
    else:
        _print_rows(rows)
    _print_totals(rows)


def _print_rows(rows: Sequence[QuoteRow]) -> None:
    """A table that fits itself to the terminal would cut articles and prices. The notes follow it in full."""
    table = [_TITLES, *map(_list_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        padded = zip(_TITLES, cells, widths, strict=True)
        text = "  ".join(cell.rjust(width) if title in _NUMBERS else cell.ljust(width) for title, cell, width in padded)
        print(text.rstrip())
    print()
    if notes := [f"Line {row.line}: {printable(row.note)}" for row in rows if row.note]:
        print(*notes, "", sep="\n")


def _list_cells(row: QuoteRow) -> tuple[str, ...]:
    cells = (
        str(row.line),
        row.article,
        None if row.quantity is None else f"{row.quantity:f} {row.unit or ''}",
        row.source,
        row.sku,
        _format_money(row.unit_price),
        _format_money(row.total),
        row.runner_up and f"{row.runner_up} {_format_money(row.runner_up_total)}",
        row.age,
        row.status if row.status != Status.OK else row.note and "see below",
    )
    return tuple(shorten(cell or "", 80) for cell in cells)


def _format_money(amount: Decimal | None) -> str:
    if amount is None:
        return ""
    whole, _, part = f"{amount:.6f}".partition(".")
    return f"{whole}.{part.rstrip('0'):0<2}"


def _print_totals(rows: Sequence[QuoteRow]) -> None:
    for total in add_up(rows):
        money = f"{total.total} {printable(total.currency or '(currency not stated)')} {_VAT[total.vat or 'unknown']}"
        stdout.print(f"Total: {money}, for {total.lines:,} of {format_count(len(rows), 'line')}.", style="bold")
    if doubtful := sum(row.status == Status.CHECK for row in rows):
        stdout.print(f"In the total, but with a doubt to check: {format_count(doubtful, 'line')}.")
    if left_out := Counter(row.status for row in rows if row.total is None):
        stdout.print(f"Not quoted: {', '.join(f'{count:,} {status}' for status, count in left_out.items())}.")
