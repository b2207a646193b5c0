"""SFTP. It needs the extra `sftp`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import paramiko

from resources.errors import SignInError, SupplierError, SupplierUnavailableError
from resources.files.servers import Access, ServerTransport
from resources.files.transport import CHUNK_BYTES, Entry, Location, Write


class SftpTransport(ServerTransport):
    """A server's key is trusted when it is first met, is kept in `known_hosts`, and must then stay the same."""

    def __init__(self, location: Location, access: Access, known_hosts: Path, key_file: Path | None) -> None:
        super().__init__(location, access)
        self._known_hosts = known_hosts
        self._key_file = key_file

    @contextmanager
    def connect(self) -> Iterator[None]:
        name = self._location.describe()
        try:
            with closing(paramiko.SSHClient()) as client:
                self._sign_in(client)
                self._sftp = client.open_sftp()
                self._sftp.get_channel().settimeout(self._access.timeout_seconds)
                yield
        except paramiko.BadHostKeyException:
            raise SupplierError(
                f"The key of {self._location.host} has changed, so no password was sent. "
                f"If the supplier confirms the change, delete its line from {self._known_hosts}."
            ) from None
        except paramiko.AuthenticationException:
            raise SignInError(f"Signing in to {self._location.host} failed. Check the credential.") from None
        except (FileNotFoundError, PermissionError) as error:
            raise SupplierError(f"{error.filename or name}: {error.strerror}. Check the path.") from None
        except (paramiko.SSHException, OSError, EOFError, UnicodeError) as error:
            raise SupplierUnavailableError(
                f"{name} failed: {type(error).__name__} ({error}). Check the address and the network."
            ) from None

    def _sign_in(self, client: paramiko.SSHClient) -> None:
        self._known_hosts.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._known_hosts.touch()
        client.load_host_keys(str(self._known_hosts))
        client.set_missing_host_key_policy(paramiko.AutoAddPolicy())
        client.connect(
            self._location.host,
            self._location.port or 22,
            self._access.login,
            self._access.password,
            key_filename=self._key_file and str(self._key_file),
            timeout=self._access.timeout_seconds,
            allow_agent=False,
            look_for_keys=False,
        )

    def _list_names(self, folder: str) -> list[str]:
        return list(self._sftp.listdir(folder))

    def _describe(self, path: str) -> Entry:
        status = self._sftp.stat(path)
        return Entry(path, status.st_size, status.st_mtime and datetime.fromtimestamp(status.st_mtime, UTC))

    def _download(self, path: str, write: Write) -> None:
        with self._sftp.open(path, "rb") as file:
            file.prefetch(max_concurrent_requests=64)
            while chunk := file.read(CHUNK_BYTES):
                write(chunk)
