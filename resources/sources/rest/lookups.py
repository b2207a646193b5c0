"""A list of brands, units or the like, whose entries the records refer to by key."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from resources.cursors.boundary import PageBoundary
from resources.errors import BadRecordError, SupplierError
from resources.formats.expressions import pick
from resources.formats.xml import as_list
from resources.http.client import HttpClient
from resources.sources.connector import FetchResult
from resources.sources.memory import Aside, Memory
from resources.sources.rest.listing import Listing
from resources.sources.rest.step_settings import LookupSettings
from resources.sources.values import parse_text


class Lookup:
    def __init__(self, name: str, settings: LookupSettings, stage: str, listing: Listing, memory: Memory) -> None:
        self.name = name
        self.stage = stage
        self.listing = listing
        self._key = settings.key
        self._reference: str = getattr(settings, "from")
        self._memory = memory

    def fetch(self, http: HttpClient, boundary: PageBoundary) -> FetchResult:
        result = self.listing.fetch(http, boundary)
        asides = [Aside(key, entry) for entry in result.records if (key := _read_key(pick(entry, self._key)))]
        if result.marker.record_count and not asides:
            raise SupplierError(f"No entry has a key at `{self._key}`. Check lookups.{self.name}.key.")
        return replace(result, records=(), asides=asides)

    def add_to(self, records: list[dict[str, Any]], nested_at: list[str]) -> set[str]:
        """Gives each record its match, or each of its prices or warehouses if the reference is in those.

        Returns the keys that have no match.
        """
        holders = [holder for record in records for holder in self._list_holders(record, nested_at)]
        references = [pick(holder, self._reference) for holder in holders]
        keys = {key for reference in references for item in as_list(reference) if (key := _read_key(item))}
        entries = self._memory.find_entries(self.stage, keys)
        for holder, reference in zip(holders, references, strict=True):
            matches = [entries.get(_read_key(item) or "") for item in as_list(reference)]
            holder[self.name] = matches if isinstance(reference, list) else next(iter(matches), None)
        return keys - entries.keys()

    def _list_holders(self, record: dict[str, Any], nested_at: list[str]) -> list[dict[str, Any]]:
        if pick(record, self._reference) is not None:
            return [record]
        entries = [entry for text in nested_at for entry in as_list(pick(record, text)) if isinstance(entry, dict)]
        return [entry for entry in entries if pick(entry, self._reference) is not None] or [record]


def _read_key(value: Any) -> str | None:
    """7 and "7" are one key."""
    with suppress(BadRecordError):
        return parse_text(value, "key")
    return None
