"""Cuts one copy of a file into pages, and remembers in the cursor which copy that is."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from resources.cursors.boundary import CursorKind, PageBoundary, PageMarker
from resources.cursors.strategies import PageOffsetStrategy
from resources.files.copies import Copy
from resources.formats.content import UnreadableFileError
from resources.formats.unpacking import unpack
from resources.sources.connector import FetchResult, LightRecords
from resources.sources.file.reader import Notes, Reader

PAGE_RECORDS = 1000
LIGHT_PAGE_RECORDS = 5000
"""Short rows take so little time each that, at 1000 to a page, its statements and commit are a fifth of a sweep."""
LIGHT_PAGE_BYTES = 20_000_000
MAX_RECORDS = 20_000_000


class FileStrategy(PageOffsetStrategy):
    """The position is a count of records. The watermark is the digest of the file that was last read whole."""

    kind: CursorKind = "page_offset"

    def initial(self, watermark: str | None = None) -> PageBoundary:
        return PageBoundary(kind=self.kind, high_watermark=watermark)

    def compute_watermark(self, final: PageBoundary, started_at: datetime) -> str | None:
        copy = find_copy(final)
        return copy.digest if copy else None


def find_copy(boundary: PageBoundary) -> Copy | None:
    """None before the first page."""
    return msgspec.convert(boundary.extra.get("file"), Copy | None)


def open_records(
    name: str, path: Path, reader: Reader, member: str | None, notes: Notes, cleanup: ExitStack
) -> Iterator[Any]:
    file = cleanup.enter_context(path.open("rb"))
    name, content = unpack(name, file, [member] if member else reader.member_patterns, cleanup)
    return reader.read(name, content, notes)


class OpenCopy:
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
        marker = mark(self.copy, len(records), is_last=not self._ahead, **notes)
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
            if size + part_size > LIGHT_PAGE_BYTES:
                break
        # On a short last page of their own, a few bad records would be too large a share.
        self._ahead += islice(self._records, PAGE_RECORDS // 2 - 1)
        if len(self._ahead) < PAGE_RECORDS // 2:
            records, self._ahead = records + self._ahead, []
        return LightRecords(records) if len(records) > PAGE_RECORDS else records


def mark(copy: Copy, record_count: int, *, is_last: bool, **notes: Any) -> PageMarker:
    """A file that was not read has no notes."""
    extra = {"file": msgspec.to_builtins(copy), **notes}
    return PageMarker(record_count=record_count, is_last=is_last, is_stable=True, extra=extra)
