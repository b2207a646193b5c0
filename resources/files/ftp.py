"""FTP, and FTP with explicit TLS. It uses only the commands that old servers have."""

import ftplib
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime

from resources.errors import SignInError, SupplierError, SupplierUnavailableError
from resources.files.servers import Access, ServerTransport, is_busy
from resources.files.transport import CHUNK_BYTES, Entry, Location, Write

# FTP names no encoding. So ftplib is given the one that passes every byte through, and we encode and decode.
_BYTES = "latin-1"


class _FtpsClient(ftplib.FTP_TLS):
    """Its data connections resume the TLS session of the control connection, as vsftpd and FileZilla demand."""

    def ntransfercmd(self, cmd: str, rest: int | str | None = None) -> tuple[socket.socket, int | None]:
        connection, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        assert isinstance(self.sock, ssl.SSLSocket)
        return self.context.wrap_socket(connection, server_hostname=self.host, session=self.sock.session), size


class FtpTransport(ServerTransport):
    def __init__(self, location: Location, access: Access, tls: ssl.SSLContext | None, encoding: str | None) -> None:
        """Names and replies that are not UTF-8 are taken to be in `encoding`, or else in Windows-1251."""
        super().__init__(location, access)
        self._tls = tls
        self._code_page = encoding if encoding and not encoding.lower().startswith("utf") else "cp1251"
        self._spellings: dict[str, str] = {}
        """By path, what the server calls it."""

    @contextmanager
    def connect(self) -> Iterator[None]:
        self._ftp = _FtpsClient(context=self._tls, encoding=_BYTES) if self._tls else ftplib.FTP(encoding=_BYTES)
        name = self._location.describe()
        try:
            with closing(self._ftp):
                self._ftp.connect(self._location.host, self._location.port or 21, self._access.timeout_seconds)
                self._sign_in()
                yield
        except (ftplib.Error, OSError, EOFError) as error:
            reply = self._decode(str(error))
            if isinstance(error, ftplib.error_perm) and not is_busy(reply):
                raise SupplierError(f"{name} was refused: {reply}. Check `url`.") from None
            raise SupplierUnavailableError(
                f"{name} failed: {type(error).__name__} ({reply}). Check the address and the network."
            ) from None

    def _sign_in(self) -> None:
        if isinstance(self._ftp, ftplib.FTP_TLS):
            self._ftp.auth()
        try:
            self._ftp.login(_encode(self._access.login or ""), _encode(self._access.password or ""))
        except (ftplib.error_perm, ValueError) as error:
            reply = self._decode(str(error))
            if isinstance(error, ftplib.error_perm) and (is_busy(reply) or not reply.startswith("530")):
                raise
            raise SignInError(f"Signing in to {self._location.host} failed: {reply}. Check the credential.") from None
        if isinstance(self._ftp, ftplib.FTP_TLS):
            self._ftp.prot_p()

    def _list_names(self, folder: str) -> list[str]:
        listing, refusals, spellings = bytearray(), [], self._spell(folder)
        for spelling in spellings:
            try:
                self._ftp.retrbinary(f"NLST {spelling}", listing.extend)
            except ftplib.error_perm as refusal:
                refusals.append(refusal)
            if listing:
                break
        if len(refusals) == len(spellings):
            raise refusals[0]
        names = {
            self._decode(name): name
            for name in (line.decode(_BYTES).rpartition("/")[2] for line in listing.splitlines())
        }
        self._spellings |= {folder + name: spelling + own for name, own in names.items()}
        return list(names)

    def _describe(self, path: str) -> Entry:
        size = modified_at = None
        self._ftp.voidcmd("TYPE I")
        for spelling in self._spell(path):
            with suppress(ftplib.error_perm, ValueError):
                size = self._ftp.size(spelling)
            with suppress(ftplib.error_perm, ValueError):
                time = self._ftp.voidcmd(f"MDTM {spelling}")[4:18]
                modified_at = datetime.strptime(time, "%Y%m%d%H%M%S").replace(tzinfo=UTC)
            if size is not None or modified_at:
                self._spellings[path] = spelling
                break
        return Entry(path, size, modified_at)

    def _download(self, path: str, write: Write) -> None:
        self._ftp.retrbinary(f"RETR {self._spell(path)[0]}", write, CHUNK_BYTES)

    def _spell(self, path: str) -> list[str]:
        """The ways in which the server may know it. A file in a code page may well have its name in UTF-8."""
        if path in self._spellings:
            return [self._spellings[path]]
        with suppress(UnicodeEncodeError):
            return list(dict.fromkeys([_encode(path), _encode(path, self._code_page)]))
        return [_encode(path)]

    def _decode(self, text: str) -> str:
        raw = text.encode(_BYTES, "replace")
        with suppress(UnicodeDecodeError):
            return raw.decode()
        return raw.decode(self._code_page, "replace")


def _encode(text: str, encoding: str = "utf-8") -> str:
    return text.encode(encoding).decode(_BYTES)
