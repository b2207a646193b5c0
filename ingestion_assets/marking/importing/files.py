"""Streams the entries of a code list: text, CSV, JSON, xlsx, a ZIP of those, or a UPD invoice."""

import csv
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePath
from typing import IO, Any
from xml.parsers import expat

from ingestion_assets.marking.importing.json_lists import is_json, read_json_list
from ingestion_assets.marking.importing.tables import Entry, TableReader
from resources.errors import ConfigError

GIB = 1024**3
MAX_BYTES = 20 * GIB
MAX_BYTES_BY_SUFFIX = {".xlsx": GIB, ".xml": GIB // 4}
MAX_PACKING_RATIO = 200
MAX_MEMBERS = 10_000
MAX_LINE_CHARACTERS = 100_000
MAX_XML_DEPTH = 64

_START_CHARACTERS = 1000
_OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".pdf", ".doc", ".docx", ".gz", ".7z", ".rar"}
_MEMBER_FORMATS = {"", ".txt", ".csv", ".tsv", ".json", ".xlsx", ".xml"}
_UPD_ELEMENTS = ("КИЗ", "НомУпак")


@dataclass(frozen=True)
class FileReader:
    table: TableReader
    encoding: str = "utf-8"

    def read(self, name: str, file: IO[bytes], size: int) -> Iterator[Entry]:
        """Raises `ConfigError` for what is wrong with the file as a whole."""
        try:
            yield from self._read_zip(name, file) if name.lower().endswith(".zip") else self._read_one(name, file, size)
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError) as error:
            raise ConfigError(f"{name} is damaged, or is not what its name says ({error}). Save it again.") from None

    def _read_zip(self, name: str, file: IO[bytes]) -> Iterator[Entry]:
        with zipfile.ZipFile(file) as archive:
            for member in _list_members(name, archive, MAX_BYTES):
                path = PurePath(member.filename)
                if member.filename.endswith("/") or path.name.startswith(".") or "__MACOSX" in path.parts:
                    continue
                if path.suffix.lower() not in _MEMBER_FORMATS:
                    yield Entry(f"{name}/{member.filename}", 0, "", f"a {path.suffix} file in an archive is not read")
                    continue
                with archive.open(member) as content:
                    yield from self._read_one(f"{name}/{member.filename}", content, member.file_size)

    def _read_one(self, name: str, file: IO[bytes], size: int) -> Iterator[Entry]:
        suffix = PurePath(name).suffix.lower()
        if suffix in _OTHER_FORMATS:
            raise ConfigError(f"{name} is in a format that is not read. Save it as .txt, .csv, .xlsx or .zip.")
        _check_size(name, size, MAX_BYTES_BY_SUFFIX.get(suffix, MAX_BYTES))
        if suffix == ".xlsx":
            return self._read_workbook(name, file)
        return _read_invoice(name, file) if suffix == ".xml" else self._read_text(name, file)

    def _read_text(self, name: str, file: IO[bytes]) -> Iterator[Entry]:
        text = io.TextIOWrapper(file, encoding="utf-8-sig" if self.encoding == "utf-8" else self.encoding, newline="")
        try:
            start = text.read(_START_CHARACTERS)
            if is_json(start):
                yield from read_json_list(name, start, text, self.table)
            else:
                whole_lines = io.StringIO(start + text.readline(MAX_LINE_CHARACTERS), newline="")
                yield from self.table.read_lines(name, _limit_lines(name, whole_lines, text))
        except UnicodeError:
            raise ConfigError(
                f"{name} is not {self.encoding}. Name its encoding, as in --encoding cp1251 or --encoding utf-16."
            ) from None
        except csv.Error as error:
            raise ConfigError(
                f"{name} is not readable as CSV ({error}). Look for a quote that is never closed."
            ) from None
        finally:
            if not file.closed:
                text.detach()

    def _read_workbook(self, name: str, file: IO[bytes]) -> Iterator[Entry]:
        import openpyxl  # Slow to import, and seldom needed.

        with zipfile.ZipFile(file) as archive:
            _list_members(name, archive, MAX_BYTES_BY_SUFFIX[".xlsx"])
        try:
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Many programs state a wrong size, and the rows past it would be lost.
                rows = ([_spell_cell(cell) for cell in row] for row in sheet.iter_rows(values_only=True))
                yield from self.table.read_rows(f"{name}/{sheet.title}", rows)
        except ConfigError:
            raise
        except Exception as error:  # openpyxl raises whatever the damage happens to cause.
            raise ConfigError(
                f"{name} is not a readable workbook ({type(error).__name__}). Save it again as .xlsx."
            ) from None


def _spell_cell(value: Any) -> str:
    if isinstance(value, int | float) and abs(value) >= 1e15:
        return f"{value:.14E}"  # Its digits after the 15th are lost, even if the rest happens to check.
    return "" if value is None else str(value)


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise ConfigError(f"{name} is {size / GIB:.2f} GiB unpacked, over the limit of {limit / GIB:g} GiB. Split it.")


def _list_members(name: str, archive: zipfile.ZipFile, limit: int) -> list[zipfile.ZipInfo]:
    """The sizes that an archive states can be trusted, since zipfile reads no further."""
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    _check_size(name, unpacked, limit)
    if len(members) > MAX_MEMBERS or unpacked > MAX_PACKING_RATIO * sum(m.compress_size for m in members) + GIB // 100:
        raise ConfigError(
            f"{name} has over {MAX_MEMBERS:,} files, or unpacks to over {MAX_PACKING_RATIO} times its size. "
            "If it really is a list of codes, unpack it first."
        )
    if any(member.flag_bits & 1 for member in members):
        raise ConfigError(f"{name} has a password. Unpack it first.")
    return members


def _limit_lines(name: str, start: IO[str], rest: IO[str]) -> Iterator[str]:
    for number, line in enumerate(chain(start, iter(lambda: rest.readline(MAX_LINE_CHARACTERS), "")), 1):
        if len(line) >= MAX_LINE_CHARACTERS:
            raise ConfigError(
                f"{name}, line {number} is over {MAX_LINE_CHARACTERS:,} characters. Put one code on a line."
            )
        if "\x00" in line:
            raise UnicodeError
        yield line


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


def _read_invoice(name: str, file: IO[bytes]) -> Iterator[Entry]:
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
