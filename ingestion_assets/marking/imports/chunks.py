"""Turns entries into chunks: canonical codes and refused lines, all of one import, few enough for one transaction."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import chain, groupby, islice
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Literal

from msgspec.structs import replace

from ingestion_assets.marking.codes import ROUNDED, canonicalize, canonicalize_if_known
from ingestion_assets.marking.imports.readers import MAX_BYTES, CodeTableReader, read_entries
from ingestion_assets.marking.imports.upd import Entry, InvoiceHeader, InvoiceLine
from resources.errors import BadRecordError, ConfigError
from resources.formats.archives import check_size
from resources.formats.content import UnreadableFileError
from resources.registry.settings import CodeRules
from resources.sources.values import UNSTORABLE

CHUNK_ENTRIES = 20_000
_LONGEST_TEXT = 1000
_BLOCK_BYTES = 1024 * 1024
_ROUND_NUMBER = re.compile(r"[1-9][0-9]{14}000")


@dataclass(frozen=True)
class Origin:
    """What makes an import. Two with one digest are the same."""

    digest: bytes
    kind: Literal["file", "upd", "ukd", "inbox"]
    name: str
    header: InvoiceHeader = field(default_factory=InvoiceHeader)

    @classmethod
    def of_reference(cls, reference: str) -> "Origin":
        return cls(_digest("inbox", reference), "inbox", clean(reference) or "inbox, with no reference")


@dataclass
class CodeChunk:
    origin: Origin
    accepted: int = 0
    lines: dict[str, int | None] = field(default_factory=dict)
    """Each code, with the first line that has it."""
    repeats: list[tuple[str, int]] = field(default_factory=list)
    """Each time that a line has a code again."""
    refused: list[Entry] = field(default_factory=list)
    invoice_lines: dict[InvoiceLine, dict[str, str | None]] = field(default_factory=dict)
    """Each line's codes, with the box that it puts each in."""
    codes_before: dict[InvoiceLine, dict[str, None]] = field(default_factory=dict)
    """What each line of a UKD says that it had. These are not imported."""

    def add(self, code: str, line: int | None) -> None:
        if code not in self.lines:
            self.lines[code] = line
        elif line is not None:
            self.repeats.append((code, line))

    def replace_codes(self, readings: Mapping[str, str]) -> None:
        listed, self.lines, self.repeats = [*self.lines.items(), *self.repeats], {}, []
        for code, line in listed:
            self.add(readings.get(code, code), line)


def read_chunks(
    path: Path,
    rules: CodeRules,
    encoding: str | None = None,
    column: str | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> Iterator[CodeChunk]:
    """Each UPD in an archive is an import of its own. `on_progress` is told how many bytes have been read."""
    table = CodeTableReader(lambda text: bool(canonicalize_if_known(text, rules)), column)
    try:
        with _open_seekable(path) as (file, size):
            check_size(str(path), size, MAX_BYTES)
            content = _digest_content(file, size)
            entries = _require_lines(path, read_entries(str(path), file, table, encoding))
            for invoice, its_entries in groupby(entries, attrgetter("invoice")):
                if invoice:
                    name = path.name + invoice.name.removeprefix(str(path))
                    kind: Literal["upd", "ukd"] = "upd" if invoice.header.corrects is None else "ukd"
                    origin = Origin(_digest(kind, name, content), kind, clean(name), invoice.header)
                else:
                    origin = Origin(_digest("file", path.name, content, column), "file", clean(path.name))
                while some := list(islice(its_entries, CHUNK_ENTRIES)):
                    yield build_chunk(origin, some, rules)
                    if on_progress:
                        on_progress(file.tell())
    except UnreadableFileError as error:
        raise ConfigError(str(error)) from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def build_chunk(origin: Origin, entries: list[Entry], rules: CodeRules) -> CodeChunk:
    chunk = CodeChunk(origin)
    has_lines, note = origin.kind == "file", chunk.add
    for entry in _refuse_rounded(entries, rules):
        if entry.is_before:
            _note_before(chunk, entry, rules)
            chunk.accepted -= 1
            continue
        try:
            if entry.problem:
                raise BadRecordError(entry.problem)
            code = canonicalize(entry.text, rules)
        except BadRecordError as error:
            chunk.refused.append(replace(entry, file=clean(entry.file), text=clean(entry.text), problem=str(error)))
            if entry.invoice_line:
                chunk.invoice_lines.setdefault(entry.invoice_line, {})
            continue
        if line := entry.invoice_line:
            note(code, line.line)
            chunk.invoice_lines.setdefault(line, {})[code] = entry.box and canonicalize_if_known(entry.box, rules)
        else:
            note(code, entry.line if has_lines else None)
    chunk.accepted += len(entries) - len(chunk.refused)
    return chunk


def _note_before(chunk: CodeChunk, entry: Entry, rules: CodeRules) -> None:
    if line := entry.invoice_line:
        chunk.invoice_lines.setdefault(line, {})
        if entry.text:
            chunk.codes_before.setdefault(line, {})[canonicalize_if_known(entry.text, rules) or clean(entry.text)] = (
                None
            )


def clean(text: str) -> str:
    return UNSTORABLE.sub("\ufffd", text[:_LONGEST_TEXT])


@contextmanager
def _open_seekable(path: Path) -> Iterator[tuple[IO[bytes], int]]:
    with path.open("rb") as file:
        if file.seekable():
            yield file, path.stat().st_size
            return
        with TemporaryFile() as copy:  # It is a pipe.
            shutil.copyfileobj(file, copy)
            yield copy, copy.tell()


def _digest_content(file: IO[bytes], size: int) -> str:
    digest = sha256()
    file.seek(0)
    for _ in range(0, size, _BLOCK_BYTES):
        digest.update(file.read(_BLOCK_BYTES))
    file.seek(0)
    return digest.hexdigest()


def _digest(*parts: str | None) -> bytes:
    return sha256(ascii(parts).encode()).digest()


def _refuse_rounded(entries: list[Entry], rules: CodeRules) -> Iterable[Entry]:
    """A spreadsheet ends an 18-digit number in 000. One in ten still checks, so its neighbours give it away."""
    rounded = {entry.text for entry in entries if len(entry.text) == 18 and _ROUND_NUMBER.fullmatch(entry.text)}
    if all(canonicalize_if_known(text, rules) for text in rounded):
        return entries
    return [replace(entry, problem=ROUNDED) if entry.text in rounded else entry for entry in entries]


def _require_lines(path: Path, entries: Iterator[Entry]) -> Iterator[Entry]:
    """An entry with no text is a remark on a whole sheet or member, and no line that was read."""
    remarks = []
    for entry in entries:
        remarks.append(entry)
        if entry.text or entry.invoice_line:
            return chain(remarks, entries)
    cause = remarks[0].problem if remarks else "it is empty, or has nothing below its header"
    raise ConfigError(f"{path} holds no codes: {cause}. Check that it is the file that you meant.")
