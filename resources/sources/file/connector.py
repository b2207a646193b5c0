"""Sweeps a file: downloads it once, and reads that copy a page at a time."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

from resources.cursors.boundary import PageBoundary
from resources.cursors.strategies import CursorStrategy
from resources.errors import FileReplacedError
from resources.files.copies import Copies, Copy
from resources.http.auth import Auth, TokenAuth
from resources.http.retries import Retry, call_with_retries
from resources.interpreter import give_way
from resources.sources.connector import Context, FetchRequest, FetchResult, MappedConnector, SweptFile
from resources.sources.file.paging import FileStrategy, OpenCopy, find_copy, mark
from resources.sources.file.readers import build_reader
from resources.sources.file.settings import FileSettings
from resources.sources.file.transports import build_transport, locate_copies
from resources.sources.lines import Lines
from resources.sources.rest.auth import build_rest_auth
from resources.sources.rows import RowRules


class FileConnector(MappedConnector):
    settings: FileSettings
    is_declared = True
    may_go_round = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._options = self.settings.get_options(self.kind)
        self._reader = build_reader(self.settings, self.kind)
        self.unread_paths = self._reader.unread_paths
        url, home = str(self._options.url), self.settings.home
        self._transport = build_transport(self.settings, self.credential, url, self.http)
        self._copies = Copies(locate_copies(home, self.source, self.credential, url))
        self._copy: Copy | None = None
        self._open: OpenCopy | None = None
        self._lock = threading.Lock()

    def build_strategy(self) -> CursorStrategy:
        return FileStrategy()

    def build_auth(self) -> Auth | TokenAuth:
        return build_rest_auth(self.settings, self.credential, lambda *a, **k: self.http.sign_in(*a, **k))

    def fetch(self, request: FetchRequest) -> FetchResult:
        boundary = request.boundary
        with self._lock:
            saved = find_copy(boundary)
            if not (self._open and (self._open.copy, self._open.position) == (saved, boundary.offset)):
                self._close_copy()
                # A full sweep does not take the server's word that nothing has changed.
                self._copy = copy = self._recover(saved) if saved else self._download(bool(boundary.high_watermark))
                if not saved and self._has_nothing_new(copy, boundary):
                    return FetchResult([], mark(copy, 0, is_last=True, skipped=None))
                path = self._copies.locate(copy)
                self._open = OpenCopy(copy, path, self._reader, self._options.member, boundary.offset)
            with give_way():
                return self._open.read_page()

    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        return self._reader.read_sku(record)

    def parse_lines(self, lines: Lines, listing: str) -> None:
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

    def describe_file(self, final: PageBoundary) -> SweptFile | None:
        copy = find_copy(final)
        return SweptFile(copy.name, copy.digest, copy.modified_at, final.extra["skipped"]) if copy else None

    def note_failure(self) -> None:
        """The copy may be at fault. Without it, the next run sees whether the supplier has mended the file."""
        if self._copy:
            self._copies.discard(self._copy)

    def close(self) -> None:
        super().close()
        if self._lock.acquire(blocking=False):  # Or a page is still being read, and its end frees the file.
            self._close_copy()
            self._lock.release()

    def _has_nothing_new(self, copy: Copy, boundary: PageBoundary) -> bool:
        """A product retires when two sweeps lack it, so a file that lacks one is read a second time."""
        return copy.digest == boundary.high_watermark and not self.catalog.has_missed_rows(self.kind)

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
