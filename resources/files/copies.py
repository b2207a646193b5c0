"""Keeps what was downloaded, so that a sweep reads one version of a file however many runs it takes."""

import errno
import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from uuid import uuid4

import msgspec

from resources.errors import SweepError
from resources.files.transport import Entry, Stamp, Transport, check_file_size

# The latest, and one for each kind of sweep that may be halfway through an earlier one.
_VERSIONS_KEPT = 3
_ABANDONED_AFTER_SECONDS = 86400


class Copy(msgspec.Struct, frozen=True):
    name: str
    digest: str
    modified_at: datetime | None


class _Fetched(msgspec.Struct):
    copy: Copy
    stamp: Stamp


class _Index(msgspec.Struct):
    latest: dict[str, _Fetched] = {}
    """By the file's path."""
    versions: list[set[str]] = []
    """The digests that each of the last refreshes fetched."""


class Copies:
    """The copies of one list's files, each named by its digest. Every change is a rename, so runs need no lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index = folder / "index.json"
        self._known: dict[str, _Fetched] = {}
        self._fetched: dict[str, _Fetched] = {}

    def locate(self, copy: Copy) -> Path:
        return self._folder / f"{copy.digest}.copy"

    def discard(self, copy: Copy) -> None:
        self.locate(copy).unlink(missing_ok=True)

    def refresh(self, transport: Transport, *, trusts_stamp: bool) -> Copy:
        """The newest file, as it is now."""
        with self.refreshing(trusts_stamps=trusts_stamp), transport.connect():
            return self.fetch(transport, transport.list_matches()[-1])

    @contextmanager
    def refreshing(self, *, trusts_stamps: bool) -> Iterator[None]:
        """Wraps the fetching of one version. With `trusts_stamps`, what a server calls unchanged is not downloaded."""
        index = self._read_index()
        self._known, self._fetched = index.latest if trusts_stamps else {}, {}
        yield
        digests = {fetched.copy.digest for fetched in self._fetched.values()}
        versions = [*(version for version in index.versions if version != digests), digests]
        with self._draft() as draft:
            draft.write_bytes(msgspec.json.encode(_Index(self._fetched, versions[-_VERSIONS_KEPT:])))
            draft.replace(self._index)
        self._tidy(set().union(*versions[-_VERSIONS_KEPT:]), set().union(*versions))

    def fetch(self, transport: Transport, entry: Entry, origin: str = "") -> Copy:
        """`origin` tells apart the transports, if there are several."""
        key = origin + entry.path
        if key not in self._fetched:
            known = self._known.get(key)
            is_usable = known and known.stamp and self.is_whole(known.copy)
            self._fetched[key] = self._download(transport, entry, known if is_usable else None)
        return self._fetched[key].copy

    def is_whole(self, copy: Copy) -> bool:
        """A crash of the machine can leave a copy short."""
        with suppress(FileNotFoundError), self.locate(copy).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == copy.digest
        return False

    def _download(self, transport: Transport, entry: Entry, known: _Fetched | None) -> _Fetched:
        digest = hashlib.sha256()
        with self._draft() as draft, draft.open("wb") as file:

            def write(chunk: bytes) -> None:
                check_file_size("The file", file.tell() + len(chunk))
                digest.update(chunk)
                with self._explain_failure():
                    file.write(chunk)

            try:
                version = transport.fetch(entry, known.stamp if known else {}, write)
            except OSError as error:
                if error.errno == errno.ENOSPC:  # A long reply over HTTP goes through a temporary file.
                    raise
                failure = error
            else:
                if version is None:
                    assert known is not None
                    return known
                file.close()
                copy = Copy(version.name, digest.hexdigest(), version.modified_at)
                draft.replace(self.locate(copy))
                return _Fetched(copy, version.stamp)
        raise failure  # Outside the draft, which would blame the disk. The transport's `connect` explains it.

    def _read_index(self) -> _Index:
        with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            return msgspec.json.decode(self._index.read_bytes(), type=_Index)
        return _Index()

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        draft = self._folder / f"{uuid4().hex}.part"
        with self._explain_failure():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                yield draft
            finally:
                draft.unlink(missing_ok=True)

    @contextmanager
    def _explain_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SweepError(
                f"The file cannot be kept in {self._folder}: {error.strerror}. Make room, or set INGEST_HOME."
            ) from None

    def _tidy(self, kept: set[str], known: set[str]) -> None:
        """A file that the index does not know may be another run's, so it stays for a day."""
        with suppress(OSError):  # Another run may be tidying too.
            (self._folder / "latest.json").unlink(missing_ok=True)  # An earlier release's index.
            old = time.time() - _ABANDONED_AFTER_SECONDS
            for path in [*self._folder.glob("*.copy"), *self._folder.glob("*.part")]:
                if path.stem not in kept and (path.stem in known or path.stat().st_mtime < old):
                    path.unlink()
