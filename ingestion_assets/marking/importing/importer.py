"""Adds codes to the queue from files and from the inbox. Importing anything twice adds nothing."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, Engine

from ingestion_assets.marking.checking.queue import compact_tally
from ingestion_assets.marking.importing.chunks import CHUNK_ENTRIES, CodeChunk, Origin, build_chunk, read_chunks
from ingestion_assets.marking.importing.entries import Entry
from ingestion_assets.marking.importing.imports import StoredChunks, store_chunks
from resources.database.queries import query
from resources.registry.settings import CodeRules

_WRITERS = 2
_EXAMPLES = 5


class FileOutcome(NamedTuple):
    accepted: int
    refused: int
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

    def import_file(
        self,
        path: Path,
        *,
        encoding: str | None = None,
        column: str | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> FileOutcome:
        """`on_progress` is told how many of the file's bytes have been read."""
        before, self._first_refused, self.import_ids = self.counts.copy(), None, set()
        self._import_chunks(read_chunks(path, self._rules, encoding, column, on_progress))
        compact_tally(self.engine)
        counts = self.counts - before
        accepted = counts["added"] + counts["duplicate"]
        return FileOutcome(accepted, counts["refused"], self._first_refused, sorted(self.import_ids))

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
        return store_chunks(connection, chunks, self._rules.batch_size, expect_all_new=expect_all_new)

    def _finish(self, chunk: CodeChunk, write: Future[StoredChunks]) -> None:
        self._count([chunk], write.result())
        self.import_ids.update(write.result().import_ids)

    def _count(self, chunks: list[CodeChunk], stored: StoredChunks) -> None:
        refused = [entry for chunk in chunks for entry in chunk.refused]
        duplicate = sum(chunk.accepted for chunk in chunks) - stored.added
        self.counts.update(added=stored.added, duplicate=duplicate, refused=len(refused))
        self.resumed += stored.resumed
        self.examples += refused[: _EXAMPLES - len(self.examples)]
        self._first_refused = self._first_refused or next(iter(refused), None)
