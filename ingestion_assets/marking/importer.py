"""Adds codes to the queue from files and from the inbox. Importing anything twice adds nothing."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

from sqlalchemy import Connection, Engine

from ingestion_assets.marking.canonical import canonicalize
from ingestion_assets.marking.files import FileReader
from ingestion_assets.marking.tables import Entry, TableReader
from resources.config.marking import CodeRules
from resources.database.queries import query
from resources.digests import compute_digest
from resources.errors import BadRecordError, ConfigError
from resources.suppliers.values import UNSTORABLE

CHUNK_ENTRIES = 20_000
_LONGEST_REFUSED_TEXT = 1000
_EXAMPLES = 5


class Importer:
    """Commits a chunk at a time, so memory is flat and an import that is stopped keeps what it has done."""

    def __init__(self, engine: Engine, rules: CodeRules) -> None:
        self._engine = engine
        self._rules = rules
        self.counts = Counter(added=0, duplicate=0, refused=0)
        self.examples: list[Entry] = []

    def import_file(
        self,
        path: Path,
        *,
        encoding: str = "utf-8",
        column: str | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> None:
        """`on_progress` is told how many of the file's bytes have been read."""
        reader = FileReader(TableReader(self._is_code, column), encoding)
        try:
            with path.open("rb") as file:
                entries = reader.read(str(path), file, path.stat().st_size)
                while chunk := list(islice(entries, CHUNK_ENTRIES)):
                    with self._engine.begin() as connection:
                        self._store(connection, chunk)
                    if on_progress and file.seekable():
                        on_progress(file.tell())
        except OSError as error:
            raise ConfigError(f"{path} cannot be read: {error.strerror}. Check the path.") from None

    def import_inbox(self) -> None:
        while True:
            with self._engine.begin() as connection:
                rows = connection.execute(query("marking/take_inbox"), {"limit": CHUNK_ENTRIES}).all()
                self._store(connection, (Entry("marking_inbox", *row) for row in rows))
            if len(rows) < CHUNK_ENTRIES:
                return

    def _is_code(self, text: str) -> bool:
        try:
            return bool(canonicalize(text, self._rules))
        except BadRecordError:
            return False

    def _store(self, connection: Connection, entries: Iterable[Entry]) -> None:
        codes, refused = [], []
        for entry in entries:
            try:
                if entry.problem:
                    raise BadRecordError(entry.problem)
                codes.append(canonicalize(entry.text, self._rules))
            except BadRecordError as error:
                refused.append(Entry(_clean(entry.file), entry.line, _clean(entry.text), str(error)))
        connection.execute(query("marking/lock_import"))
        values = {"codes": "\n".join(dict.fromkeys(codes)), "batch_size": self._rules.batch_size}
        added = connection.scalar(query("marking/add_codes"), values)
        if refused:
            refusals = [{"digest": _identify(entry), **entry._asdict(), "reason": entry.problem} for entry in refused]
            connection.execute(query("marking/add_refusals"), {"refusals": json.dumps(refusals)})
        self.counts.update(added=added, duplicate=len(codes) - added, refused=len(refused))
        self.examples += refused[: _EXAMPLES - len(self.examples)]


def _identify(entry: Entry) -> int:
    """The same by whatever path the file was reached."""
    return compute_digest(repr((Path(entry.file).name, entry.line, entry.text)).encode())


def _clean(text: str) -> str:
    return UNSTORABLE.sub("\ufffd", text[:_LONGEST_REFUSED_TEXT])
