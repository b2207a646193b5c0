"""What FTP, SFTP and S3 share: folders of files, of which the newest match is wanted."""

from abc import abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import NamedTuple

from resources.errors import SupplierError, SupplierUnavailableError
from resources.files.location import Location
from resources.files.transport import Stamp, Transport, Version, Write, can_stamp, check_file_size, is_temporary

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, kw_only=True)
class Access:
    login: str | None = field(repr=False)
    password: str | None = field(repr=False)
    timeout_seconds: float


class RemoteFile(NamedTuple):
    """Whatever the server does not say is None."""

    path: str
    size: int | None
    modified_at: datetime | None
    tag: str | None = None


class ServerTransport(Transport):
    def __init__(self, location: Location, access: Access) -> None:
        self._location = location
        self._access = access

    @abstractmethod
    def _connect(self) -> AbstractContextManager[None]:
        """Signs in for the calls below, and turns their library's errors into ours."""

    @abstractmethod
    def _list_names(self, folder: str) -> Iterable[str]: ...

    @abstractmethod
    def _describe(self, path: str) -> RemoteFile: ...

    @abstractmethod
    def _download(self, path: str, write: Write) -> None: ...

    def fetch(self, known: Stamp, write: Write) -> Version | None:
        received = 0

        def count(chunk: bytes) -> None:
            nonlocal received
            received += len(chunk)
            write(chunk)

        with self._connect():
            entry = self._find_newest()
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

    def _find_newest(self) -> RemoteFile:
        folder, _, pattern = self._location.path.rpartition("/")
        if not set(pattern) & set("*?"):
            return self._describe(self._location.path)
        names = [name for name in self._list_names(f"{folder}/") if name.isprintable() and not is_temporary(name)]
        entries = [self._describe(f"{folder}/{name}") for name in names if fnmatchcase(name, pattern)]
        if not entries:
            found = ", ".join(sorted(names)[:10]) or "nothing"
            raise SupplierError(f"No file matches {self._location.describe()}. The folder has {found}. Check `url`.")
        return max(entries, key=lambda entry: (entry.modified_at or _LONG_AGO, entry.path))
