"""Sweeps a file, or a list in several: downloads it once, and reads the copies a page at a time. The cursor names them.

The catalog's connector fetches for both kinds if they share the file. Where their records differ, as in CommerceML,
it goes through the copy a second time, in a listing for commerce.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime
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
from resources.formats.dates import find_earliest
from resources.formats.expressions import compile_expression
from resources.http.auth import Auth, TokenAuth
from resources.http.pacing import Retry, call_with_retries
from resources.settings.common import Kind
from resources.settings.source import Credential, Source
from resources.sources.connector import Catalog, Connector, Context, FetchRequest, FetchResult, LightRecords, SweptFile
from resources.sources.file.feeds import FEEDS, Feed
from resources.sources.file.parts import Part, Unpacker
from resources.sources.file.readers import Clock, DocumentReader, Notes, Reader
from resources.sources.file.settings import FileOptions, FileSettings, RecordCatalogSettings, RecordCommerceSettings
from resources.sources.file.table import TableReader, build_table_mapper
from resources.sources.file.transports import build_transport
from resources.sources.file.versions import Progress, Reading, Version, VersionFinder, choose_next
from resources.sources.mapper import CatalogMapper, CommerceMapper, Mapper
from resources.sources.rest.auth import build_rest_auth

PAGE_RECORDS = 1000
LIGHT_PAGE_RECORDS = 5000
"""Short rows take so little time each that, at 1000 to a page, its statements and commit are a fifth of a sweep."""
_LIGHT_PAGE_BYTES = 20_000_000
MAX_RECORDS = 20_000_000

_SECOND_PASS = "commerce"
_NAMES_SHOWN = 5


def build_reader(settings: FileSettings, kind: Kind, catalog: Catalog | None, clock: Clock | None = None) -> Reader:
    """`catalog` is None only where there is no database, as in `ingest add`."""
    block, encoding = settings.get_block(kind), settings.get_options(kind).encoding
    if isinstance(block, RecordCatalogSettings | RecordCommerceSettings):
        return DocumentReader(settings.format, block.records, encoding)
    feed = FEEDS.get(settings.format)
    if feed is None:
        return TableReader(settings, kind)
    ignored = {(compile_expression(path).keys or ("",))[0] for path in getattr(settings.catalog, "ignore", ())}
    return feed(kind, encoding, catalog if ignored.isdisjoint(feed.attributes_read_back) else None, clock)


def build_mapper(settings: FileSettings, kind: Kind) -> Mapper:
    block, is_for_xml = settings.get_block(kind), settings.format == "xml"
    if isinstance(block, RecordCatalogSettings):
        of_commerce = settings.list_borrowed(kind).get("commerce.fields", [])
        return CatalogMapper(block.fields, [*block.ignore, *of_commerce], is_for_xml=is_for_xml)
    if isinstance(block, RecordCommerceSettings):
        return CommerceMapper(block, is_for_xml=is_for_xml)
    feed = FEEDS.get(settings.format)
    return feed.build_mapper(block) if feed else build_table_mapper(settings, kind)


def _locate_copies(home: Path, source: Source, credential: Credential, options: FileOptions) -> Path:
    """Two kinds that read one file share its copies."""
    identity = repr((str(source.config_path), credential.ref, str(options.url), *filter(None, [options.mail])))
    return home / "files" / f"{source.name}-{sha256(identity.encode()).hexdigest()[:16]}"


def list_copies(home: Path, name: str) -> list[Path]:
    """The folders that `_locate_copies` has named for a source."""
    return sorted((home / "files").glob(f"{name}-{'[0-9a-f]' * 16}"))


class _FileStrategy(PageOffsetStrategy):
    """The position is a count of records. The watermark is the digest of the version that was last read whole."""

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


def _find_reading(boundary: PageBoundary) -> Reading | None:
    """A cursor of an earlier release names only the copy."""
    return msgspec.convert(boundary.extra.get("reading"), Reading | None)


class _Found(msgspec.Struct, frozen=True):
    """What a pass has found by its end, besides records. `SweptFile` and `Notes` explain the fields."""

    stated_at: datetime | None = None
    changes_at: datetime | None = None
    parts: list[str] = []
    unread_files: int = 0
    unread_names: list[str] = []
    contents: list[str] = []
    declarations: dict[str, dict[str, Any]] = {}


class _Pass:
    """One pass through a version's copies, from some position to their end."""

    def __init__(
        self,
        copy: Copy,
        reading: Reading,
        copies: Copies,
        reader: Reader,
        options: FileOptions,
        notes: Notes,
        position: int,
    ) -> None:
        self.copy = copy
        self.position = position
        self.notes = notes
        self._reading = reading
        self._reader = reader
        with ExitStack() as cleanup:
            unpacker = cleanup.enter_context(closing(Unpacker(copies)))
            self._parts, unread = unpacker.resolve(reading.parts, reader, options)
            self._unread = [name for name in unread if name not in reading.elsewhere]
            self._records = unpacker.read(self._parts, reader, notes)
            # One record is always read ahead, so that the last page is known as such, and the file as whole.
            self._ahead = list(islice(self._records, position, position + 1))
            self._cleanup = cleanup.pop_all()
        if not (self._ahead or self.notes.has_only_changes or self.notes.deleted_skus):
            self.close()
            raise UnreadableFileError(f"{copy.name} lists no products, so it is taken for a failed export.")

    def read_page(self, listing: str, *, is_last_pass: bool) -> FetchResult:
        records, notes = self._take_records(), self.notes
        self.position += len(records)
        if self.position > MAX_RECORDS:
            raise UnreadableFileError(f"{self.copy.name} is over the limit of {MAX_RECORDS:,} records. Split it.")
        extra: dict[str, Any] = {f"{listing}skipped": dict(notes.skipped), f"{listing}ends_line": notes.ends_line}
        if not self._ahead:
            names = [_shorten_name(name) for name in [*self._unread[:_NAMES_SHOWN], *self._reading.passed_over_names]]
            extra[f"{listing}found"] = _Found(
                notes.stated_at,
                notes.changes_at,
                [part.name for part in self._parts],
                len(self._unread) + self._reading.passed_over,
                names[:_NAMES_SHOWN],
                sorted(notes.contents),
                notes.declarations if is_last_pass else {},
            )
        marker = _mark(self.copy, self._reading, len(records), is_last=not self._ahead, **extra)
        marker = replace(marker, is_snapshot=True, has_only_changes=notes.has_only_changes)
        return FetchResult(records, marker, notes.deleted_skus if marker.is_last else ())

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


def _shorten_name(name: str) -> str:
    return name.rpartition("/")[2]


def _mark(copy: Copy, reading: Reading, record_count: int, *, is_last: bool, **notes: Any) -> PageMarker:
    """A file that was not read has no notes."""
    extra = msgspec.to_builtins({"file": copy, "reading": reading, **notes})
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
        settings, options = self.settings, self.settings.get_options(self.kind)
        self._copies = Copies(_locate_copies(settings.home, self.source, self.credential, options))
        joins_kinds = settings.joins_exports(self.kind) and not settings.has_twins
        transports = {
            kind: build_transport(
                settings, self.credential, str(settings.get_options(kind).url), self.http, kind, context.host_keys
            )
            for kind in (self.source.kinds if joins_kinds else [self.kind])
        }
        self._retries_by_itself = all(transport.retries_by_itself for transport in transports.values())
        build = partial(build_reader, settings, self.kind, None, Clock(datetime.now(UTC), self.source.timezone))
        self._finder = VersionFinder(settings, self.kind, transports, self._copies, build)
        self._versions: list[Version] = []
        """As this run first found them."""
        self._has_file = False
        self._progress = Progress()
        self._reading: Reading | None = None
        self._open: _Pass | None = None
        self._handover: tuple[Reading | None, dict[str, Any]] = (None, {})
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
                copy, reading = (saved, _find_reading(boundary)) if saved else self._choose(boundary.high_watermark)
                if not reading:
                    raise self._plan_restart(copy)
                self._reading = reading
                if not reading.parts:
                    return FetchResult([], _mark(copy, reading, 0, is_last=True))
                if saved:
                    self._recover(copy, reading)
                    self._has_file = True
                self._open = self._begin_pass(copy, reading, boundary)
            is_last_pass = not self._has_two_passes or boundary.listing == _SECOND_PASS
            result = self._open.read_page(boundary.listing, is_last_pass=is_last_pass)
            if result.marker.is_last and self._has_two_passes and (self.kind, boundary.listing) == ("catalog", ""):
                self._handover = self._reading, self._open.notes.handover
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
        return self._has_file

    def describe_file(self, final: PageBoundary) -> SweptFile | None:
        if not (copy := _find_copy(final)):
            return None
        reading, listing = _find_reading(final), "" if self.is_for_own_kind("") else _SECOND_PASS
        skipped, ends_line = (final.extra.get(listing + key) for key in ("skipped", "ends_line"))
        passes = {each: msgspec.convert(final.extra.get(f"{each}found", {}), _Found) for each in ("", _SECOND_PASS)}
        found, progress = passes[listing], self._sum_up(reading, list(passes.values())) if reading else Progress()
        return SweptFile(
            *(copy.name, copy.digest, copy.modified_at, skipped, ends_line),
            *(found.stated_at, found.parts, found.unread_files, found.unread_names),
            progress=msgspec.to_builtins(progress),
            changes_at=find_earliest(*(progress.applied or {}).values()),
            has_more=bool(reading and reading.has_more),
            kept_entities=reading.kept_entities if reading else (),
            keeps_variants=bool(reading and reading.keeps_variants),
        )

    def recall(self, progress: Any, *, is_outdated: bool, is_forced: bool) -> None:
        stored = msgspec.convert(progress or {}, Progress)
        if is_outdated:
            stored = Progress(declarations=stored.declarations)
        self._progress = msgspec.structs.replace(stored, last_change=None) if is_forced else stored

    def note_failure(self) -> None:
        """A copy may be at fault. Without it, the next run sees whether the supplier has mended the file."""
        for part in self._reading.parts if self._reading else ():
            self._copies.discard(part.copy)

    def close(self) -> None:
        super().close()
        if self._lock.acquire(blocking=False):  # Or a page is still being read, and its end frees the file.
            self._close_copy()
            self._lock.release()

    def _choose(self, watermark: str | None) -> tuple[Copy, Reading]:
        if not self._versions:
            self._find_versions(trusts_stamps=bool(watermark))  # A full sweep does not take the server's word.
        version, reading = choose_next(self._versions, self._progress, watermark, datetime.now(UTC))
        if reading.parts:
            self._finder.check_is_whole(version, self._mapper.read_sku)
        copies = {part.copy for part in reading.parts if part.member}
        elsewhere = [p.name for each in self._versions if each is not version for p in each.parts if p.copy in copies]
        older = [name for name in self._finder.passed_over if not any(name.startswith(f"{c.name}/") for c in copies)]
        return version.file, msgspec.structs.replace(
            reading, elsewhere=elsewhere, passed_over=len(older), passed_over_names=older[:_NAMES_SHOWN]
        )

    def _find_versions(self, *, trusts_stamps: bool) -> None:
        find = partial(self._finder.find, trusts_stamps=trusts_stamps)
        if not self._retries_by_itself:
            find = partial(call_with_retries, find, Retry.ANY_FAULT, self.settings.max_attempts, self.http.pacer)
        try:
            self._versions = find()
        except UnreadableFileError:
            self._has_file = True
            raise
        self._has_file = True

    def _plan_restart(self, copy: Copy) -> FileReplacedError:
        """A copy that has been replaced is still read first, as it may hold changes that nothing repeats."""
        self._find_versions(trusts_stamps=False)
        boundary, digests = None, {part.copy.digest for version in self._versions for part in version.parts}
        if copy.digest not in digests and self._copies.is_whole(copy):
            boundary, reading = self.strategy.initial(), Reading([Part(copy)], datetime.now(UTC), has_more=True)
            boundary = replace(boundary, extra={**boundary.extra, **_mark(copy, reading, 0, is_last=False).extra})
        return FileReplacedError(
            "An earlier release began it, and counted the file's records in another way.", restart_from=boundary
        )

    def _recover(self, copy: Copy, reading: Reading) -> None:
        def has_copies() -> bool:
            return all(map(self._copies.is_whole, {part.copy for part in reading.parts}))

        if not has_copies():
            self._find_versions(trusts_stamps=False)
            if not (has_copies() and any(version.file.digest == copy.digest for version in self._versions)):
                raise FileReplacedError(
                    f"{copy.name} has changed, and the copy that this sweep was reading is gone. It reads the new file."
                )

    def _begin_pass(self, copy: Copy, reading: Reading, boundary: PageBoundary) -> _Pass:
        kind: Kind = "commerce" if boundary.listing == _SECOND_PASS else self.kind
        reader = build_reader(
            self.settings, kind, self.catalog, Clock(reading.now, self.source.timezone, reading.since)
        )
        # One kind alone passes over the other's records, and so must check them itself.
        reader.may_defer = self._has_two_passes or (isinstance(reader, Feed) and reader.serves_both_kinds)
        notes = Notes(
            has_only_changes=kind in reading.changed_kinds or bool(reading.since),
            declarations={sort: dict(entries) for sort, entries in self._progress.declarations.items()},
            contents=set(self._progress.contents),
            handover=self._handover[1] if kind == "commerce" and self._handover[0] == reading else {},
        )
        self._handover = None, {}
        return _Pass(copy, reading, self._copies, reader, self.settings.get_options(kind), notes, boundary.offset)

    def _sum_up(self, reading: Reading, passes: list[_Found]) -> Progress:
        changes_at = find_earliest(*(found.changes_at for found in passes))
        read = {part.key: changes_at for part in reading.parts if not part.is_context}
        is_read = any(found.parts for found in passes)
        return Progress(
            reading.earlier | read,
            reading.last_change,
            reading.amended,
            passes[1].declarations or passes[0].declarations or self._progress.declarations,
            sorted({content for found in passes for content in found.contents}) if is_read else self._progress.contents,
        )

    def _close_copy(self) -> None:
        if self._open:
            self._open.close()
            self._open = None
