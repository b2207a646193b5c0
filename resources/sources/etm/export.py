"""ETM's catalog: an export job, and then our own pages of the one file that it makes."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any
from urllib.parse import quote

from resources.cursors.boundary import PageBoundary, PageMarker
from resources.errors import CursorExpiredError, RequestRefusedError, SupplierError
from resources.formats.expressions import pick
from resources.http.client import HttpClient
from resources.http.reply import Reply
from resources.redaction import Secrets, shorten
from resources.sources.connector import FetchResult

LISTINGS = ("create job", "wait for job", "file")

_JOB_TYPE = "40029846"
_DONE, _FAILED = "1", "2"
_FIRST_POLL_SECONDS = 1
_SLOWEST_POLL_SECONDS = 60
_LONGEST_JOB_SECONDS = 24 * 3600


class EtmExport:
    """Each step is a page, so the job's id is committed before anything else is asked."""

    def __init__(self, http: HttpClient, secrets: Secrets, page_size: int) -> None:
        self._http = http
        self._secrets = secrets
        self._page_size = page_size
        self._file: Reply | None = None
        self._records: Iterator[Any] = iter(())
        self._next: tuple[str, int] | None = None

    def fetch(self, boundary: PageBoundary) -> FetchResult:
        if boundary.listing == "create job":
            return self._create_job()
        try:
            return self._read_file(boundary) if boundary.listing == "file" else self._wait_for_job(boundary)
        except RequestRefusedError as refusal:
            if refusal.status not in (400, 404, 410) and (refusal.status, boundary.listing) != (403, "file"):
                raise
            raise CursorExpiredError(f"ETM no longer has the export job or its file ({refusal.status}).") from None

    def _create_job(self) -> FetchResult:
        # Not retried: a request that timed out may have made its job.
        job = pick(self._http.request(f"job/create/{_JOB_TYPE}", method="POST", may_retry=False).document, "data.uuid")
        if not (job and isinstance(job, str)):
            raise SupplierError("ETM created no export job. Ask your ETM manager to enable it for the account.")
        return _finish_step(job=job, created_at=time.time())

    def _wait_for_job(self, boundary: PageBoundary) -> FetchResult:
        job = boundary.extra["job"]
        while True:
            rows = self._http.request(f"job/{quote(job, safe='')}", records="data.rows").records
            status = next(iter(rows), None)
            state, age = str(pick(status, "state")), time.time() - boundary.extra["created_at"]
            if state == _DONE:
                return _finish_step(url=self._find_url(status))
            if state == _FAILED:
                reason = shorten(self._secrets.conceal(str(pick(status, "msg") or "no reason given")))
                raise CursorExpiredError(f"ETM's export job failed: {reason}.", restart_now=False)
            if age > _LONGEST_JOB_SECONDS:
                raise CursorExpiredError("ETM's export job has not finished in a day.")
            seconds = min(max(age / 2, _FIRST_POLL_SECONDS), _SLOWEST_POLL_SECONDS)
            self._http.pacer.wait(seconds, "ETM is building the catalog's file, which can take three hours.")

    def _find_url(self, status: Any) -> str:
        urls = [pick(item, "url") or item for item in pick(status, "urls") or ()]
        if len(urls) != 1 or not isinstance(urls[0], str):
            raise CursorExpiredError(
                f"ETM's export job made {len(urls)} files instead of one. It makes none for an account with no "
                "special price list: ask your ETM manager for one.",
                restart_now=False,
            )
        return self._secrets.conceal(urls[0])

    def _read_file(self, boundary: PageBoundary) -> FetchResult:
        url = boundary.extra["url"]
        if self._file is None or self._next != (url, boundary.offset):
            self._file = self._http.request(self._http.resolve_link(self._secrets.reveal(url)), records="@")
            self._records = islice(self._file.records, boundary.offset, None)
        if boundary.extra.get("file", self._file.digest) != self._file.digest:
            start = PageBoundary(kind=boundary.kind, listing=boundary.listing)
            raise CursorExpiredError(
                "ETM's export file is not the one that the saved offset points into.",
                restart_from=replace(start, extra={**boundary.extra, "file": self._file.digest}),
            )
        records = list(islice(self._records, self._page_size))
        self._next = (url, boundary.offset + len(records))
        marker = PageMarker(
            record_count=len(records),
            total_records=self._file.record_count,
            is_last=boundary.offset + len(records) >= self._file.record_count,
            is_stable=True,
            extra={"file": self._file.digest},
        )
        return FetchResult(records, marker)


def _finish_step(**extra: Any) -> FetchResult:
    return FetchResult((), PageMarker(record_count=0, is_last=True, extra=extra))
