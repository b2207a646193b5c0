"""What a reader of a file's records is, and the reader of any XML or JSON. Tables and feeds have their own."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from resources.errors import SupplierError
from resources.formats.content import UnreadableFileError
from resources.formats.dates import find_earliest
from resources.formats.documents import read_file_records
from resources.formats.expressions import compile_expression


@dataclass
class Notes:
    """What a file shows besides its records. It fills up as they are read, and is final only at their end."""

    skipped: Counter[str] = field(default_factory=Counter)
    """Rows that are no products, by what they are."""
    deleted_skus: list[str] = field(default_factory=list)
    """Those that the file says are gone. They are not among the records."""
    has_only_changes: bool = False
    """If so, absence from the file means nothing."""
    ends_line: bool | None = None
    """Whether a CSV ends its last line."""
    stated_at: datetime | None = None
    """The date that the file gives itself."""
    changes_at: datetime | None = None
    """When a dated price next begins or ends, so that the same bytes will give other rows."""
    declarations: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What later files may name by an id alone, such as price types. It starts with those of earlier files."""
    contents: set[str] = field(default_factory=set)
    """What the export is known to have, such as `products`. It too starts with what earlier files showed."""
    warnings: list[str] = field(default_factory=list)
    handover: dict[str, Any] = field(default_factory=dict)
    """By part, what the catalog's pass has read for commerce. That pass starts with it, if one run makes both."""


class Clock(NamedTuple):
    """What decides which dated prices hold."""

    now: datetime
    timezone: tzinfo = UTC
    """For dates that name none."""
    since: datetime | None = None
    """If set, only the products with a price that has begun or ended since then are wanted."""


class PartOpener(NamedTuple):
    open: Callable[[], AbstractContextManager[tuple[str, IO[bytes]]]]
    """Gives the name and the content."""
    is_context: bool = False
    outdated: Sequence[str] = ()
    key: str = ""
    """These three are as in `Part`."""


class Reader(ABC):
    """One pass through a file of one format, for one kind of sweep."""

    member_patterns: Sequence[str]
    """Which member of a ZIP is meant, from the likeliest."""
    may_defer = False
    """Set by a sweep that lands all the file's records. It may then be given any of them as a `DeferredRecord`."""

    @abstractmethod
    def read(self, name: str, file: IO[bytes], notes: Notes) -> Iterator[Any]:
        """The same bytes always list the same products. Raises a `SupplierError` for a file that cannot be used."""

    def read_parts(self, parts: Sequence[PartOpener], notes: Notes) -> Iterator[Any]:
        """Several files as one list, which is as old as the oldest."""
        for part in parts:
            stated_at, notes.stated_at = notes.stated_at, None
            with part.open() as (name, file):
                records = self.read(name, file, notes)
                if not (first := list(islice(records, 1))) and not (notes.has_only_changes or notes.deleted_skus):
                    raise UnreadableFileError(f"{name} lists no products, so it is taken for a failed export.")
                yield from chain(first, records)
            notes.stated_at = find_earliest(stated_at, notes.stated_at)

    def estimate_bytes(self, records: Sequence[Any]) -> float:
        """The memory that these take, with their rows, while they are stored. Infinite if the format cannot tell."""
        return math.inf


class DocumentReader(Reader):
    """Any XML or JSON, by `records`."""

    def __init__(self, format_name: str, records: str, encoding: str | None) -> None:
        self._is_xml = format_name == "xml"
        self._records = compile_expression(records)
        self._encoding = encoding
        self.member_patterns = [f"*.{format_name}", "*"]

    def read(self, name: str, file: IO[bytes], notes: Notes) -> Iterator[Any]:
        return read_file_records(name, file, self._records, "xml" if self._is_xml else "json", self._encoding)


@contextmanager
def name_file(name: str) -> Iterator[None]:
    """Puts the file's name before the message of an error."""
    try:
        yield
    except SupplierError as error:
        raise UnreadableFileError(f"{name}: {error}") from None
