"""What the readers of files give: an entry for each text that should be a code, and its place in a UPD."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import msgspec


@dataclass
class InvoiceHeader:
    """What a UPD says of itself. Other imports have none of it."""

    document_number: str | None = None
    document_date: date | None = None
    seller_inn: str | None = None
    seller_name: str | None = None
    buyer_inn: str | None = None
    buyer_name: str | None = None


@dataclass(eq=False)
class Invoice:
    name: str
    header: InvoiceHeader


@dataclass(eq=False)
class InvoiceLine:
    line: int
    product_name: str | None
    quantity: Decimal | None
    unit_code: str | None
    """By OKEI, the classifier of units."""
    marked_quantity: Decimal | None
    """How many marked units that quantity is, if the line says so."""


class Entry(msgspec.Struct, frozen=True, gc=False):
    file: str
    line: int
    text: str
    problem: str | None = None
    invoice: Invoice | None = None
    invoice_line: InvoiceLine | None = None
    box: str | None = None
    """The package that the invoice puts it in."""
