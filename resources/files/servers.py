"""What FTP, SFTP and S3 share: folders of files, and patterns of their names."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from resources.errors import SupplierError, SupplierUnavailableError
from resources.files.transport import (
    Entry,
    Location,
    Stamp,
    Transport,
    Version,
    Write,
    can_stamp,
    check_file_size,
    fits_any,
    is_temporary,
    sort_by_age,
)

_BUSY = re.compile(
    r"(too many|max|limit).{0,40}(clients|connections|users|sessions|hosts)|(connection|session|user) limit"
    r"|\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG)\]",
    re.IGNORECASE,
)


def is_busy(reply: str) -> bool:
    """Whether a refusal to sign in is for the server's load, and no fault of the credential."""
    return bool(_BUSY.search(reply))


@dataclass(frozen=True, kw_only=True)
class Access:
    login: str | None = field(repr=False)
    password: str | None = field(repr=False)
    timeout_seconds: float


class ServerTransport(Transport):
    def __init__(self, location: Location, access: Access) -> None:
        self._location = location
        self._access = access

    @abstractmethod
    def _list_names(self, folder: str) -> Iterable[str]: ...

    @abstractmethod
    def _describe(self, path: str) -> Entry: ...

    @abstractmethod
    def _download(self, path: str, write: Write) -> None: ...

    def list_matches(self) -> list[Entry]:
        folder, _, pattern = self._location.path.rpartition("/")
        if not set(pattern) & set("*?"):
            return [self._describe(self._location.path)]
        names = self._list_finished(folder)
        entries = [self._describe(f"{folder}/{name}") for name in names if fnmatchcase(name, pattern)]
        if not entries:
            found = ", ".join(sorted(names)[:10]) or "nothing"
            raise SupplierError(f"No file matches {self._location.describe()}. The folder has {found}. Check `url`.")
        return sort_by_age(entries)

    def list_beside(self, entry: Entry, patterns: Sequence[str]) -> list[Entry]:
        folder = entry.path.rpartition("/")[0]
        return [self._describe(f"{folder}/{name}") for name in self._list_finished(folder) if fits_any(name, patterns)]

    def fetch(self, entry: Entry, known: Stamp, write: Write) -> Version | None:
        received = 0

        def count(chunk: bytes) -> None:
            nonlocal received
            received += len(chunk)
            write(chunk)

        name = self._location.describe(entry.path)
        stamp = {"entry": repr(tuple(map(str, entry)))} if entry.tag or can_stamp(entry.modified_at) else {}
        if stamp and stamp == known:
            return None
        check_file_size(name, entry.size or 0)
        self._download(entry.path, count)
        if self._describe(entry.path) != entry or entry.size not in (None, received):
            raise SupplierUnavailableError(
                f"{name} was cut off or changed while it was read: {received:,} bytes came. "
                "The supplier may still be writing it."
            )
        return Version(name, entry.modified_at, stamp)

    def _list_finished(self, folder: str) -> list[str]:
        return [name for name in self._list_names(f"{folder}/") if name.isprintable() and not is_temporary(name)]
