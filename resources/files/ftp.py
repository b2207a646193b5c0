"""FTP, plain or with TLS. It uses only the commands that old servers have too."""

import ftplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime

from resources.errors import SignInError, SupplierError, SupplierUnavailableError
from resources.files.location import Location
from resources.files.servers import Access, RemoteFile, ServerTransport
from resources.files.transport import CHUNK_BYTES, Write


class FtpTransport(ServerTransport):
    def __init__(self, location: Location, access: Access, tls: ssl.SSLContext | None) -> None:
        super().__init__(location, access)
        self._tls = tls

    @contextmanager
    def _connect(self) -> Iterator[None]:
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

    def _describe(self, path: str) -> RemoteFile:
        size = modified_at = None
        self._ftp.voidcmd("TYPE I")
        with suppress(ftplib.error_perm, ValueError):
            size = self._ftp.size(path)
        with suppress(ftplib.error_perm, ValueError):
            modified_at = datetime.strptime(self._ftp.voidcmd(f"MDTM {path}")[4:18], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
        return RemoteFile(path, size, modified_at)

    def _download(self, path: str, write: Write) -> None:
        self._ftp.retrbinary(f"RETR {path}", write, CHUNK_BYTES)
