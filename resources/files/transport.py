"""Where a file is, and what every way of bringing it has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

from resources.errors import SupplierError

_SCHEMES = ("http", "https", "ftp", "ftps", "sftp", "s3", "imap", "imaps")

MAX_FILE_BYTES = 1024**3
CHUNK_BYTES = 256 * 1024

_UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".filepart", ".crdownload")
_TIME_TO_SETTLE = timedelta(minutes=1)
_LONG_AGO = datetime.min.replace(tzinfo=UTC)

Stamp = dict[str, str]
"""What is sure to change when the file does, such as an ETag. Empty if only the file's content can tell."""

Write = Callable[[bytes], object]


@dataclass(frozen=True, kw_only=True)
class Location:
    scheme: str
    """Empty for this machine."""
    path: str
    """It may be a pattern, except over HTTP."""
    host: str = ""
    port: int | None = None
    login: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, url: str) -> "Location":
        """Raises `ValueError` with the rest of a sentence about `url`."""
        scheme, is_url, rest = url.partition("://")
        scheme = scheme.lower()
        if not url.strip() or not url.isprintable():
            raise ValueError("is not a path or a URL. Write it like ./prices/list*.xlsx or https://host/list.xlsx")
        if not is_url or scheme == "file":
            return cls(scheme="", path=unquote(rest) if is_url else url)
        if scheme not in _SCHEMES:
            raise ValueError(f"has an unknown scheme. Use a path, or one of {', '.join(_SCHEMES)}")
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not host:
            raise ValueError(f"has no valid host. Write it like {scheme}://host/list.xlsx")
        is_http = scheme.startswith("http")
        if parts.username and (is_http or scheme == "s3"):
            raise ValueError("has a login in it. Move that to `credentials`")
        # Elsewhere, ? is part of a pattern and # of a name.
        path = parts.path if is_http else unquote(rest[len(parts.netloc) :])
        if scheme.startswith("imap"):
            path = path.rstrip("/") or "/INBOX"
        if not path.isprintable() or not (is_http or path.rpartition("/")[2]):
            raise ValueError("names no file. End it with a name, or with a pattern such as *.csv")
        login, password = (unquote(part) if part else None for part in (parts.username, parts.password))
        return cls(scheme=scheme, path=path, host=host, port=port, login=login, password=password)

    @property
    def is_local(self) -> bool:
        return not self.scheme

    @property
    def is_mail(self) -> bool:
        return self.scheme in ("imap", "imaps")

    def describe(self, path: str | None = None) -> str:
        """The address, or that of another path on its host, with no login and no query."""
        origin = f"{self.scheme}://{self.host}{f':{self.port}' if self.port else ''}" if self.scheme else ""
        return origin + (path or self.path)


class Entry(NamedTuple):
    """A file in a listing. Whatever is not known until it is fetched, or at all, is None."""

    path: str
    """It tells the file from every other of its transport, and ends with the file's name."""
    size: int | None = None
    modified_at: datetime | None = None
    tag: str | None = None


class Version(NamedTuple):
    name: str
    modified_at: datetime | None
    stamp: Stamp


class HostKeys(Protocol):
    """The keys that SFTP servers are known by. A host and a key are written as in OpenSSH's known_hosts."""

    def get(self, host: str) -> str | None: ...

    def save(self, host: str, key: str) -> None: ...


class Transport(ABC):
    retries_by_itself = False

    def connect(self) -> AbstractContextManager[None]:
        """Signs in for the calls below, and turns their library's errors into ours."""
        return nullcontext()

    @abstractmethod
    def list_matches(self) -> list[Entry]:
        """The files that the source's `url` means, from the oldest. Raises a `SupplierError` if there is none."""

    def list_beside(self, entry: Entry, patterns: Sequence[str]) -> list[Entry]:
        """The files of its folder whose names, in lower case, fit one of `patterns`."""
        return []

    @abstractmethod
    def fetch(self, entry: Entry, known: Stamp, write: Write) -> Version | None:
        """Hands the whole file to `write`, or returns None if it still has the `known` stamp."""


def sort_by_age(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: (entry.modified_at or _LONG_AGO, entry.path))


def fits_any(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern) for pattern in patterns)


def is_temporary(path: str) -> bool:
    """Whether it is named as uploads under way and Excel's lock files are."""
    name = PurePath(path).name
    return name.startswith((".", "~")) or name.lower().endswith(_UNFINISHED_SUFFIXES)


def can_stamp(modified_at: datetime | None) -> bool:
    """Servers give times to the second, so a file that has only just changed can change again and keep its time."""
    return modified_at is not None and datetime.now(UTC) - modified_at > _TIME_TO_SETTLE


def check_file_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise SupplierError(f"{name} is over the limit of {MAX_FILE_BYTES >> 30} GiB. Ask for it packed, or in parts.")
