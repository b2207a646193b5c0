"""A list of brands, units or the like, whose entries the records refer to by key."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from resources.cursors.boundary import PageBoundary
from resources.errors import BadRecordError, SupplierError
from resources.formats.expressions import pick
from resources.formats.xml import as_list
from resources.http.client import HttpClient
from resources.redaction import shorten
from resources.sources.connector import FetchResult
from resources.sources.memory import Memory, MemoryEntry
from resources.sources.rest.listing import Listing
from resources.sources.rest.step_settings import LookupSettings
from resources.sources.values import parse_text


class Lookup:
    def __init__(
        self, name: str, settings: LookupSettings, stage: str, listing: Listing, memory: Memory, *, is_vital: bool
    ) -> None:
        """With `is_vital`, a record whose reference has no entry would be wrong, and not only incomplete."""
        self.name = name
        self.stage = stage
        self.listing = listing
        self._key = settings.key
        self._reference: str = getattr(settings, "from")
        self._memory = memory
        self._is_vital = is_vital
        self._lack = f"not in lookups.{name}"

    def fetch(self, http: HttpClient, boundary: PageBoundary) -> FetchResult:
        result = self.listing.fetch(http, boundary)
        remembered = [MemoryEntry(key, entry) for entry in result.records if (key := _read_key(pick(entry, self._key)))]
        if result.marker.record_count and not remembered:
            raise SupplierError(f"No entry has a key at `{self._key}`. Check lookups.{self.name}.key.")
        return replace(result, records=(), memory_entries=remembered)

    def add_to(self, records: list[dict[str, Any]], nested_at: list[str]) -> set[str]:
        """Gives each record its match, and each of its prices or warehouses that has a reference of its own.

        Returns the keys that have no match.
        """
        holders = [(record, holder) for record in records for holder in self._list_holders(record, nested_at)]
        references = [pick(holder, self._reference) for _, holder in holders]
        keys = {key for reference in references for item in as_list(reference) if (key := _read_key(item))}
        entries = self._memory.find_entries(self.stage, keys)
        for (record, holder), reference in zip(holders, references, strict=True):
            wanted = [_read_key(item) or "" for item in as_list(reference)]
            matches = [entries.get(key) for key in wanted]
            holder[self.name] = matches if isinstance(reference, list) else next(iter(matches), None)
            if self._is_vital and (lacking := [key for key in wanted if key and key not in entries]):
                record[self._lack] = lacking[0]
        return keys - entries.keys()

    def check(self, record: dict[str, Any]) -> None:
        """Raises `BadRecordError` if the record lacks a match that it cannot do without."""
        if self.name not in record:
            raise BadRecordError(f"It was fetched before the block had lookups.{self.name}.")
        if key := record.get(self._lack):
            raise BadRecordError(f'lookups.{self.name} has no entry "{shorten(str(key), 60)}".')

    def _list_holders(self, record: dict[str, Any], nested_at: list[str]) -> list[dict[str, Any]]:
        entries = [entry for text in nested_at for entry in as_list(pick(record, text)) if isinstance(entry, dict)]
        return [record, *(entry for entry in entries if pick(entry, self._reference) is not None)]


def _read_key(value: Any) -> str | None:
    """7 and "7" are one key."""
    with suppress(BadRecordError):
        return parse_text(value, "key")
    return None
