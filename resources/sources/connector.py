"""What the page loop needs of a supplier."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple, Protocol

import msgspec

from resources.cursors.boundary import Fact, PageBoundary, PageMarker
from resources.cursors.strategies import CursorStrategy, PageOffsetStrategy
from resources.errors import SupplierError
from resources.files.transport import HostKeys
from resources.formats.expressions import compile_expression
from resources.http.auth import Auth, TokenAuth, TokenStore
from resources.http.client import HttpClient
from resources.http.pacing import Budget
from resources.http.replies import Dialect, Reply
from resources.settings.common import Kind
from resources.settings.source import Credential, Source
from resources.sources.mapper import CodeMapper, Mapper
from resources.sources.memory import Memory, MemoryEntry
from resources.sources.rows import Product, Row, RowRules
from resources.sources.values import omit
from resources.text import format_first_few


@dataclass(frozen=True)
class FetchRequest:
    credential: Credential
    boundary: PageBoundary


@dataclass(frozen=True)
class FetchResult:
    records: Iterable[Any]
    """As the supplier sent them. Read once, so they may be streamed."""
    marker: PageMarker
    removed: Sequence[str] = ()
    """SKUs that the supplier says are gone."""
    _: KW_ONLY
    memory_entries: Sequence[MemoryEntry] = ()
    """Saved with the page, for `Memory` to hand to later pages."""
    skipped_parents: int = 0
    title: str | None = None
    """What messages call the listing, if its name says too little."""
    step: str | None = None
    """The same for the listings that differ only in their parent."""


class LightRecords(list[Any]):
    """Records that the connector has found to take little memory, so they are read and stored together."""


class SweptFile(NamedTuple):
    name: str
    digest: str
    modified_at: datetime | None
    skipped: dict[str, int] | None
    """Rows that are no products, by what they are. None if the file was unchanged, and so was not read."""
    ends_line: bool | None = None
    """Whether a CSV ends its last line."""
    stated_at: datetime | None = None
    parts: Sequence[str] = ()
    """The names of the files that were read."""
    unread_files: int = 0
    unread_names: Sequence[str] = ()
    """Of the first few."""
    progress: Any = None
    """JSON values, for `Connector.recall`."""
    changes_at: datetime | None = None
    """When the same files will give other rows."""
    has_more: bool = False
    """Whether files of changes wait behind it. The run then sweeps again."""
    kept_entities: Sequence[str] = ()
    """Of `product`, `price` and `stock`, those whose stored rows are newer than the parts that have them."""
    keeps_variants: bool = False
    """The same, of those of 1C's variants that a file of changes wrote last."""

    def describe(self) -> str:
        if self.skipped is None:
            return f"{self.name} has not changed, so it was not read again."
        counts = ", ".join(f"{kind}: {count:,}" for kind, count in self.skipped.items())
        others = self.unread_files - len(self.unread_names)
        unread = ", ".join(self.unread_names) + f" and {others:,} more" * bool(others)
        return (
            f"Read {format_first_few(list(self.parts) or [self.name])}."
            + f" Rows skipped, by kind: {counts}." * bool(counts)
            + f" Not read: {unread}." * bool(unread)
        )


class Catalog(Protocol):
    """The products that this credential's catalog sweeps have stored."""

    def is_complete(self) -> bool:
        """Whether any catalog sweep has completed."""

    def list_skus(self, after: str, limit: int) -> list[str]:
        """Active SKUs in order. Paging by the last one seen is proof against changes to the catalog."""

    def count_skus(self) -> int: ...

    def has_stock(self, warehouse: str) -> bool: ...

    def find_skus(self, attribute: str, keys: Sequence[str]) -> list[str]:
        """The products meant by keys that are SKUs or values of an attribute. A key that fits two means neither."""

    def find_attributes(self, skus: Sequence[str]) -> dict[str, dict[str, Any]]:
        """By SKU, for those that are active."""

    def find_products(self, skus: Sequence[str], attributes: Sequence[str]) -> dict[str, dict[str, Any]]:
        """By SKU, what a change to its prices or stock may leave unsaid. Only the named attributes come."""

    def list_variants(self, skus: Sequence[str]) -> list[str]:
        """The active SKUs that are one of these, `#` and more."""


@dataclass(frozen=True, kw_only=True)
class Context:
    source: Source
    kind: Kind
    credential: Credential
    budget: Budget
    tokens: TokenStore
    catalog: Catalog
    memory: Memory
    host_keys: HostKeys | None = None


class Connector(ABC):
    """One kind of sweep of one supplier, as one credential. It knows no SQL and no Dagster."""

    dialect = Dialect()
    is_declared = False
    """Whether the config says how it pages and what it reads, so that `ingest doctor` looks at a sample."""
    may_go_round = True
    """Whether the supplier does the paging, so that a page which repeats an earlier one means a loop."""
    reads_versions = False
    """Whether a sweep reads one version of a file, whose changes are published together or not at all."""

    def __init__(self, context: Context) -> None:
        self.source = context.source
        self.settings: Any = context.source.settings
        self.kind = context.kind
        self.credential = context.credential
        self.catalog = context.catalog
        catalog = context.source.settings.catalog
        self._ignored = [compile_expression(path).keys or () for path in (catalog.ignore if catalog else ())]
        self.strategy = self.build_strategy()
        self.http = HttpClient(
            self.settings,
            auth=self.build_auth(),
            dialect=self.dialect,
            secrets=self.credential.secrets,
            budget=context.budget,
            tokens=context.tokens,
        )

    def build_strategy(self) -> CursorStrategy:
        return PageOffsetStrategy()

    def build_auth(self) -> Auth | TokenAuth:
        return Auth()

    @abstractmethod
    def fetch(self, request: FetchRequest) -> FetchResult:
        """Request one page. Called from several threads. A failure must raise, never look like an empty page."""

    def get_mapper(self, listing: str) -> Mapper:
        """What makes rows of the listing's records. Unless this is overridden, the three methods below do."""
        return CodeMapper(
            lambda record: self.read_sku(record, listing),
            lambda sku, record: map(_detach, self.parse(sku, record, listing)),
            self.get_row_rules(listing),
        )

    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        """The record's key. It is read first, so that a product with a bad record still counts as seen."""
        raise NotImplementedError

    def parse(self, sku: str, record: dict[str, Any], listing: str) -> Iterable[Row]:
        """The record's rows. Raising `BadRecordError` quarantines it."""
        raise NotImplementedError

    def get_row_rules(self, listing: str) -> RowRules:
        return RowRules()

    def name_mapping(self, listing: str) -> str:
        """Listings may share a name if they make the same rows of any record. One that is known in one is in all."""
        return listing

    def probe(self) -> None:
        """The cheapest call that proves the credential, for `ingest doctor`."""
        self.fetch(FetchRequest(self.credential, self.strategy.initial()))

    def list_complete_stock(self, final: PageBoundary) -> list[str] | None:
        """The warehouses whose stock list is complete by contract, so that absence means 0. Empty is all of them."""
        return None

    def describe_paging(self, listing: str) -> str | None:
        """How the sweep will know the listing's end, for `ingest preview` and `ingest doctor`."""
        return None

    def list_warnings(self) -> list[str]:
        """About how the config fetches, such as a sheet that it leaves unread. The mapper reviews the rest."""
        return []

    @property
    def has_file(self) -> bool:
        """Whether this run has fetched the file that it reads."""
        return False

    def describe_file(self, final: PageBoundary) -> SweptFile | None:
        """The file that the sweep read, if that is what it did."""
        return None

    def recall(self, progress: Any, *, is_outdated: bool, is_forced: bool) -> None:
        """Takes the last `SweptFile.progress` as a sweep starts or resumes. New settings make it outdated."""
        return

    def note_failure(self) -> None:
        """The run is ending on a page that could not be fetched, read or stored."""
        return

    def is_for_own_kind(self, listing: str) -> bool:
        """Where one sweep serves both kinds, whether this kind's rows come from the listing."""
        return True

    def collect_attributes(self, record: dict[str, Any], *mapped: str) -> dict[str, Any]:
        """The record without the `mapped` keys or paths, and without those that the config ignores."""
        return omit(record, [*(compile_expression(path).keys or () for path in mapped), *self._ignored])

    def close(self) -> None:
        self.http.close()


def _detach(row: Row) -> Row:
    """Rows are encoded only once all are parsed, and by then a plug-in may have used its dict again."""
    if isinstance(row, Product):
        with suppress(RecursionError):  # It is refused as too deep.
            copy = msgspec.to_builtins(row.attributes, builtin_types=[Decimal], order="deterministic")
            return msgspec.structs.replace(row, attributes=copy)
    return row


def parse_total(value: Any, name: str) -> int | None:
    text = str(value).strip().removesuffix(".0")
    if value is None or text in ("", "-1"):  # That is how some servers say "not counted".
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise SupplierError(f"The reply's `{name}` is not a count. Check where the totals are.")
    return int(text)


def mark_page(reply: Reply, **paging: Any) -> PageMarker:
    """The marker of a reply's records. An error that came beside them is passed on."""
    marker = PageMarker(record_count=reply.record_count, **paging)
    return marker.with_fact(Fact.ERROR_BESIDE_RECORDS, error=reply.complaint) if reply.complaint else marker
