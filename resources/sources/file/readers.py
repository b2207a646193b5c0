"""A reader for each `format`. That of tables has a folder of its own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from msgspec.structs import replace

from resources.errors import SupplierError
from resources.formats.content import UnreadableFileError
from resources.formats.documents import read_file_records
from resources.formats.expressions import compile_expression
from resources.settings.common import Kind
from resources.sources.file.feeds import FEEDS
from resources.sources.file.feeds.feed import parse_currency
from resources.sources.file.reader import Notes, Reader, Record
from resources.sources.file.settings import FileSettings
from resources.sources.file.table_reader import TableReader
from resources.sources.mapper import CatalogMapping, CommerceMapping, Field
from resources.sources.rows import Price, Product, RecordBatch, Row
from resources.sources.values import omit

_EXCHANGE_FILES = {"catalog": "import*.xml", "commerce": "offers*.xml"}


def build_reader(settings: FileSettings, kind: Kind) -> Reader:
    if settings.format == "table":
        return TableReader(settings, kind)
    return FeedReader(settings, kind) if settings.format in FEEDS else DocumentReader(settings, kind)


def is_read_once(settings: FileSettings) -> bool:
    """Whether the catalog's records serve commerce too."""
    return settings.has_same_records and (settings.format not in FEEDS or FEEDS[settings.format].serves_both_kinds)


class FeedReader(Reader):
    """A named format."""

    def __init__(self, settings: FileSettings, kind: Kind) -> None:
        self._feed = FEEDS[settings.format]
        self._kind = kind
        self._block = getattr(settings, kind)
        self._encoding = settings.get_options(kind).encoding
        self._ignored = [compile_expression(path).keys or () for path in getattr(self._block, "ignore", ())]
        self.row_rules = self._feed.row_rules
        self.member_patterns = [*[_EXCHANGE_FILES[kind]] * (settings.format == "commerceml"), "*.xml", "*.yml", "*"]

    def read(self, name: str, file: IO[bytes], notes: Notes) -> Iterator[Any]:
        feed = self._feed(file, self._kind, self._encoding)
        notes.deleted_skus = feed.deleted_skus
        with _name_file(name):
            for record in feed:
                notes.has_only_changes = feed.has_only_changes
                yield record
        notes.has_only_changes = feed.has_only_changes

    def read_sku(self, record: Record) -> Any:
        return self._feed.read_sku(record)

    def parse_lines(self, lines: RecordBatch) -> None:
        lines.parse_each(lambda sku, record: map(self._apply_config, self._feed.parse(self._kind, sku, record)))

    def _apply_config(self, row: Row) -> Row:
        if isinstance(row, Product) and self._ignored:
            return replace(row, attributes=omit(row.attributes, self._ignored))
        if isinstance(row, Price) and row.currency is None:
            row = replace(row, currency=parse_currency(self._block.currency))
        if isinstance(row, Price) and row.vat_included is None:
            row = replace(row, vat_included=self._block.vat_included)
        return row


class DocumentReader(Reader):
    """Any XML or JSON, by `records` and `fields`."""

    def __init__(self, settings: FileSettings, kind: Kind) -> None:
        block, twin = getattr(settings, kind), settings.find_twin(kind)
        self._is_xml = settings.format == "xml"
        self._records = compile_expression(block.records)
        self._encoding = settings.get_options(kind).encoding
        self._mapping: CatalogMapping | CommerceMapping
        if kind == "catalog":
            self._mapping = CatalogMapping(block, [*block.ignore, *(twin.list_read_expressions() if twin else ())])
        else:
            self._mapping = CommerceMapping(block)
        self._sku = Field("sku", block.fields.sku, is_for_xml=self._is_xml)
        self.row_rules = self._mapping.rules
        self.unread_paths = self._mapping.unread_paths
        self.member_patterns = [f"*.{settings.format}", "*"]

    def read(self, name: str, file: IO[bytes], notes: Notes) -> Iterator[Any]:
        return read_file_records(name, file, self._records, "xml" if self._is_xml else "json", self._encoding)

    def read_sku(self, record: Record) -> Any:
        return self._sku.read(record)

    def parse_lines(self, lines: RecordBatch) -> None:
        self._mapping.parse_lines(lines)

    def review(self, records: Sequence[Any]) -> list[str]:
        return self._mapping.explain_unmatched(records)


@contextmanager
def _name_file(name: str) -> Iterator[None]:
    try:
        yield
    except SupplierError as error:
        raise UnreadableFileError(f"{name}: {error}") from None
