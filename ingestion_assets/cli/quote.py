"""`ingest quote`."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from ingestion_assets.cli.console import check_encoding, connect, find_environment, stderr, stdout
from ingestion_assets.offers.quotes.buyer_list import read_list
from ingestion_assets.offers.quotes.quote import quote_lines
from ingestion_assets.offers.quotes.report import SUFFIXES, QuoteRow, describe_statuses, describe_totals, write_quote
from resources.config.loader import load_config
from resources.errors import ConfigError
from resources.redaction import printable, shorten
from resources.text import format_count

_TITLES = (
    *("line", "article", "quantity", "source", "sku", "unit_price", "total", "discount", "runner_up", "age", "status"),
    *("asked_name", "product"),
)
_NUMBERS = ("line", "quantity", "unit_price", "total")
_OPTIONAL = ("discount", "asked_name")


def quote_file(
    file: Annotated[Path, typer.Argument(help="An order, a specification, a bill of materials or a quote.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a .xlsx, .csv or .jsonl file.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of a text file, if it is misread.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=TITLE", help="The column of article, barcode, brand, name, type, quantity or unit."
        ),
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="Of a workbook, if it is not the first with a list.")] = None,
) -> None:
    if out and out.suffix.lower() not in SUFFIXES:
        raise ConfigError(f"{out} has no format that a quote can be written in. End it in .xlsx, .csv or .jsonl.")
    check_encoding(encoding)
    lines, warnings = read_list(file, encoding, dict(map(_read_column, column or ())), sheet)
    if out and out.exists() and out.samefile(file):
        raise ConfigError(f"The quote would replace your list, {file}. Give --out another name.")
    config = load_config(find_environment())
    with connect(config.environment) as engine:
        rows = quote_lines(engine, config, lines)
    for warning in warnings:
        stderr.print(f"Warning: {printable(warning)}", style="yellow")
    if out:
        write_quote(out, rows, warnings)
        stdout.print(f"Wrote {format_count(len(rows), 'line')} to {out}.")
    else:
        _print_rows(rows)
    for total in describe_totals(rows):
        stdout.print(total, style="bold")
    for sentence in describe_statuses(rows):
        stdout.print(sentence)


def _read_column(option: str) -> tuple[str, str]:
    field, equals, title = option.partition("=")
    if not equals:
        raise ConfigError(f'--column {option} names no title. Write it like --column "article=Part number".')
    return field.strip().lower(), title.strip()


def _print_rows(rows: Sequence[QuoteRow]) -> None:
    """A table that fits itself to the terminal would cut articles and prices. The notes follow it in full."""
    columns = zip(_TITLES, *map(_list_cells, rows), strict=True)
    padded = [_pad(cells) for cells in columns if cells[0] not in _OPTIONAL or any(cells[1:])]
    for cells in zip(*padded, strict=True):
        print("  ".join(cells).rstrip())
    print()
    if notes := [note for row in rows for note in _list_notes(row)]:
        print(*notes, "", sep="\n")


def _pad(cells: Sequence[str]) -> list[str]:
    width = max(map(len, cells))
    return [cell.rjust(width) if cells[0] in _NUMBERS else cell.ljust(width) for cell in cells]


def _list_notes(row: QuoteRow) -> list[str]:
    note = [f"Line {row.line}: {printable(row.note)}"] if row.note else []
    return [*note, *(f"  Perhaps {suggestion.describe()}" for suggestion in row.suggestions)]


def _list_cells(row: QuoteRow) -> tuple[str, ...]:
    cells = (
        str(row.line),
        row.article,
        None if row.quantity is None else f"{row.quantity:f} {row.unit or ''}",
        row.source,
        row.sku,
        _format_money(row.unit_price),
        _format_money(row.total),
        None if row.discount_percent is None else f"{row.discount_percent:f}% off {_format_money(row.list_price)}",
        row.runner_up and f"{row.runner_up} {_format_money(row.runner_up_total)}",
        row.age,
        row.status,
    )
    names = (row.asked_name, ", ".join(filter(None, [row.product_brand, row.name])))
    return (*(shorten(cell or "", 80) for cell in cells), *(shorten(name or "", 50) for name in names))


def _format_money(amount: Decimal | None) -> str:
    if amount is None:
        return ""
    whole, _, part = f"{amount:.6f}".partition(".")
    return f"{whole}.{part.rstrip('0'):0<2}"
