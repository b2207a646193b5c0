"""Chooses the transport for a source's `url`, and gives it the credential."""

import ssl

from resources.errors import ConfigError
from resources.files.local import LocalTransport
from resources.files.servers import Access, FtpTransport
from resources.files.transport import Location, Transport
from resources.files.web import WebTransport
from resources.http.client import HttpClient
from resources.settings.source import Credential
from resources.sources.file.settings import FileSettings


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
