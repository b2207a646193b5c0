"""Chooses the transport for a source's `url`, and gives it the credential."""

import ssl
from typing import TYPE_CHECKING

from resources.errors import ConfigError
from resources.files.ftp import FtpTransport
from resources.files.local import LocalTransport
from resources.files.servers import Access
from resources.files.transport import HostKeys, Location, Transport
from resources.files.web import WebTransport
from resources.http.client import HttpClient
from resources.settings.common import Kind
from resources.settings.source import Credential
from resources.sources.file.settings import FileSettings

if TYPE_CHECKING:
    from resources.files.mail import MailTransport


def build_transport(
    settings: FileSettings,
    credential: Credential,
    url: str,
    http: HttpClient,
    kind: Kind = "catalog",
    host_keys: HostKeys | None = None,
) -> Transport:
    """`host_keys` is None only where there is no database, as in `ingest add`."""
    location = Location.parse(url)
    if location.is_local:
        return LocalTransport(settings.locate("."), location.path)
    if location.scheme in ("http", "https"):
        return WebTransport(url, http)
    if location.is_mail:
        return build_mail_transport(settings, credential, kind)
    access = _build_access(settings, credential, location)
    if location.scheme in ("ftp", "ftps"):
        tls = _build_tls_context(settings) if location.scheme == "ftps" else None
        return FtpTransport(location, access, tls, settings.get_options(kind).encoding)
    try:
        if location.scheme == "s3":
            from resources.files.s3 import S3Transport

            ca_file = settings.ca_file and str(settings.locate(settings.ca_file))
            return S3Transport(location, access, settings.endpoint_url, ca_file)
        from resources.files.sftp import SftpTransport

        key_file = settings.locate(settings.key_file) if settings.key_file else None
        return SftpTransport(location, access, key_file, settings.host_key, host_keys, settings.home / "known_hosts")
    except ImportError:
        raise ConfigError(
            f"{location.scheme}:// needs an extra. Install it: pip install 'supplier-ingestion[{location.scheme}]'."
        ) from None


def build_mail_transport(settings: FileSettings, credential: Credential, kind: Kind) -> "MailTransport":
    from resources.files.mail import MailTransport

    options = settings.get_options(kind)
    location, mail = Location.parse(str(options.url)), options.mail
    assert mail
    return MailTransport(
        location,
        _build_access(settings, credential, location),
        _build_tls_context(settings),
        senders=getattr(mail, "from"),
        subject=mail.subject,
        attachment=mail.attachment,
    )


def _build_access(settings: FileSettings, credential: Credential, location: Location) -> Access:
    if location.password:
        credential.secrets.add("password", location.password)
    return Access(
        login=location.login or credential.values.get("login"),
        password=location.password or credential.values.get("password"),
        timeout_seconds=settings.timeout_seconds,
    )


def _build_tls_context(settings: FileSettings) -> ssl.SSLContext:
    ca_file = settings.ca_file and settings.locate(settings.ca_file)
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ConfigError(f"ca_file {ca_file} cannot be read: {error.strerror}. Point it at a PEM file.") from None
