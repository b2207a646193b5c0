"""What a connector keeps between its pages, and across a kill: parents, the entries of lookups, and details."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Protocol


class MemoryEntry(NamedTuple):
    """An entry that is no product's record, but that later pages of the sweep need."""

    key: str
    entry: Any


class Memory(Protocol):
    record_limit: int | None
    """How many of a page's records are worth a request of their own. None is all of them."""

    def get_parent(self, listing: str, number: int) -> Any:
        """They count from 1. None if an earlier one has the same key."""

    def find_entries(self, listing: str, keys: Collection[str]) -> dict[str, Any]: ...

    def find_details(self, wanted: Mapping[str, int], max_age_days: float | None) -> dict[str, Any]:
        """`wanted` gives each request the digest of its record. What this sweep fetched is never too old."""

    def save_detail(self, request: str, record_digest: int, detail: Any, max_age_days: float | None) -> None: ...


class SampleMemory:
    """For a look at the first records, which stores nothing."""

    record_limit: int | None = 10

    def __init__(self) -> None:
        self._entries: dict[str, list[MemoryEntry]] = {}
        self._firsts: dict[tuple[str, str], MemoryEntry] = {}

    def remember(self, listing: str, remembered: Collection[MemoryEntry]) -> None:
        self._entries.setdefault(listing, []).extend(remembered)
        for each in remembered:
            self._firsts.setdefault((listing, each.key), each)

    def get_parent(self, listing: str, number: int) -> Any:
        parent = self._entries[listing][number - 1]
        return parent.entry if self._firsts[listing, parent.key] is parent else None

    def find_entries(self, listing: str, keys: Collection[str]) -> dict[str, Any]:
        return {key: self._firsts[listing, key].entry for key in keys if (listing, key) in self._firsts}

    def find_details(self, wanted: Mapping[str, int], max_age_days: float | None) -> dict[str, Any]:
        return {}

    def save_detail(self, request: str, record_digest: int, detail: Any, max_age_days: float | None) -> None:
        return None
