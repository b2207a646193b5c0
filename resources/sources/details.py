"""Adds a reply of its own to each record. Every one is kept as it comes, so a kill in mid-page costs none."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from resources.errors import RequestRefusedError
from resources.sources.memory import Memory
from resources.threads import run_in_background

CHUNK_RECORDS = 1000
GONE_STATUSES = (404, 410)


class DetailRequest(NamedTuple):
    key: str
    """The same for the same request."""
    record_digest: int
    """Of what must be unchanged for a kept reply to stand."""
    send: Callable[[], Any]


@dataclass
class Details:
    memory: Memory
    concurrency: int
    max_age_days: float | None
    """How long a reply serves later sweeps. None is for ever."""
    plan: Callable[[dict[str, Any]], DetailRequest | None]

    def __post_init__(self) -> None:
        self._slots = threading.Semaphore(self.concurrency)
        self._gone: set[str] = set()

    def add_to(self, records: list[Any]) -> list[Any]:
        """Each record gets the key `detail`, unless it has none: no request can be made, or it finds nothing."""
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


def split_into_chunks(records: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(records)
    while chunk := list(islice(remaining, CHUNK_RECORDS)):
        yield chunk


def _attach(record: Any, request: DetailRequest | None, found: dict[str, Any]) -> Any:
    if not isinstance(record, dict):
        return record
    own = {key: value for key, value in record.items() if key != "detail"}
    return own | {"detail": found[request.key]} if request and request.key in found else own
