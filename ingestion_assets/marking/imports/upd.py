"""Streams the codes of a UPD, the electronic invoice, with what it says of itself and of each line."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import IO
from xml.parsers import expat

from ingestion_assets.marking.imports.entries import Entry, Invoice, InvoiceHeader, InvoiceLine
from resources.errors import ConfigError
from resources.formats.text import MAX_LINE_CHARACTERS
from resources.redaction import shorten

MAX_XML_DEPTH = 64

_UPD_ELEMENTS = ("КИЗ", "НомУпак")
_PARTIES = {"СвПрод": "seller", "СвПокуп": "buyer"}
_LONGEST_TEXT = 1000


class _Reader:
    """Collects a UPD's codes as expat meets them."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._invoice = Invoice(name, InvoiceHeader())
        self._path: list[str] = []
        self._line: InvoiceLine | None = None
        self._line_numbers: set[int] = set()
        self._groups = 0
        self._box: str | None = None
        self._text: str | None = None
        self.entries: list[Entry] = []
        self.parser = expat.ParserCreate(namespace_separator=" ")
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._add_text
        self.parser.StartDoctypeDeclHandler = self._refuse_doctype

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._path.append(tag := tag.rpartition(" ")[2])
        if len(self._path) > MAX_XML_DEPTH:
            raise ConfigError(f"{self._name} is nested more than {MAX_XML_DEPTH} levels deep. Is it a UPD invoice?")
        self._text = "" if tag in _UPD_ELEMENTS else None
        if tag == "СвСчФакт":
            # Format 5.01 has the first of each pair of names, and later ones the second.
            self._invoice.header.document_number = _read(attributes, "НомерСчФ", "НомерДок")
            self._invoice.header.document_date = _parse_date(_read(attributes, "ДатаСчФ", "ДатаДок"))
        elif tag == "СведТов":
            self._start_line(attributes)
        elif tag == "НомСредИдентТов" and self._line:
            self._count_marked(self._line, _parse_number(_read(attributes, "КолВедМарк")))
        elif "ИдСв" in self._path:
            self._note_party(tag, attributes)
        if box := attributes.get("ИдентТрансУпак"):
            self._add_entry(box)
            self._box = box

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

    def _note_party(self, tag: str, attributes: dict[str, str]) -> None:
        party = _PARTIES.get(self._path[self._path.index("ИдСв") - 1])
        name = _read(attributes, "НаимОрг", "Наим")
        if tag == "ФИО":
            name = " ".join(filter(None, (_read(attributes, part) for part in ("Фамилия", "Имя", "Отчество"))))
        for field, value in {f"{party}_inn": _read(attributes, "ИННЮЛ", "ИННФЛ"), f"{party}_name": name}.items():
            if party and value and not getattr(self._invoice.header, field):
                setattr(self._invoice.header, field, value)

    def _add_text(self, text: str) -> None:
        if self._text is not None:
            self._text = (self._text + text)[:MAX_LINE_CHARACTERS]

    def _end(self, _: str) -> None:
        tag = self._path.pop()
        if self._text:
            self._add_entry(self._text)
        self._text = None
        if tag not in _UPD_ELEMENTS:
            self._box = None
        if tag == "СведТов":
            self._line = None

    def _add_entry(self, text: str) -> None:
        place = (self._invoice, self._line, self._box)
        self.entries.append(Entry(self._name, self.parser.CurrentLineNumber, text, None, *place))

    def _refuse_doctype(self, *declaration: object) -> None:
        raise ConfigError(f"{self._name} has a DOCTYPE, which no invoice has, and which can hide entities. Remove it.")


def read_invoice(name: str, file: IO[bytes]) -> Iterator[Entry]:
    reader, count, chunk = _Reader(name), 0, b"start"
    while chunk:
        chunk = file.read(1024 * 1024)
        try:
            reader.parser.Parse(chunk, not chunk)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise ConfigError(
                f"{name} is not well-formed XML ({error}). Check the encoding that it declares."
            ) from None
        count += len(reader.entries)
        yield from reader.entries
        reader.entries.clear()
    if not count:
        yield Entry(name, 0, "", "the XML has no КИЗ, НомУпак or ИдентТрансУпак")


def _read(attributes: dict[str, str], *names: str) -> str | None:
    return next(filter(None, (shorten(attributes.get(name, ""), _LONGEST_TEXT) for name in names)), None)


def _parse_number(text: str | None) -> Decimal | None:
    number = (text or "").replace(" ", "").replace(",", ".")
    return Decimal(number) if re.fullmatch(r"[0-9]{1,26}(\.[0-9]{1,11})?", number) else None


def _parse_date(text: str | None) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(re.sub(r"^(\d\d)\.(\d\d)\.(\d{4})", r"\3-\2-\1", text or "")[:10])
    return None
