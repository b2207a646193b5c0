"""A quote as rows and totals, and as a file."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from ingestion_assets.offers.quotes.pricing import QuotedLine, format_number
from ingestion_assets.offers.quotes.status import Status
from ingestion_assets.offers.quotes.suggestions import Suggestion, format_suggestions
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
from resources.redaction import printable
from resources.text import format_count, format_duration, format_time

SUFFIXES = (".xlsx", ".csv", ".jsonl")

_NUMBER_FORMATS = {"list_price": UNIT_PRICE, "unit_price": UNIT_PRICE, "total": MONEY, "runner_up_total": MONEY}
_LONG_TEXTS = ("asked_name", "name", "note", "suggestions")
_VAT = {"included": "with VAT", "excluded": "without VAT", "unknown": "(VAT not stated)"}


class QuoteRow(NamedTuple):
    line: int
    article: str | None
    brand: str | None
    asked_name: str | None
    name: str | None
    product_brand: str | None
    quantity: Decimal | None
    unit: str | None
    source: str | None = None
    sku: str | None = None
    order_quantity: Decimal | None = None
    order_unit: str | None = None
    list_price: Decimal | None = None
    discount_percent: Decimal | None = None
    unit_price: Decimal | None = None
    total: Decimal | None = None
    currency: str | None = None
    vat: str | None = None
    status: str = Status.OK
    note: str | None = None
    suggestions: Sequence[Suggestion] = ()
    runner_up: str | None = None
    runner_up_total: Decimal | None = None
    stock: Decimal | None = None
    age: str | None = None
    as_of: datetime | None = None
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
        item.name or None,
        line.product.name if line.product else None,
        line.product.brand if line.product else None,
        None if line.status is Status.UNREADABLE and not item.quantity else _trim(item.quantity or Decimal(1)),
        item.unit or None,
        status=line.status.value,
        note=line.note or None,
        suggestions=line.suggestions,
    )
    if line.choice is None:
        return row
    best, runner_up, *_ = line.choice
    discount = best.price.discount_percent
    return row._replace(
        name=best.price.name or row.name,
        product_brand=best.price.brand or row.product_brand,
        source=best.price.source,
        sku=best.price.sku,
        order_quantity=_trim(best.quantity),
        order_unit=best.basis.unit,
        list_price=None if discount is None else _trim(best.list_price),
        discount_percent=None if discount is None else _trim(discount),
        unit_price=_trim(best.unit_price),
        total=best.total,
        currency=best.basis.currency,
        vat=best.basis.vat,
        runner_up=runner_up.price.source if runner_up else None,
        runner_up_total=runner_up.total if runner_up else None,
        stock=None if best.stock is None else _trim(best.stock),
        age=format_duration((datetime.now(UTC) - best.price.as_of).total_seconds()),
        as_of=best.price.as_of,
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


def describe_totals(rows: Sequence[QuoteRow]) -> Iterator[str]:
    for total in add_up(rows):
        money = f"{total.total} {printable(total.currency or '(currency not stated)')} {_VAT[total.vat or 'unknown']}"
        yield f"Total: {money}, for {total.lines:,} of {format_count(len(rows), 'line')}."


def describe_statuses(rows: Sequence[QuoteRow]) -> Iterator[str]:
    for source, count in Counter(row.source for row in rows if row.status == Status.TO_ORDER).items():
        yield f"To order from {source}, which does not publish its stock: {format_count(count, 'line')}."
    if doubtful := sum(row.status == Status.CHECK for row in rows):
        yield f"In the total, but with a doubt to check: {format_count(doubtful, 'line')}."
    if left_out := Counter(row.status for row in rows if row.total is None):
        yield f"Not quoted: {', '.join(f'{count:,} {status}' for status, count in left_out.items())}."
    if any(row.suggestions for row in rows):
        yield "To accept a suggestion, write its source/sku as the line's article, and quote again."


def write_quote(file: Path, rows: Sequence[QuoteRow], warnings: Sequence[str]) -> None:
    with replacing(file) as draft:
        if file.suffix.lower() == ".xlsx":
            write_workbook(draft, *_lay_out(rows, warnings))
        elif file.suffix.lower() == ".csv":
            write_csv(draft, QuoteRow._fields, map(_list_cells, rows))
        else:
            objects = (_list_values(row, [each._asdict() for each in row.suggestions]) for row in rows)
            write_json_lines(draft, QuoteRow._fields, objects)


def _list_cells(row: QuoteRow) -> list[object]:
    return _list_values(row, format_suggestions(row.suggestions, (row.article, row.sku)) or None)


def _list_values(row: QuoteRow, suggestions: object) -> list[object]:
    return list((row._asdict() | {"suggestions": suggestions}).values())


def _lay_out(rows: Sequence[QuoteRow], warnings: Sequence[str]) -> tuple[Table, Table]:
    """The totals have a sheet of their own, so that the first can be sorted, summed and read by a program."""
    totals = [*add_up(rows, by_source=True), *add_up(rows)]
    if left_out := sum(row.total is None for row in rows):
        totals.append(Total("Not in the total", left_out))
    remarks = ["", f"Quoted at {format_time(datetime.now(UTC))}.", *describe_statuses(rows), *warnings]
    footer = [(remark or None, None, None, None, None) for remark in remarks]
    status, fine = QuoteRow._fields.index("status"), (Status.OK, Status.TO_ORDER)
    return (
        Table("Quote", _list_columns(QuoteRow._fields), map(_list_cells, rows), lambda row: row[status] not in fine),
        Table("Totals", _list_columns(Total._fields), [*totals, *footer]),
    )


def _list_columns(titles: Sequence[str]) -> list[SheetColumn]:
    return [SheetColumn(title, _NUMBER_FORMATS.get(title, "General"), title in _LONG_TEXTS) for title in titles]


def _trim(number: Decimal) -> Decimal:
    return Decimal(format_number(number))
