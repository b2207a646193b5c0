"""Adds codes to the queue from files and from the inbox. Importing anything twice adds nothing."""

import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, Engine

from ingestion_assets.marking.checking.queue import compact_tally
from ingestion_assets.marking.importing.adding import add_codes
from ingestion_assets.marking.importing.canonical import ROUNDED, canonicalize
from ingestion_assets.marking.importing.files import FileReader
from ingestion_assets.marking.importing.tables import Entry, TableReader
from resources.database.queries import query
from resources.digests import compute_digest
from resources.errors import BadRecordError, ConfigError
from resources.registry.settings import CodeRules
from resources.sources.values import UNSTORABLE

CHUNK_ENTRIES = 20_000
_WRITERS = 2
_LONGEST_REFUSED_TEXT = 1000
_EXAMPLES = 5
_ROUND_NUMBER = re.compile(r"[1-9][0-9]{14}000")


class _Chunk(NamedTuple):
    codes: list[str]
    refused: list[Entry]


class FileOutcome(NamedTuple):
    accepted: int
    refused: int
    first_refused: Entry | None


class Importer:
    """Commits a chunk at a time, so memory is flat and an import that is stopped keeps what it has done."""

    def __init__(self, engine: Engine, rules: CodeRules) -> None:
        self._engine = engine
        self._rules = rules
        self.counts = Counter(added=0, duplicate=0, refused=0)
        self.examples: list[Entry] = []
        self._first_refused: Entry | None = None

    def import_file(
        self,
        path: Path,
        *,
        encoding: str | None = None,
        column: str | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> FileOutcome:
        """`on_progress` is told how many of the file's bytes have been read."""
        before, self._first_refused = self.counts.copy(), None
        reader = FileReader(TableReader(self._is_code, column), encoding)
        try:
            with path.open("rb") as file:
                entries = _require_lines(path, reader.read(str(path), file, path.stat().st_size))
                self._import_entries(entries, lambda: on_progress and file.seekable() and on_progress(file.tell()))
        except OSError as error:
            raise ConfigError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
        compact_tally(self._engine)
        counts = self.counts - before
        return FileOutcome(counts["added"] + counts["duplicate"], counts["refused"], self._first_refused)

    def import_inbox(self) -> None:
        while True:
            with self._engine.begin() as connection:
                rows = connection.execute(query("marking/take_inbox"), {"limit": CHUNK_ENTRIES}).all()
                chunk = self._check(Entry("marking_inbox", *row) for row in rows)
                added = self._store(connection, chunk)
            self._count(chunk, added)
            if len(rows) < CHUNK_ENTRIES:
                return compact_tally(self._engine)

    def _import_entries(self, entries: Iterator[Entry], on_chunk: Callable[[], object]) -> None:
        """Reads a chunk while those before it are written."""
        writes: deque[tuple[_Chunk, Future[int]]] = deque()
        with ThreadPoolExecutor(_WRITERS) as writers:
            try:
                while any(chunk := self._check(islice(entries, CHUNK_ENTRIES))):
                    writes.append((chunk, writers.submit(self._commit, chunk)))
                    if len(writes) > _WRITERS:
                        written, write = writes.popleft()
                        self._count(written, write.result())
                    on_chunk()
            finally:
                for written, write in writes:
                    self._count(written, write.result())

    def _is_code(self, text: str) -> bool:
        try:
            return bool(canonicalize(text, self._rules))
        except BadRecordError:
            return False

    def _check(self, entries: Iterable[Entry]) -> _Chunk:
        codes, refused = [], []
        for entry in self._refuse_rounded(list(entries)):
            try:
                if entry.problem:
                    raise BadRecordError(entry.problem)
                codes.append(canonicalize(entry.text, self._rules))
            except BadRecordError as error:
                refused.append(Entry(_clean(entry.file), entry.line, _clean(entry.text), str(error)))
        return _Chunk(codes, refused)

    def _refuse_rounded(self, entries: list[Entry]) -> list[Entry]:
        """A spreadsheet ends an 18-digit number in 000. One in ten still checks, so its neighbours give it away."""
        rounded = {entry.text for entry in entries if len(entry.text) == 18 and _ROUND_NUMBER.fullmatch(entry.text)}
        if all(map(self._is_code, rounded)):
            return entries
        return [entry._replace(problem=ROUNDED) if entry.text in rounded else entry for entry in entries]

    def _commit(self, chunk: _Chunk) -> int:
        with self._engine.begin() as connection:
            return self._store(connection, chunk)

    def _store(self, connection: Connection, chunk: _Chunk) -> int:
        expect_all_new = self.counts["added"] > 0 and not self.counts["duplicate"]
        added = add_codes(connection, chunk.codes, self._rules.batch_size, expect_all_new=expect_all_new)
        if chunk.refused:
            rows = [{"digest": _identify(entry), **entry._asdict(), "reason": entry.problem} for entry in chunk.refused]
            connection.execute(query("marking/add_refusals"), {"refusals": json.dumps(rows)})
        return added

    def _count(self, chunk: _Chunk, added: int) -> None:
        self.counts.update(added=added, duplicate=len(chunk.codes) - added, refused=len(chunk.refused))
        self.examples += chunk.refused[: _EXAMPLES - len(self.examples)]
        self._first_refused = self._first_refused or next(iter(chunk.refused), None)


def _require_lines(path: Path, entries: Iterator[Entry]) -> Iterator[Entry]:
    """An entry with no text is a remark on a whole sheet or member, and no line that was read."""
    remarks = []
    for entry in entries:
        remarks.append(entry)
        if entry.text:
            yield from remarks
            yield from entries
            return
    cause = remarks[0].problem if remarks else "it is empty, or has nothing below its header"
    raise ConfigError(f"{path} holds no codes: {cause}. Check that it is the file that you meant.")


def _identify(entry: Entry) -> int:
    """The same by whatever path the file was reached."""
    return compute_digest(repr((Path(entry.file).name, entry.line, entry.text)).encode())


def _clean(text: str) -> str:
    return UNSTORABLE.sub("\ufffd", text[:_LONGEST_REFUSED_TEXT])
