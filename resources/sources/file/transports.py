"""Chooses how a source's file is brought, and where its copies are kept."""

import ssl
from hashlib import sha256
from pathlib import Path

from resources.errors import ConfigError
from resources.files.ftp import FtpTransport
from resources.files.local import LocalTransport
from resources.files.location import Location
from resources.files.servers import Access
from resources.files.transport import Transport
from resources.files.web import WebTransport
from resources.http.client import HttpClient
from resources.settings.source import Credential, Source
from resources.sources.file.settings import FileSettings


def locate_copies(home: Path, source: Source, credential: Credential, url: str) -> Path:
    """Two kinds that read one file share its copies."""
    identity = repr((str(source.config_path), credential.ref, url))
    return home / "files" / f"{source.name}-{sha256(identity.encode()).hexdigest()[:16]}"


def list_copies(home: Path, name: str) -> list[Path]:
    """The folders that `locate_copies` has named for a source."""
    return sorted((home / "files").glob(f"{name}-{'[0-9a-f]' * 16}"))


def build_transport(settings: FileSettings, credential: Credential, url: str, http: HttpClient) -> Transport:
    location = Location.parse(url)
    if location.is_local:
        return LocalTransport(settings.locate("."), location.path)
    if location.scheme in ("http", "https"):
        return WebTransport(url, http)
    if location.password:
        credential.secrets.add("password", location.password)
    access = Access(
        login=location.login or credential.values.get("login"),
        password=location.password or credential.values.get("password"),
        timeout_seconds=settings.timeout_seconds,
    )
    ca_file = settings.ca_file and str(settings.locate(settings.ca_file))
    if location.scheme in ("ftp", "ftps"):
        return FtpTransport(location, access, _build_tls_context(ca_file) if location.scheme == "ftps" else None)
    try:
        if location.scheme == "s3":
            from resources.files.s3 import S3Transport

            return S3Transport(location, access, settings.endpoint_url, ca_file)
        from resources.files.sftp import SftpTransport

        key_file = settings.locate(settings.key_file) if settings.key_file else None
        return SftpTransport(location, access, settings.home / "known_hosts", key_file)
    except ImportError:
        raise ConfigError(
            f"{location.scheme}:// needs an extra. Install it: pip install 'supplier-ingestion[{location.scheme}]'."
        ) from None


def _build_tls_context(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ConfigError(f"ca_file {ca_file} cannot be read: {error.strerror}. Point it at a PEM file.") from None
