"""Sweeps a file: downloads it once, and reads that copy a page at a time.

The catalog's connector fetches for both kinds if they share the file. Where their records differ, as in CommerceML,
it goes through the copy a second time, in a listing for commerce.
"""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from resources.cursors.boundary import PageBoundary
from resources.cursors.strategies import CursorStrategy, ListingsStrategy
from resources.errors import FileReplacedError
from resources.files.copies import Copies, Copy
from resources.http.auth import Auth, TokenAuth
from resources.http.retries import Retry, call_with_retries
from resources.settings.common import Kind
from resources.sources.connector import Context, FetchRequest, FetchResult, MappedConnector, SweptFile
from resources.sources.file.paging import FileStrategy, OpenCopy, find_copy, mark
from resources.sources.file.readers import build_reader, is_read_once
from resources.sources.file.settings import FileSettings
from resources.sources.file.transports import build_transport, locate_copies
from resources.sources.lines import RecordBatch
from resources.sources.rest.auth import build_rest_auth
from resources.sources.rows import RowRules

_SECOND_PASS = "commerce"


class FileConnector(MappedConnector):
    settings: FileSettings
    is_declared = True
    may_go_round = False
    reads_versions = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._has_two_passes = self.settings.has_twins and not is_read_once(self.settings)
        self._reader = build_reader(self.settings, self.kind)
        self.unread_paths = self._reader.unread_paths
        url, home = str(self.settings.get_options(self.kind).url), self.settings.home
        self._transport = build_transport(self.settings, self.credential, url, self.http)
        self._copies = Copies(locate_copies(home, self.source, self.credential, url))
        self._copy: Copy | None = None
        self._open: OpenCopy | None = None
        self._lock = threading.Lock()

    def build_strategy(self) -> CursorStrategy:
        return ListingsStrategy(FileStrategy(), [""])

    def build_auth(self) -> Auth | TokenAuth:
        return build_rest_auth(self.settings, self.credential, lambda *a, **k: self.http.sign_in(*a, **k))

    def fetch(self, request: FetchRequest) -> FetchResult:
        boundary = request.boundary
        with self._lock:
            saved = find_copy(boundary)
            if not (
                self._open and boundary.offset and (self._open.copy, self._open.position) == (saved, boundary.offset)
            ):
                self._close_copy()
                # A full sweep does not take the server's word that nothing has changed.
                self._copy = copy = self._recover(saved) if saved else self._download(bool(boundary.high_watermark))
                if not saved and copy.digest == boundary.high_watermark:
                    return FetchResult([], mark(copy, 0, is_last=True))
                kind: Kind = "commerce" if boundary.listing == _SECOND_PASS else self.kind
                reader = self._reader if kind == self.kind else build_reader(self.settings, kind)
                member = self.settings.get_options(kind).member
                self._open = OpenCopy(copy, self._copies.locate(copy), reader, member, boundary.offset)
            result = self._open.read_page(boundary.listing)
        if result.marker.is_last and self._has_two_passes and (self.kind, boundary.listing) == ("catalog", ""):
            return replace(result, marker=replace(result.marker, listings=[_SECOND_PASS]))
        return result

    def is_for_own_kind(self, listing: str) -> bool:
        return not self._has_two_passes or (listing == _SECOND_PASS) == (self.kind == "commerce")

    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        return self._reader.read_sku(record)

    def parse_lines(self, lines: RecordBatch, listing: str) -> None:
        self._reader.parse_lines(lines)

    def get_row_rules(self, listing: str) -> RowRules:
        return self._reader.row_rules

    def list_complete_stock(self, final: PageBoundary) -> list[str] | None:
        commerce = self.settings.commerce
        return [] if self.kind == "commerce" and commerce and commerce.absent_stock == "zero" else None

    def describe_paging(self, listing: str) -> str | None:
        return "It ends with the file."

    def review(self, records: Sequence[Any], listing: str) -> list[str]:
        return [*(self._open.notes.warnings if self._open else ()), *self._reader.review(records)]

    @property
    def has_file(self) -> bool:
        return self._copy is not None

    def describe_file(self, final: PageBoundary) -> SweptFile | None:
        copy, listing = find_copy(final), "" if self.is_for_own_kind("") else _SECOND_PASS
        skipped, ends_line = (final.extra.get(listing + key) for key in ("skipped", "ends_line"))
        return SweptFile(copy.name, copy.digest, copy.modified_at, skipped, ends_line) if copy else None

    def note_failure(self) -> None:
        """The copy may be at fault. Without it, the next run sees whether the supplier has mended the file."""
        if self._copy:
            self._copies.discard(self._copy)

    def close(self) -> None:
        super().close()
        if self._lock.acquire(blocking=False):  # Or a page is still being read, and its end frees the file.
            self._close_copy()
            self._lock.release()

    def _download(self, trusts_stamp: bool) -> Copy:
        download = partial(self._copies.refresh, self._transport, trusts_stamp=trusts_stamp)
        if self._transport.retries_by_itself:
            return download()
        return call_with_retries(download, Retry.ANY_FAULT, self.settings.max_attempts, self.http.pacer)

    def _recover(self, saved: Copy) -> Copy:
        if not self._copies.is_whole(saved) and self._download(trusts_stamp=False).digest != saved.digest:
            raise FileReplacedError(
                f"{saved.name} has changed, and the copy that this sweep was reading is gone. It reads the new file."
            )
        return saved

    def _close_copy(self) -> None:
        if self._open:
            self._open.close()
            self._open = None
