"""Streams the codes of a UPD, the electronic invoice."""

from collections.abc import Iterator
from typing import IO
from xml.parsers import expat

from ingestion_assets.marking.importing.tables import Entry
from resources.errors import ConfigError
from resources.formats.text import MAX_LINE_CHARACTERS

MAX_XML_DEPTH = 64

_UPD_ELEMENTS = ("КИЗ", "НомУпак")


class _Invoice:
    """Collects a UPD's codes as expat meets them."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._depth = 0
        self._text: str | None = None
        self.entries: list[Entry] = []
        self.parser = expat.ParserCreate(namespace_separator=" ")
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._add_text
        self.parser.StartDoctypeDeclHandler = self._refuse_doctype

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_XML_DEPTH:
            raise ConfigError(f"{self._name} is nested more than {MAX_XML_DEPTH} levels deep. Is it a UPD invoice?")
        self._text = "" if tag.rpartition(" ")[2] in _UPD_ELEMENTS else None
        if box := attributes.get("ИдентТрансУпак"):
            self.entries.append(Entry(self._name, self.parser.CurrentLineNumber, box))

    def _add_text(self, text: str) -> None:
        if self._text is not None:
            self._text = (self._text + text)[:MAX_LINE_CHARACTERS]

    def _end(self, tag: str) -> None:
        self._depth -= 1
        if self._text:
            self.entries.append(Entry(self._name, self.parser.CurrentLineNumber, self._text))
        self._text = None

    def _refuse_doctype(self, *declaration: object) -> None:
        raise ConfigError(f"{self._name} has a DOCTYPE, which no invoice has, and which can hide entities. Remove it.")


def read_invoice(name: str, file: IO[bytes]) -> Iterator[Entry]:
    invoice, count, chunk = _Invoice(name), 0, b"start"
    while chunk:
        chunk = file.read(1024 * 1024)
        try:
            invoice.parser.Parse(chunk, not chunk)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise ConfigError(
                f"{name} is not well-formed XML ({error}). Check the encoding that it declares."
            ) from None
        count += len(invoice.entries)
        yield from invoice.entries
        invoice.entries.clear()
    if not count:
        yield Entry(name, 0, "", "the XML has no КИЗ, НомУпак or ИдентТрансУпак")
