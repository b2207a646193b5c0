"""What every way of bringing a file has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import PurePath
from typing import NamedTuple

from resources.errors import SupplierError

MAX_FILE_BYTES = 1024**3
CHUNK_BYTES = 256 * 1024

_UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".filepart", ".crdownload")
_TIME_TO_SETTLE = timedelta(minutes=1)

Stamp = dict[str, str]
"""What is sure to change when the file does, such as an ETag. Empty if only the file's content can tell."""

Write = Callable[[bytes], object]


class Version(NamedTuple):
    name: str
    modified_at: datetime | None
    stamp: Stamp


class Transport(ABC):
    retries_by_itself = False

    @abstractmethod
    def fetch(self, known: Stamp, write: Write) -> Version | None:
        """Hands the whole file to `write`, or returns None if it still has the `known` stamp."""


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
