"""What the file connector needs of a named format."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from typing import IO, Any, ClassVar

from resources.errors import SupplierError
from resources.formats.xml import read_elements
from resources.formats.xml_builder import Element, Path
from resources.settings.common import Kind
from resources.sources.connector import Catalog
from resources.sources.rows import Price, Product, Row, RowRules, Stock

MAX_HEADER_ENTRIES = 500_000

FORMAT_BY_ROOT = {
    "yml_catalog": "yml",
    "КоммерческаяИнформация": "commerceml",
    "BMECAT": "bmecat",
    "rss": "google_merchant",
    "feed": "google_merchant",
}

Record = dict[str, Any]


class FeedError(SupplierError):
    """The file is sound XML, but not what the source says that it is."""


class Feed(ABC):
    """An instance is one pass over one file, and iterates over its records. The class parses them.

    A record is JSON-like and has what the file's header says of it joined in, so it can be parsed without the file.
    The attributes fill up as the file is read. They are final only at its end, because that is where some files say
    that they hold only changes.
    """

    name: ClassVar[str]
    row_rules: ClassVar[RowRules]
    serves_both_kinds: ClassVar[bool] = False
    """Whether its records are the same for the catalog and for commerce."""

    def __init__(
        self, file: IO[bytes], kind: Kind, encoding: str | None = None, catalog: Catalog | None = None
    ) -> None:
        """Without the stored `catalog`, the records of a BMEcat price update are quarantined."""
        self._file = file
        self._catalog = catalog
        self._kind = kind
        self._encoding = encoding
        self._header_entries = 0
        self.has_only_changes = False
        """If so, absence from the file means nothing."""
        self.deleted_skus: list[str] = []
        """Those that the file says are gone. They are not among the records. The caller may empty it as it goes."""
        self.stated_date: date | None = None
        """When the file says that it was made."""

    @abstractmethod
    def __iter__(self) -> Iterator[Record]:
        """Raises a `SupplierError` for a file that is malformed, cut off or of another format."""

    @classmethod
    @abstractmethod
    def read_sku(cls, record: Record) -> str | None: ...

    @classmethod
    def parse(cls, kind: Kind, sku: str, record: Record) -> list[Row]:
        """The record's rows. `BadRecordError` quarantines it."""
        return [cls._parse_product(sku, record)] if kind == "catalog" else list(cls._parse_commerce(sku, record))

    @classmethod
    @abstractmethod
    def _parse_product(cls, sku: str, record: Record) -> Product: ...

    @classmethod
    @abstractmethod
    def _parse_commerce(cls, sku: str, record: Record) -> Iterable[Price | Stock]: ...

    def _read_elements(self, paths: Collection[Path]) -> Iterator[Element]:
        """As `read_elements`, once the root has shown the file to be of this format."""
        elements = read_elements(self._file, paths, self._encoding)
        root = next(elements)
        found = FORMAT_BY_ROOT.get(root.path[0])
        if found != self.name:
            remedy = f"Set `format: {found}`." if found else "Use `format: xml`, with `records` and `fields`."
            raise FeedError(f"The file is not {self.name}: its root element is <{root.path[0][:100]}>. {remedy}")
        yield root
        yield from elements

    def _remember(self, lookup: dict[str, Any], key: str | None, entry: Any) -> None:
        """Keeps an entry of the header, such as a category, for the records that point to it."""
        self._header_entries += 1
        if self._header_entries > MAX_HEADER_ENTRIES:
            raise FeedError(
                f"The file declares more than the limit of {MAX_HEADER_ENTRIES:,} categories, properties and the like. "
                "Use `format: xml`, which does not keep them."
            )
        if key:
            lookup[key] = entry

    def _note_deleted(self, record: Record) -> bool:
        """False for a record without a key, which is left to be quarantined."""
        sku = self.read_sku(record)
        if sku:
            self.deleted_skus.append(sku)
        return bool(sku)
