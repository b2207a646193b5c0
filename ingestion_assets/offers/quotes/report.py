"""A quote as rows and totals, and as a file."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from ingestion_assets.offers.quotes.pricing import QuotedLine, format_number
from ingestion_assets.offers.quotes.status import Status
from resources.files.local import replacing
from resources.formats.writers import (
    MONEY,
    UNIT_PRICE,
    SheetColumn,
    Table,
    write_csv,
    write_json_lines,
    write_workbook,
)
from resources.text import format_duration, format_time

SUFFIXES = (".xlsx", ".csv", ".jsonl")

_NUMBER_FORMATS = {"unit_price": UNIT_PRICE, "total": MONEY, "runner_up_total": MONEY}


class QuoteRow(NamedTuple):
    line: int
    article: str | None
    brand: str | None
    name: str | None
    quantity: Decimal | None
    unit: str | None
    source: str | None = None
    sku: str | None = None
    order_quantity: Decimal | None = None
    order_unit: str | None = None
    unit_price: Decimal | None = None
    total: Decimal | None = None
    currency: str | None = None
    vat: str | None = None
    status: str = Status.OK
    note: str | None = None
    runner_up: str | None = None
    runner_up_total: Decimal | None = None
    stock: Decimal | None = None
    age: str | None = None
    confirmed_at: datetime | None = None
    credential: str | None = None


class Total(NamedTuple):
    source: str
    lines: int
    total: Decimal | None = None
    currency: str | None = None
    vat: str | None = None


def make_row(line: QuotedLine) -> QuoteRow:
    item = line.item
    row = QuoteRow(
        line.number,
        item.article or item.barcode or None,
        item.brand or None,
        line.name or item.name or None,
        None if line.status is Status.UNREADABLE and not item.quantity else _trim(item.quantity or Decimal(1)),
        item.unit or None,
        status=line.status.value,
        note=line.note or None,
    )
    if line.choice is None:
        return row
    best, runner_up, _ = line.choice
    return row._replace(
        source=best.price.source,
        sku=best.price.sku,
        order_quantity=_trim(best.quantity),
        order_unit=best.basis.unit,
        unit_price=_trim(best.unit_price),
        total=best.total,
        currency=best.basis.currency,
        vat=best.basis.vat,
        runner_up=runner_up.price.source if runner_up else None,
        runner_up_total=runner_up.total if runner_up else None,
        stock=None if best.stock is None else _trim(best.stock),
        age=format_duration((datetime.now(UTC) - best.price.confirmed_at).total_seconds()),
        confirmed_at=best.price.confirmed_at,
        credential=best.price.credential,
    )


def add_up(rows: Sequence[QuoteRow], *, by_source: bool = False) -> list[Total]:
    """Money in different currencies, or with and without VAT, is never added together."""
    groups: dict[tuple[str, str | None, str | None], list[Decimal]] = defaultdict(list)
    for row in rows:
        if row.source and row.total is not None:
            groups[row.source if by_source else "Total", row.currency, row.vat].append(row.total)
    return [
        Total(source, len(totals), sum(totals, Decimal(0)), currency, vat)
        for (source, currency, vat), totals in sorted(groups.items(), key=lambda group: group[0][0])
    ]


def write_quote(file: Path, rows: Sequence[QuoteRow], warnings: Sequence[str]) -> None:
    with replacing(file) as draft:
        if file.suffix.lower() == ".xlsx":
            write_workbook(draft, *_lay_out(rows, warnings))
        else:
            (write_csv if file.suffix.lower() == ".csv" else write_json_lines)(draft, QuoteRow._fields, rows)


def _lay_out(rows: Sequence[QuoteRow], warnings: Sequence[str]) -> tuple[Table, Table]:
    """The totals have a sheet of their own, so that the first can be sorted, summed and read by a program."""
    totals = [*add_up(rows, by_source=True), *add_up(rows)]
    if left_out := sum(row.total is None for row in rows):
        totals.append(Total("Not in the total", left_out))
    remarks = ["", f"Quoted at {format_time(datetime.now(UTC))}.", *warnings]
    footer = [(remark or None, None, None, None, None) for remark in remarks]
    return (
        Table("Quote", _list_columns(QuoteRow._fields), rows, lambda row: row.status != Status.OK),
        Table("Totals", _list_columns(Total._fields), [*totals, *footer]),
    )


def _list_columns(titles: Sequence[str]) -> list[SheetColumn]:
    return [SheetColumn(title, _NUMBER_FORMATS.get(title, "General"), title in ("name", "note")) for title in titles]


def _trim(number: Decimal) -> Decimal:
    return Decimal(format_number(number))
