"""The UPD, an electronic invoice: what it says of itself, its lines, and their codes.

Every reader of codes gives an `Entry` for each text that should be a code. A UPD's entries also have their place in it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import IO, Any

import msgspec

from resources.errors import ConfigError
from resources.formats import xml
from resources.formats.dates import read_day
from resources.formats.text import MAX_LINE_CHARACTERS
from resources.redaction import shorten

_CODE_ELEMENTS = ("КИЗ", "НомУпак")
_PARTIES = {"СвПрод": "seller", "СвПокуп": "buyer"}
_LONGEST_TEXT = 1000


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


def read_invoice(name: str, file: IO[bytes]) -> Iterator[Entry]:
    reader, has_codes = _InvoiceReader(name), False
    try:
        for path, element in xml.walk(file, _CODE_ELEMENTS):
            if entry := reader.read(path, element):
                has_codes = True
                yield entry
    except xml.XmlError as error:
        raise ConfigError(f"{name}: {error}") from None
    if not has_codes:
        yield Entry(name, 0, "", "the XML has no КИЗ, НомУпак or ИдентТрансУпак")


class _InvoiceReader:
    """Follows a UPD's elements in order, and knows which line and which box each code is in."""

    def __init__(self, name: str) -> None:
        self._invoice = Invoice(name, InvoiceHeader())
        self._line: InvoiceLine | None = None
        self._line_numbers: set[int] = set()
        self._groups = 0
        self._box: str | None = None
        self._box_depth = 0

    def read(self, path: xml.Path, element: dict[str, Any]) -> Entry | None:
        """The entry that the element holds, if any: a code, or the box that the codes inside it are in."""
        if len(path) <= self._box_depth:
            self._box = None
        if "СведТов" not in path:
            self._line = None
        if path[-1] in _CODE_ELEMENTS:
            return self._make_entry(element, "#text")
        self._note(path, element)
        if entry := self._make_entry(element, "@ИдентТрансУпак"):
            self._box, self._box_depth = entry.text, len(path)
        return entry

    def _make_entry(self, element: dict[str, Any], key: str) -> Entry | None:
        if text := element.get(key, "")[:MAX_LINE_CHARACTERS]:
            return Entry(self._invoice.name, element["#line"], text, None, self._invoice, self._line, self._box)
        return None

    def _note(self, path: xml.Path, attributes: dict[str, str]) -> None:
        if path[-1] == "СвСчФакт":
            # Format 5.01 has the first of each pair of names, and later ones the second.
            self._invoice.header.document_number = _read(attributes, "НомерСчФ", "НомерДок")
            self._invoice.header.document_date = read_day(_read(attributes, "ДатаСчФ", "ДатаДок"))
        elif path[-1] == "СведТов":
            self._start_line(attributes)
        elif path[-1] == "НомСредИдентТов" and self._line:
            self._count_marked(self._line, _parse_number(_read(attributes, "КолВедМарк")))
        elif "ИдСв" in path:
            self._note_party(path, attributes)

    def _start_line(self, attributes: dict[str, str]) -> None:
        given = _read(attributes, "НомСтр") or ""
        number = int(given) if re.fullmatch("[0-9]{1,6}", given) else len(self._line_numbers) + 1
        if number in self._line_numbers:  # Two lines under one number would be judged by one quantity.
            number = 1_000_000 + len(self._line_numbers) + 1
        self._line_numbers.add(number)
        quantity = _parse_number(_read(attributes, "КолТов"))
        self._line = InvoiceLine(number, _read(attributes, "НаимТов"), quantity, _read(attributes, "ОКЕИ_Тов"), None)
        self._groups = 0

    def _count_marked(self, line: InvoiceLine, marked: Decimal | None) -> None:
        """The sum is known only if every group of the line gives its own."""
        so_far = line.marked_quantity if self._groups else Decimal(0)
        line.marked_quantity = None if so_far is None or marked is None else so_far + marked
        self._groups += 1

    def _note_party(self, path: xml.Path, attributes: dict[str, str]) -> None:
        party = _PARTIES.get(path[path.index("ИдСв") - 1])
        name = _read(attributes, "НаимОрг", "Наим")
        if path[-1] == "ФИО":
            name = " ".join(filter(None, (_read(attributes, part) for part in ("Фамилия", "Имя", "Отчество"))))
        for field, value in {f"{party}_inn": _read(attributes, "ИННЮЛ", "ИННФЛ"), f"{party}_name": name}.items():
            if party and value and not getattr(self._invoice.header, field):
                setattr(self._invoice.header, field, value)


def _read(attributes: dict[str, str], *names: str) -> str | None:
    return next(filter(None, (shorten(attributes.get(f"@{name}", ""), _LONGEST_TEXT) for name in names)), None)


def _parse_number(text: str | None) -> Decimal | None:
    number = (text or "").replace(" ", "").replace(",", ".")
    return Decimal(number) if re.fullmatch(r"[0-9]{1,26}(\.[0-9]{1,11})?", number) else None
