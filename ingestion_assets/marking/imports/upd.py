"""The UPD, an electronic invoice, and the UKD that corrects one: what each says of itself, its lines and their codes.

Every reader of codes gives an `Entry` for each text that should be a code. A UPD's entries also have their place in it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import IO, Any

import msgspec

from ingestion_assets.marking.codes import COUNT_ALONE, QUANTITY_LINE
from resources.errors import ConfigError
from resources.formats import xml
from resources.formats.dates import read_day
from resources.formats.text import MAX_LINE_CHARACTERS
from resources.redaction import shorten

_CODE_ELEMENTS = ("КИЗ", "НомУпак")
_UKD_FORM = "1115133"
_CODES_BEFORE = "НомСредИдентТовДо"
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
    revision: int | None = None
    corrects: list[str] | None = None
    """Only a UKD has it: the UPDs, each as `name_document` gives it."""

    @property
    def upds(self) -> list[str] | None:
        """One seller's documents that share one of these are one delivery."""
        if self.corrects is not None:
            return self.corrects
        return [name_document(self.document_number, self.document_date)] if self.document_number else None

    @property
    def title(self) -> str | None:
        """Such as `UPD 7 of 2026-03-02, revision 1`."""
        if not self.document_number:
            return None
        name = name_document(self.document_number, self.document_date)
        return f"{'UPD' if self.corrects is None else 'UKD'} {name}" + f", revision {self.revision}" * bool(
            self.revision
        )


def name_document(number: str, day: date | None) -> str:
    return f"{number} of {day}" if day else number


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
    corrected_line: int | None
    """For a line of a UKD, its number in the UPD. Its other fields are as they are after the correction."""
    marked_quantity: Decimal | None = None
    """How many marked units that quantity is, if the line says so."""
    gtin: str | None = None


class Entry(msgspec.Struct, frozen=True, gc=False):
    file: str
    line: int
    text: str
    problem: str | None = None
    invoice: Invoice | None = None
    invoice_line: InvoiceLine | None = None
    box: str | None = None
    """The package that the invoice puts it in."""
    is_before: bool = False
    """A UKD says that its line had this code before. With no text, it only tells of the line."""


def read_invoice(name: str, file: IO[bytes]) -> Iterator[Entry]:
    has_entries, reader = False, _InvoiceReader(name)
    try:
        for entry in reader.read(xml.walk(file, _CODE_ELEMENTS)):
            has_entries = True
            yield entry
    except xml.XmlError as error:
        raise ConfigError(f"{name}: {error}") from None
    if has_entries:
        yield from reader.unmarked.values()
    else:
        yield Entry(name, 0, "", "the XML has no КИЗ, НомУпак or ИдентТрансУпак")


class _InvoiceReader:
    """Follows a document's elements in order, and knows which line and which box each code is in.

    A field has several names: in a UPD of format 5.01, in a UKD, and in either of a later format.
    """

    def __init__(self, name: str) -> None:
        self._invoice = Invoice(name, InvoiceHeader())
        self._line: InvoiceLine | None = None
        self._line_numbers: set[int] = set()
        self._groups = 0
        self._box: str | None = None
        self._box_depth = 0
        self._count: Entry | None = None
        """Stands for the open group, while that has a count and no code."""
        self._count_depth = 0
        self.unmarked: dict[InvoiceLine | None, Entry] = {}
        """An entry with no text for each line that has had no other."""

    def read(self, elements: Iterator[xml.Element]) -> Iterator[Entry]:
        for path, element in elements:
            if self._box and len(path) <= self._box_depth:
                self._box = None
            if self._count and len(path) <= self._count_depth:
                yield self._count
                self._count = None
            if self._line and "СведТов" not in path:
                self._line = None
            if path[-1] not in _CODE_ELEMENTS:
                yield from self._open(path, element)
            elif text := element.get("#text"):
                self._count = None
                yield self._make_entry(element, text, path[-2:-1] == (_CODES_BEFORE,))
        if self._count:
            yield self._count

    def _make_entry(self, element: dict[str, Any], text: str, is_before: bool, problem: str | None = None) -> Entry:
        invoice, text = self._invoice, text[:MAX_LINE_CHARACTERS]
        self.unmarked.pop(self._line, None)
        return Entry(invoice.name, element["#line"], text, problem, invoice, self._line, self._box, is_before)

    def _open(self, path: xml.Path, attributes: dict[str, Any]) -> Iterator[Entry]:
        tag, is_before = path[-1], path[-1] == _CODES_BEFORE
        if tag == "СведТов":
            self._start_line(attributes)
            bare = self._make_entry(attributes, "", True)
            if self._invoice.header.corrects is None:
                self.unmarked[self._line] = bare
            else:  # It matters even if the whole UKD has no code.
                yield bare
        if self._line is None:
            self._note_header(path, attributes)
        elif not is_before:
            self._note_marking(self._line, path, attributes)
        if box := attributes.get("@ИдентТрансУпак"):
            yield (entry := self._make_entry(attributes, box, is_before))
            self._box, self._box_depth, self._count = entry.text, len(path), None

    def _note_header(self, path: xml.Path, attributes: dict[str, str]) -> None:
        tag, header = path[-1], self._invoice.header
        if tag == "СвКСчФ" or _read(attributes, "КНД") == _UKD_FORM:
            header.corrects = header.corrects or []
        if tag in ("СвСчФакт", "СвКСчФ"):
            header.document_number = _read(attributes, "НомерСчФ", "НомерКСчФ", "НомерДок")
            header.document_date = read_day(_read(attributes, "ДатаСчФ", "ДатаКСчФ", "ДатаДок"))
        elif tag == "СчФ" and header.corrects is not None and (number := _read(attributes, "НомерСчФ")):
            header.corrects.append(name_document(number, read_day(_read(attributes, "ДатаСчФ"))))
        elif tag in ("ИспрСчФ", "ИспрКСчФ", "ИспрДок") and "СчФ" not in path:  # There it is the corrected UPD's.
            header.revision = _parse_ordinal(_read(attributes, "НомИспрСчФ", "НомИспрКСчФ", "НомИспр")) or None
        elif "ИдСв" in path:
            self._note_party(path, attributes)

    def _start_line(self, attributes: dict[str, str]) -> None:
        number = _parse_ordinal(_read(attributes, "НомСтр"))
        number = len(self._line_numbers) + 1 if number is None else number
        if number in self._line_numbers:  # Two lines under one number would be judged by one quantity.
            number = 1_000_000 + len(self._line_numbers) + 1
        self._line_numbers.add(number)
        self._line = InvoiceLine(
            number,
            _read(attributes, "НаимТов"),
            _parse_number(_read(attributes, "КолТов", "КолТовПосле")),
            _read(attributes, "ОКЕИ_Тов", "ОКЕИ_ТовПосле"),
            _parse_ordinal(_read(attributes, "ПорНомТовВСЧФ")),
        )
        self._groups = 0

    def _note_marking(self, line: InvoiceLine, path: xml.Path, attributes: dict[str, Any]) -> None:
        if gtin := _read(attributes, "ГТИН"):
            line.gtin = gtin.zfill(14) if gtin.strip("0-") else None
        marked = _parse_number(_read(attributes, "КолВедМарк"))
        if marked:
            self._count = self._make_entry(attributes, f"{COUNT_ALONE}{marked}", False, QUANTITY_LINE)
            self._count_depth = len(path)
        if path[-1].startswith("НомСредИдентТов"):  # The sum is known only if every group of the line gives its own.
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
    texts = (attributes.get(f"@{name}", "").strip() for name in names)
    return next((shorten(text, _LONGEST_TEXT) for text in texts if text), None)


def _parse_ordinal(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch("[0-9]{1,6}", text) else None


def _parse_number(text: str | None) -> Decimal | None:
    number = (text or "").replace(" ", "").replace(",", ".")
    return Decimal(number) if re.fullmatch(r"[0-9]{1,26}(\.[0-9]{1,11})?", number) else None
