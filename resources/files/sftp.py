"""SFTP. It needs the extra `sftp`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import paramiko
from paramiko.hostkeys import HostKeyEntry

from resources.errors import SignInError, SupplierError, SupplierUnavailableError
from resources.files.servers import Access, ServerTransport
from resources.files.transport import CHUNK_BYTES, Entry, HostKeys, Location, Write


class SftpTransport(ServerTransport):
    """A server's key is trusted when it is first met, and must then stay the same."""

    def __init__(
        self,
        location: Location,
        access: Access,
        key_file: Path | None,
        fingerprint: str | None,
        host_keys: HostKeys | None,
        known_hosts: Path,
    ) -> None:
        """The key must have `fingerprint`, or else be the one in `host_keys`, or else the one in `known_hosts`."""
        super().__init__(location, access)
        self._key_file = key_file
        self._fingerprint = fingerprint
        self._host_keys = host_keys
        self._known_hosts = known_hosts

    @contextmanager
    def connect(self) -> Iterator[None]:
        name = self._location.describe()
        try:
            with closing(paramiko.SSHClient()) as client:
                self._sign_in(client)
                self._sftp = client.open_sftp()
                self._sftp.get_channel().settimeout(self._access.timeout_seconds)
                yield
        except paramiko.BadHostKeyException as error:
            raise self._refuse(error.key) from None
        except paramiko.AuthenticationException:
            raise SignInError(f"Signing in to {self._location.host} failed. Check the credential.") from None
        except (FileNotFoundError, PermissionError) as error:
            raise SupplierError(f"{error.filename or name}: {error.strerror}. Check the path.") from None
        except (paramiko.SSHException, OSError, EOFError, UnicodeError) as error:
            raise SupplierUnavailableError(
                f"{name} failed: {type(error).__name__} ({error}). Check the address and the network."
            ) from None

    def missing_host_key(self, client: paramiko.SSHClient, host: str, key: paramiko.PKey) -> None:
        """paramiko calls this, before it signs in, for a server whose key it was not given."""
        if self._fingerprint not in (None, key.fingerprint):
            raise self._refuse(key)
        self._keep(host, key)

    def _refuse(self, key: paramiko.PKey) -> SupplierError:
        return SupplierError(
            f"The key of {self._location.host} has changed, so no password was sent. "
            f"If the supplier confirms the new one, add to the source: host_key: {key.fingerprint}"
        )

    def _keep(self, host: str, key: paramiko.PKey) -> None:
        if self._host_keys:
            self._host_keys.save(host, f"{key.get_name()} {key.get_base64()}")

    def _recall(self, host: str) -> paramiko.PKey | None:
        if self._host_keys and (key := self._host_keys.get(host)):
            return HostKeyEntry.from_line(f"{host} {key}").key
        if self._known_hosts.exists() and (keys := paramiko.HostKeys(self._known_hosts).lookup(host)):
            first = next(iter(keys.values()))
            self._keep(host, first)
            return first
        return None

    def _sign_in(self, client: paramiko.SSHClient) -> None:
        port = self._location.port or 22
        host = self._location.host if port == 22 else f"[{self._location.host}]:{port}"
        if not self._fingerprint and (key := self._recall(host)):
            client.get_host_keys().add(host, key.get_name(), key)
        client.set_missing_host_key_policy(self)
        client.connect(
            self._location.host,
            port,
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
