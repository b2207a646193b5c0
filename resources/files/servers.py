"""What FTP, SFTP and S3 share: folders of files, and patterns of their names.

FTP is here too, as it needs no extra. It uses only the commands that old servers have.
"""

import ftplib
import ssl
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from resources.errors import SignInError, SupplierError, SupplierUnavailableError
from resources.files.transport import (
    CHUNK_BYTES,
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


class FtpTransport(ServerTransport):
    def __init__(self, location: Location, access: Access, tls: ssl.SSLContext | None) -> None:
        super().__init__(location, access)
        self._tls = tls

    @contextmanager
    def connect(self) -> Iterator[None]:
        self._ftp = ftplib.FTP_TLS(context=self._tls) if self._tls else ftplib.FTP()
        name = self._location.describe()
        try:
            with closing(self._ftp):
                self._ftp.connect(self._location.host, self._location.port or 21, self._access.timeout_seconds)
                self._sign_in()
                yield
        except ftplib.error_perm as error:
            raise SupplierError(f"{name} was refused: {error}. Check `url`.") from None
        except (ftplib.Error, OSError, EOFError, UnicodeError) as error:
            raise SupplierUnavailableError(
                f"{name} failed: {type(error).__name__} ({error}). Check the address and the network."
            ) from None

    def _sign_in(self) -> None:
        if isinstance(self._ftp, ftplib.FTP_TLS):
            self._ftp.auth()
        try:
            self._ftp.login(self._access.login or "", self._access.password or "")
        except (ftplib.error_perm, ValueError) as error:
            raise SignInError(f"Signing in to {self._location.host} failed: {error}. Check the credential.") from None
        if isinstance(self._ftp, ftplib.FTP_TLS):
            self._ftp.prot_p()

    def _list_names(self, folder: str) -> list[str]:
        # Names in an old code page must not hide the one that is wanted.
        listing = bytearray()
        self._ftp.retrbinary(f"NLST {folder}", listing.extend)
        return [line.rpartition("/")[2] for line in listing.decode(errors="replace").splitlines()]

    def _describe(self, path: str) -> Entry:
        size = modified_at = None
        self._ftp.voidcmd("TYPE I")
        with suppress(ftplib.error_perm, ValueError):
            size = self._ftp.size(path)
        with suppress(ftplib.error_perm, ValueError):
            modified_at = datetime.strptime(self._ftp.voidcmd(f"MDTM {path}")[4:18], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
        return Entry(path, size, modified_at)

    def _download(self, path: str, write: Write) -> None:
        self._ftp.retrbinary(f"RETR {path}", write, CHUNK_BYTES)
