"""Queues codes from files and from the inbox, and remembers each import. Importing anything twice adds nothing."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, Engine

from ingestion_assets.marking.codes import QUANTITY_LINE
from ingestion_assets.marking.imports.chunks import CHUNK_ENTRIES, CodeChunk, Origin, build_chunk, read_chunks
from ingestion_assets.marking.imports.upd import Entry, InvoiceHeader
from ingestion_assets.marking.queue import add_codes, compact_tally, resume_codes
from ingestion_assets.marking.readings import recall_readings
from resources.database.arrays import to_integer_array
from resources.database.queries import query
from resources.digests import compute_digest
from resources.errors import ConfigError
from resources.redaction import shorten
from resources.registry.settings import CodeRules

_WRITERS = 2
_EXAMPLES = 5


@dataclass(frozen=True)
class Import:
    import_id: int
    kind: str
    name: str
    header: InvoiceHeader

    def __str__(self) -> str:
        return f"import {self.import_id} ({shorten(self.name, 100)})"

    @property
    def is_document(self) -> bool:
        return self.kind in ("upd", "ukd")

    def describe(self) -> str:
        """With what it says of itself."""
        header = self.header
        parts = (
            header.title and f", {header.title}",
            header.seller_name and f" from {header.seller_name}",
            header.corrects and f", which corrects UPD {' and '.join(header.corrects)}",
        )
        return f"{self}{''.join(part for part in parts if isinstance(part, str))}"


@dataclass(frozen=True)
class StoredChunks:
    import_ids: list[int] = field(default_factory=list)
    added: int = 0
    resumed: int = 0


def get_import(connection: Connection, import_id: int) -> Import:
    if row := connection.execute(query("imports/get"), {"import_id": import_id}).first():
        return Import(row.import_id, row.kind, row.name, InvoiceHeader(*row[3:]))
    latest = [f"{row.import_id} ({shorten(row.name, 60)})" for row in connection.execute(query("imports/list_latest"))]
    known = f"The latest are {', '.join(latest)}; the view marking_imports has them all." if latest else "None exists."
    raise ConfigError(f"There is no import {import_id}. {known}")


def find_import(connection: Connection, origin: Origin) -> int | None:
    import_id: int | None = connection.execute(query("imports/find"), {"digest": origin.digest}).scalar()
    return import_id


def _store_chunks(
    connection: Connection, chunks: list[CodeChunk], rules: CodeRules, *, expect_all_new: bool
) -> StoredChunks:
    """Each step takes its rows in one order for all importers, so that they cannot deadlock."""
    connection.execute(query("imports/share_lock"))
    chunks = sorted(chunks, key=lambda chunk: chunk.origin.digest)
    import_ids = [_open_import(connection, chunk) for chunk in chunks]
    if readings := recall_readings(connection, rules, (code for chunk in chunks for code in chunk.lines)):
        for chunk in chunks:
            chunk.replace_codes(readings)
    codes = sorted(chunks[0].lines if len(chunks) == 1 else {code for chunk in chunks for code in chunk.lines})
    added = add_codes(connection, codes, rules.batch_size, expect_all_new=expect_all_new)
    by_code = dict(zip(codes, added.code_ids, strict=True)) if len(chunks) > 1 or chunks[0].repeats else {}
    for import_id, chunk in zip(import_ids, chunks, strict=True):
        if import_id and chunk.lines:
            own = sorted(chunk.lines) if by_code else codes
            code_ids = [by_code[code] for code in own] if by_code else added.code_ids
            code_ids = code_ids + [by_code[code] for code, _ in chunk.repeats]
            numbers = [*map(chunk.lines.get, own), *(line for _, line in chunk.repeats)]
            _add_part(connection, import_id, code_ids, numbers, is_listed=True)
        if chunk.invoice_lines:
            lines = [
                vars(line) | {"codes": named, "codes_before": chunk.codes_before.get(line, {})}
                for line, named in chunk.invoice_lines.items()
            ]
            values = {"import_id": import_id, "lines": msgspec.json.encode(lines).decode()}
            connection.execute(query("imports/add_lines"), values)
    if refusals := [
        _refusal_to_row(e, id_) for id_, chunk in zip(import_ids, chunks, strict=True) for e in chunk.refused
    ]:
        connection.execute(query("marking/add_refusals"), {"refusals": json.dumps(refusals)})
    resumed = resume_codes(connection, added.untracked) if added.untracked else 0
    return StoredChunks(list(filter(None, import_ids)), added.new, resumed)


def store_contents(connection: Connection, import_id: int, lines: Mapping[str, int | None], batch_size: int) -> None:
    """Adds the codes that were found in an import's boxes, each with its box's line."""
    connection.execute(query("imports/share_lock"))
    get_import(connection, import_id)  # It may have been undone.
    codes = sorted(lines)
    added = add_codes(connection, codes, batch_size, expect_all_new=False)
    _add_part(connection, import_id, added.code_ids, list(map(lines.get, codes)), is_listed=False)
    if added.untracked:
        resume_codes(connection, added.untracked)


def _open_import(connection: Connection, chunk: CodeChunk) -> int | None:
    """None for a chunk of remarks alone, such as those on the signatures beside a UPD."""
    origin = chunk.origin
    if not (chunk.lines or chunk.invoice_lines or any(entry.text for entry in chunk.refused)):
        return None
    values: dict[str, object] = {
        "digest": origin.digest,
        "kind": origin.kind,
        "name": origin.name,
        "upds": origin.header.upds,
    }
    values |= asdict(origin.header)
    return (
        find_import(connection, origin)
        or connection.scalar(query("imports/add"), values)
        or find_import(connection, origin)
    )


def _add_part(
    connection: Connection, import_id: int, code_ids: list[int], lines: list[int | None], *, is_listed: bool
) -> None:
    arrays = {"code_ids": to_integer_array(code_ids), "lines": to_integer_array(lines)}
    span = {"first_code_id": min(code_ids), "last_code_id": max(code_ids)}
    key = {"import_id": import_id, "is_listed": is_listed, "digest": compute_digest("".join(arrays.values()).encode())}
    connection.execute(query("imports/add_part"), key | span | arrays)


def _refusal_to_row(entry: Entry, import_id: int | None) -> dict[str, object]:
    # The same by whatever path the file was reached.
    place = (Path(entry.file).name, entry.line, entry.text)
    digest = compute_digest(repr((*place, entry.invoice_line.line) if entry.invoice_line else place).encode())
    return {
        "digest": digest,
        "file": entry.file,
        "line": entry.line,
        "text": entry.text,
        "reason": entry.problem,
        "invoice_line": entry.invoice_line and entry.invoice_line.line,
        "import_id": import_id,
    }


class FileOutcome(NamedTuple):
    accepted: int
    refused: int
    bad: int
    """Of those refused, the lines that should have been codes: not a count of goods, nor a remark on the file."""
    first_refused: Entry | None
    import_ids: list[int]
    """One, or for an archive one for each UPD in it."""


class Importer:
    """Commits a chunk at a time, so memory is flat and an import that is stopped keeps what it has done."""

    def __init__(self, engine: Engine, rules: CodeRules) -> None:
        self.engine = engine
        self._rules = rules
        self.counts = Counter(added=0, duplicate=0, refused=0)
        self.resumed = 0
        """Of the duplicates, those that were untracked."""
        self.examples: list[Entry] = []
        self.import_ids: set[int] = set()
        """Of the last file, even if it broke off."""
        self._first_refused: Entry | None = None
        self._bad = 0

    def import_file(
        self,
        path: Path,
        *,
        encoding: str | None = None,
        column: str | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> FileOutcome:
        """`on_progress` is told how many of the file's bytes have been read."""
        before, self._first_refused, self._bad, self.import_ids = self.counts.copy(), None, 0, set()
        self._import_chunks(read_chunks(path, self._rules, encoding, column, on_progress))
        compact_tally(self.engine)
        counts = self.counts - before
        accepted = counts["added"] + counts["duplicate"]
        return FileOutcome(accepted, counts["refused"], self._bad, self._first_refused, sorted(self.import_ids))

    def import_inbox(self) -> None:
        while True:
            with self.engine.begin() as connection:
                rows = connection.execute(query("marking/take_inbox"), {"limit": CHUNK_ENTRIES}).all()
                entries = defaultdict(list)
                for row in rows:
                    entries[row.reference].append(Entry("marking_inbox", row.id, row.code))
                chunks = [build_chunk(Origin.of_reference(name), some, self._rules) for name, some in entries.items()]
                stored = self._store(connection, chunks) if chunks else StoredChunks()
            self._count(chunks, stored)
            if len(rows) < CHUNK_ENTRIES:
                return compact_tally(self.engine)

    def _import_chunks(self, chunks: Iterator[CodeChunk]) -> None:
        """Reads a chunk while those before it are written."""
        writes: deque[tuple[CodeChunk, Future[StoredChunks]]] = deque()
        with ThreadPoolExecutor(_WRITERS) as writers:
            try:
                for chunk in chunks:
                    writes.append((chunk, writers.submit(self._commit, chunk)))
                    if len(writes) > _WRITERS:
                        self._finish(*writes.popleft())
            finally:
                for chunk, write in writes:
                    self._finish(chunk, write)

    def _commit(self, chunk: CodeChunk) -> StoredChunks:
        with self.engine.begin() as connection:
            return self._store(connection, [chunk])

    def _store(self, connection: Connection, chunks: list[CodeChunk]) -> StoredChunks:
        expect_all_new = self.counts["added"] > 0 and not self.counts["duplicate"]
        return _store_chunks(connection, chunks, self._rules, expect_all_new=expect_all_new)

    def _finish(self, chunk: CodeChunk, write: Future[StoredChunks]) -> None:
        self._count([chunk], write.result())
        self.import_ids.update(write.result().import_ids)

    def _count(self, chunks: list[CodeChunk], stored: StoredChunks) -> None:
        refused = [entry for chunk in chunks for entry in chunk.refused]
        duplicate = sum(chunk.accepted for chunk in chunks) - stored.added
        self.counts.update(added=stored.added, duplicate=duplicate, refused=len(refused))
        self.resumed += stored.resumed
        self._bad += sum(bool(entry.text) and entry.problem != QUANTITY_LINE for entry in refused)
        self.examples += refused[: _EXAMPLES - len(self.examples)]
        self._first_refused = self._first_refused or next(iter(refused), None)
