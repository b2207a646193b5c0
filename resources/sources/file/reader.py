"""What the connector needs of a format."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

from resources.sources.rows import RecordBatch, RowRules

Record = dict[str, Any]


@dataclass
class Notes:
    """What a file shows besides its records. It fills up as they are read, and is final only at their end."""

    skipped: Counter[str] = field(default_factory=Counter)
    """Rows that are no products, by what they are."""
    deleted_skus: list[str] = field(default_factory=list)
    has_only_changes: bool = False
    ends_line: bool | None = None
    """Whether a CSV ends its last line."""
    warnings: list[str] = field(default_factory=list)


class Reader(ABC):
    """One format, for one kind of sweep."""

    member_patterns: Sequence[str]
    """Which member of a ZIP is meant, from the likeliest."""
    row_rules: RowRules
    unread_paths: Sequence[tuple[str, ...]] = ()
    """As a connector's."""

    @abstractmethod
    def read(self, name: str, file: IO[bytes], notes: Notes) -> Iterator[Any]:
        """The same bytes always give the same records. Raises a `SupplierError` for a file that cannot be used."""

    @abstractmethod
    def read_sku(self, record: Record) -> Any: ...

    @abstractmethod
    def parse_lines(self, lines: RecordBatch) -> None:
        """It needs nothing but the records, so one in quarantine can be replayed without its file."""

    def estimate_bytes(self, records: Sequence[Any]) -> float:
        """The memory that these take, with their rows, while they are stored. Infinite if the format cannot tell."""
        return math.inf

    def review(self, records: Sequence[Any]) -> list[str]:
        """Warnings about the config, given these first records."""
        return []
