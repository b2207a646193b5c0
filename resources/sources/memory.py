"""What a connector keeps between its pages, and across a kill: parents, the entries of lookups, and details."""

import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Protocol

from resources.errors import RequestRefusedError
from resources.threads import run_in_background

GONE_STATUSES = (404, 410)


class MemoryEntry(NamedTuple):
    """An entry that is no product's record, but that later pages of the sweep need."""

    key: str
    entry: Any


class Memory(Protocol):
    record_limit: int | None
    """How many of a page's records are worth a request of their own. None is all of them."""

    def get_parent(self, listing: str, number: int) -> Any:
        """Parents count from 1. None if an earlier parent has the same key, so that it is not read twice."""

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


class DetailRequest(NamedTuple):
    key: str
    """Equal requests have equal keys."""
    record_digest: int
    """A saved reply is used again only while this digest of its record stays the same."""
    send: Callable[[], Any]


@dataclass
class Details:
    """Adds a reply of its own to each record. Each reply is saved as it comes, so a kill in mid-page loses none."""

    memory: Memory
    concurrency: int
    max_age_days: float | None
    """How long a reply serves later sweeps. None is for ever."""
    plan: Callable[[dict[str, Any]], DetailRequest | None]

    def __post_init__(self) -> None:
        self._slots = threading.Semaphore(self.concurrency)
        self._gone: set[str] = set()

    def add_to(self, records: list[Any]) -> list[Any]:
        """Each record gets the key `detail`, unless no request can be made for it or the request finds nothing."""
        records = records[: self.memory.record_limit]
        requests = [self.plan(record) if isinstance(record, dict) else None for record in records]
        distinct = {request.key: request for request in requests if request and request.key not in self._gone}
        digests = {key: request.record_digest for key, request in distinct.items()}
        found = self.memory.find_details(digests, self.max_age_days)
        found |= self._fetch_all([request for key, request in distinct.items() if key not in found])
        return [_attach(record, request, found) for record, request in zip(records, requests, strict=True)]

    def _fetch_all(self, requests: list[DetailRequest]) -> dict[str, Any]:
        queue: SimpleQueue[DetailRequest] = SimpleQueue()
        for request in requests:
            queue.put(request)
        found: dict[str, Any] = {}
        has_failed = threading.Event()

        def work() -> None:
            try:
                while not has_failed.is_set():
                    found.update(self._fetch(queue.get_nowait()))
            except Empty:
                return
            except BaseException:
                has_failed.set()
                raise

        workers = [run_in_background(work) for _ in requests[: self.concurrency]]
        for error in [worker.exception() for worker in workers]:
            if error:
                raise error
        return found

    def _fetch(self, request: DetailRequest) -> dict[str, Any]:
        try:
            with self._slots:
                detail = request.send()
        except RequestRefusedError as refusal:
            if refusal.status not in GONE_STATUSES:
                raise
            detail = None
        if detail is None:
            self._gone.add(request.key)
            return {}
        self.memory.save_detail(request.key, request.record_digest, detail, self.max_age_days)
        return {request.key: detail}


def _attach(record: Any, request: DetailRequest | None, found: dict[str, Any]) -> Any:
    if not isinstance(record, dict):
        return record
    own = {key: value for key, value in record.items() if key != "detail"}
    return own | {"detail": found[request.key]} if request and request.key in found else own
