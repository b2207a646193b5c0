"""Streams the entries of a code list: text, CSV, JSON, a workbook, a UPD invoice, or a ZIP of those."""

import csv
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import IO

from ingestion_assets.marking.importing.entries import Entry
from ingestion_assets.marking.importing.invoices import read_invoice
from ingestion_assets.marking.importing.json_lists import read_json_list
from ingestion_assets.marking.importing.tables import CodeTableReader
from resources.errors import ConfigError
from resources.formats.archives import GIB, check_size, explain_damage, list_members
from resources.formats.content import Content, UnreadableFileError, identify
from resources.formats.tables.cells import Cell, format_cell
from resources.formats.tables.workbooks import open_workbook
from resources.formats.text import open_text, read_lines

MAX_BYTES = 20 * GIB
MAX_XML_BYTES = GIB // 4

# An archive also holds signatures and printed forms, which are passed over by their names.
_MEMBER_SUFFIXES = {"", ".txt", ".csv", ".tsv", ".json", ".xlsx", ".xls", ".ods", ".xml"}


@dataclass(frozen=True)
class FileReader:
    table: CodeTableReader
    encoding: str | None = None

    def read(self, name: str, file: IO[bytes], size: int) -> Iterator[Entry]:
        """Raises `ConfigError` for what is wrong with the file as a whole."""
        try:
            with explain_damage(name):
                is_archive = identify(name, file) is Content.ZIP
                yield from self._read_zip(name, file) if is_archive else self._read_one(name, file, size)
        except UnreadableFileError as error:
            raise ConfigError(str(error)) from None

    def _read_zip(self, name: str, file: IO[bytes]) -> Iterator[Entry]:
        with zipfile.ZipFile(file) as archive:
            for member in list_members(name, archive, MAX_BYTES):
                suffix = PurePath(member.filename).suffix
                if suffix.lower() not in _MEMBER_SUFFIXES:
                    yield Entry(f"{name}/{member.filename}", 0, "", f"a {suffix} file in an archive is not read")
                    continue
                with archive.open(member) as content:
                    yield from self._read_one(f"{name}/{member.filename}", content, member.file_size)

    def _read_one(self, name: str, file: IO[bytes], size: int) -> Iterator[Entry]:
        content = identify(name, file)
        check_size(name, size, MAX_XML_BYTES if content is Content.XML else MAX_BYTES)
        if content.is_workbook:
            return self._read_workbook(name, file, content)
        if content is Content.XML:
            return read_invoice(name, file)
        if content in (Content.TEXT, Content.JSON):
            return self._read_text(name, file, content)
        raise ConfigError(f"{name} is {content.value}. Save it as text, CSV, xlsx, xls, ods, or a ZIP of those.")

    def _read_text(self, name: str, file: IO[bytes], content: Content) -> Iterator[Entry]:
        with open_text(name, file, self.encoding) as text:
            if content is Content.JSON:
                yield from read_json_list(name, text, self.table)
                return
            try:
                yield from self.table.read_lines(name, read_lines(name, text))
            except csv.Error as error:
                raise ConfigError(
                    f"{name} is not readable as CSV ({error}). Look for a quote that is never closed."
                ) from None

    def _read_workbook(self, name: str, file: IO[bytes], content: Content) -> Iterator[Entry]:
        for sheet in open_workbook(name, file, content, self.encoding):
            rows = ([_cell_to_text(cell) for cell in row] for row in sheet.read_rows())
            yield from self.table.read_rows(f"{name}/{sheet.name}", rows)


def check_file_size(name: str, size: int) -> None:
    try:
        check_size(name, size, MAX_BYTES)
    except UnreadableFileError as error:
        raise ConfigError(str(error)) from None


def _cell_to_text(cell: Cell) -> str:
    if not isinstance(cell, str) and cell >= 10**15:
        return f"{cell:.14E}"  # Its digits after the 15th may be lost, even if the rest happens to check.
    return format_cell(cell)
