"""Sweeps a file: downloads it once, and reads that copy a page at a time. The cursor remembers which copy it is.

The catalog's connector fetches for both kinds if they share the file. Where their records differ, as in CommerceML,
it goes through the copy a second time, in a listing for commerce.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import partial
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from resources.cursors.boundary import CursorKind, PageBoundary, PageMarker
from resources.cursors.strategies import CursorStrategy, ListingsStrategy, PageOffsetStrategy
from resources.errors import FileReplacedError
from resources.files.copies import Copies, Copy
from resources.formats.archives import unpack
from resources.formats.content import UnreadableFileError
from resources.formats.expressions import compile_expression
from resources.http.auth import Auth, TokenAuth
from resources.http.pacing import Retry, call_with_retries
from resources.settings.common import Kind
from resources.settings.source import Credential, Source
from resources.sources.connector import Catalog, Connector, Context, FetchRequest, FetchResult, LightRecords, SweptFile
from resources.sources.file.feeds import FEEDS
from resources.sources.file.readers import DocumentReader, Notes, Reader
from resources.sources.file.settings import FileSettings, RecordCatalogSettings, RecordCommerceSettings
from resources.sources.file.table import TableReader, build_table_mapper
from resources.sources.file.transports import build_transport
from resources.sources.mapper import CatalogMapper, CommerceMapper, Mapper
from resources.sources.rest.auth import build_rest_auth

PAGE_RECORDS = 1000
LIGHT_PAGE_RECORDS = 5000
"""Short rows take so little time each that, at 1000 to a page, its statements and commit are a fifth of a sweep."""
_LIGHT_PAGE_BYTES = 20_000_000
MAX_RECORDS = 20_000_000

_SECOND_PASS = "commerce"


def build_reader(settings: FileSettings, kind: Kind, catalog: Catalog | None) -> Reader:
    """`catalog` is None only where there is no database, as in `ingest add`."""
    block, encoding = settings.get_block(kind), settings.get_options(kind).encoding
    if isinstance(block, RecordCatalogSettings | RecordCommerceSettings):
        return DocumentReader(settings.format, block.records, encoding)
    feed = FEEDS.get(settings.format)
    if feed is None:
        return TableReader(settings, kind)
    ignored = {(compile_expression(path).keys or ("",))[0] for path in getattr(settings.catalog, "ignore", ())}
    return feed(kind, encoding, catalog if ignored.isdisjoint(feed.attributes_read_back) else None)


def build_mapper(settings: FileSettings, kind: Kind) -> Mapper:
    block, is_for_xml = settings.get_block(kind), settings.format == "xml"
    if isinstance(block, RecordCatalogSettings):
        of_commerce = settings.list_borrowed(kind).get("commerce.fields", [])
        return CatalogMapper(block.fields, [*block.ignore, *of_commerce], is_for_xml=is_for_xml)
    if isinstance(block, RecordCommerceSettings):
        return CommerceMapper(block, is_for_xml=is_for_xml)
    feed = FEEDS.get(settings.format)
    return feed.build_mapper(block) if feed else build_table_mapper(settings, kind)


def _locate_copies(home: Path, source: Source, credential: Credential, url: str) -> Path:
    """Two kinds that read one file share its copies."""
    identity = repr((str(source.config_path), credential.ref, url))
    return home / "files" / f"{source.name}-{sha256(identity.encode()).hexdigest()[:16]}"


def list_copies(home: Path, name: str) -> list[Path]:
    """The folders that `_locate_copies` has named for a source."""
    return sorted((home / "files").glob(f"{name}-{'[0-9a-f]' * 16}"))


class _FileStrategy(PageOffsetStrategy):
    """The position is a count of records. The watermark is the digest of the file that was last read whole."""

    kind: CursorKind = "page_offset"

    def initial(self, watermark: str | None = None) -> PageBoundary:
        return PageBoundary(kind=self.kind, high_watermark=watermark)

    def compute_watermark(self, final: PageBoundary, started_at: datetime) -> str | None:
        copy = _find_copy(final)
        return copy.digest if copy else None


def _find_copy(boundary: PageBoundary) -> Copy | None:
    """None before the first page."""
    return msgspec.convert(boundary.extra.get("file"), Copy | None)


def open_records(
    name: str, path: Path, reader: Reader, member: str | None, notes: Notes, cleanup: ExitStack
) -> Iterator[Any]:
    file = cleanup.enter_context(path.open("rb"))
    name, content = unpack(name, file, [member] if member else reader.member_patterns, cleanup)
    return reader.read(name, content, notes)


class _OpenCopy:
    """One pass through a copy, from some position to its end."""

    def __init__(self, copy: Copy, path: Path, reader: Reader, member: str | None, position: int) -> None:
        self.copy = copy
        self.position = position
        self.notes = Notes()
        self._reader = reader
        with ExitStack() as cleanup:
            self._records = open_records(copy.name, path, reader, member, self.notes, cleanup)
            # One record is always read ahead, so that the last page is known as such, and the file as whole.
            self._ahead = list(islice(self._records, position, position + 1))
            self._cleanup = cleanup.pop_all()
        if not (self._ahead or self.notes.has_only_changes or self.notes.deleted_skus):
            self.close()
            raise UnreadableFileError(f"{copy.name} lists no products, so it is taken for a failed export.")

    def read_page(self, listing: str) -> FetchResult:
        records = self._take_records()
        self.position += len(records)
        if self.position > MAX_RECORDS:
            raise UnreadableFileError(f"{self.copy.name} is over the limit of {MAX_RECORDS:,} records. Split it.")
        notes = {f"{listing}skipped": dict(self.notes.skipped), f"{listing}ends_line": self.notes.ends_line}
        marker = _mark(self.copy, len(records), is_last=not self._ahead, **notes)
        marker = replace(marker, is_snapshot=True, has_only_changes=self.notes.has_only_changes)
        return FetchResult(records, marker, self.notes.deleted_skus if marker.is_last else ())

    def close(self) -> None:
        self._cleanup.close()

    def _take_records(self) -> list[Any]:
        """`PAGE_RECORDS` at a time, for as long as another such part should leave the page light."""
        records: list[Any] = []
        size = 0.0
        while self._ahead and len(records) < LIGHT_PAGE_RECORDS:
            part = [*self._ahead, *islice(self._records, PAGE_RECORDS + 1 - len(self._ahead))]
            part, self._ahead = part[:PAGE_RECORDS], part[PAGE_RECORDS:]
            records += part
            size += (part_size := self._reader.estimate_bytes(part))
            if size + part_size > _LIGHT_PAGE_BYTES:
                break
        # On a short last page of their own, a few bad records would be too large a share.
        self._ahead += islice(self._records, PAGE_RECORDS // 2 - 1)
        if len(self._ahead) < PAGE_RECORDS // 2:
            records, self._ahead = records + self._ahead, []
        return LightRecords(records) if len(records) > PAGE_RECORDS else records


def _mark(copy: Copy, record_count: int, *, is_last: bool, **notes: Any) -> PageMarker:
    """A file that was not read has no notes."""
    extra = {"file": msgspec.to_builtins(copy), **notes}
    return PageMarker(record_count=record_count, is_last=is_last, is_stable=True, extra=extra)


class FileConnector(Connector):
    settings: FileSettings
    is_declared = True
    may_go_round = False
    reads_versions = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        feed = FEEDS.get(self.settings.format)
        is_read_once = self.settings.has_same_records and (not feed or feed.serves_both_kinds)
        self._has_two_passes = self.settings.has_twins and not is_read_once
        self._mapper = build_mapper(self.settings, self.kind)
        url, home = str(self.settings.get_options(self.kind).url), self.settings.home
        self._transport = build_transport(self.settings, self.credential, url, self.http, self.kind, context.host_keys)
        self._copies = Copies(_locate_copies(home, self.source, self.credential, url))
        self._copy: Copy | None = None
        self._open: _OpenCopy | None = None
        self._lock = threading.Lock()

    def build_strategy(self) -> CursorStrategy:
        return ListingsStrategy(_FileStrategy(), [""])

    def build_auth(self) -> Auth | TokenAuth:
        return build_rest_auth(self.settings, self.credential, lambda *a, **k: self.http.sign_in(*a, **k))

    def fetch(self, request: FetchRequest) -> FetchResult:
        boundary = request.boundary
        with self._lock:
            saved = _find_copy(boundary)
            if not (
                self._open and boundary.offset and (self._open.copy, self._open.position) == (saved, boundary.offset)
            ):
                self._close_copy()
                # A full sweep does not take the server's word that nothing has changed.
                self._copy = copy = self._recover(saved) if saved else self._download(bool(boundary.high_watermark))
                if not saved and copy.digest == boundary.high_watermark:
                    return FetchResult([], _mark(copy, 0, is_last=True))
                kind: Kind = "commerce" if boundary.listing == _SECOND_PASS else self.kind
                reader, member = build_reader(self.settings, kind, self.catalog), self.settings.get_options(kind).member
                self._open = _OpenCopy(copy, self._copies.locate(copy), reader, member, boundary.offset)
            result = self._open.read_page(boundary.listing)
        if result.marker.is_last and self._has_two_passes and (self.kind, boundary.listing) == ("catalog", ""):
            return replace(result, marker=replace(result.marker, listings=[_SECOND_PASS]))
        return result

    def is_for_own_kind(self, listing: str) -> bool:
        return not self._has_two_passes or (listing == _SECOND_PASS) == (self.kind == "commerce")

    def get_mapper(self, listing: str) -> Mapper:
        return self._mapper

    def list_complete_stock(self, final: PageBoundary) -> list[str] | None:
        commerce = self.settings.commerce
        return [] if self.kind == "commerce" and commerce and commerce.absent_stock == "zero" else None

    def describe_paging(self, listing: str) -> str | None:
        return "It ends with the file."

    def list_warnings(self) -> list[str]:
        return self._open.notes.warnings if self._open else []

    @property
    def has_file(self) -> bool:
        return self._copy is not None

    def describe_file(self, final: PageBoundary) -> SweptFile | None:
        copy, listing = _find_copy(final), "" if self.is_for_own_kind("") else _SECOND_PASS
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
