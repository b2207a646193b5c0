"""What the page loop needs of a supplier."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from resources.config.settings import Kind
from resources.config.source import Credential, Source
from resources.cursors.boundary import PageBoundary, PageMarker
from resources.cursors.strategies import CursorStrategy
from resources.errors import SupplierError
from resources.http.auth import Auth
from resources.http.client import HttpClient
from resources.suppliers.rows import Row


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


class Connector(ABC):
    """One kind of sweep of one supplier, as one credential. It knows no SQL and no Dagster."""

    strategy: CursorStrategy
    absent_stock_is_zero = False
    """Whether the stock list is complete by contract."""

    def __init__(self, source: Source, kind: Kind, credential: Credential) -> None:
        self.source = source
        self.kind = kind
        self.credential = credential
        self.http = HttpClient(source.settings, self.build_auth(), credential.secrets)

    @abstractmethod
    def build_auth(self) -> Auth:
        """What each request carries."""

    @abstractmethod
    def fetch(self, request: FetchRequest) -> FetchResult:
        """Request one page. Called from several threads. A failure must raise, never look like an empty page."""

    @abstractmethod
    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        """The record's key. It is read first, so that a product with a bad record still counts as seen."""

    @abstractmethod
    def parse(self, sku: str, record: dict[str, Any], listing: str) -> Iterable[Row]:
        """The record's rows. Raising `BadRecordError` quarantines it."""

    def close(self) -> None:
        self.http.close()


def parse_total(value: Any, name: str) -> int | None:
    if value is None:
        return None
    text = str(value).strip().removesuffix(".0")
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise SupplierError(f"The reply's `{name}` is not a count. Check where the totals are.")
    return int(text)
