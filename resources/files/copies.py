"""Keeps what was downloaded, so that a sweep reads one version of a file however many runs it takes."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from uuid import uuid4

import msgspec

from resources.errors import SweepError
from resources.files.transport import Stamp, Transport, check_file_size

# The latest, and one for each kind of sweep that may be halfway through an earlier one.
_COPIES_KEPT = 3
_ABANDONED_AFTER_SECONDS = 86400


class Copy(msgspec.Struct, frozen=True):
    name: str
    digest: str
    modified_at: datetime | None


class _Latest(msgspec.Struct):
    copy: Copy
    stamp: Stamp


class Copies:
    """The copies of one file, each named by its digest. Every change is a rename, so runs need no lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._latest = folder / "latest.json"

    def locate(self, copy: Copy) -> Path:
        return self._folder / f"{copy.digest}.copy"

    def discard(self, copy: Copy) -> None:
        self.locate(copy).unlink(missing_ok=True)

    def refresh(self, transport: Transport, *, trusts_stamp: bool) -> Copy:
        """The file as it is now. With `trusts_stamp`, one that the server calls unchanged is not downloaded."""
        latest = self._read_latest() if trusts_stamp else None
        digest = hashlib.sha256()
        with transport.connect(), self._draft() as draft:
            with draft.open("wb") as file:

                def write(chunk: bytes) -> None:
                    check_file_size("The file", file.tell() + len(chunk))
                    digest.update(chunk)
                    with self._explain_failure():
                        file.write(chunk)

                version = transport.fetch(transport.list_matches()[-1], latest.stamp if latest else {}, write)
            if version is None:
                assert latest is not None
                return latest.copy
            copy = Copy(version.name, digest.hexdigest(), version.modified_at)
            draft.replace(self.locate(copy))
        with self._draft() as draft:
            draft.write_bytes(msgspec.json.encode(_Latest(copy, version.stamp)))
            draft.replace(self._latest)
        self._tidy()
        return copy

    def is_whole(self, copy: Copy) -> bool:
        """A crash of the machine can leave a copy short."""
        with suppress(FileNotFoundError), self.locate(copy).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == copy.digest
        return False

    def _read_latest(self) -> _Latest | None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            latest = msgspec.json.decode(self._latest.read_bytes(), type=_Latest)
            return latest if latest.stamp and self.is_whole(latest.copy) else None
        return None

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

    def _tidy(self) -> None:
        with suppress(OSError):  # Another run may be tidying too.
            copies = sorted(self._folder.glob("*.copy"), key=lambda path: path.stat().st_mtime_ns)
            old = time.time() - _ABANDONED_AFTER_SECONDS
            for path in copies[:-_COPIES_KEPT] + [p for p in self._folder.glob("*.part") if p.stat().st_mtime < old]:
                path.unlink()
