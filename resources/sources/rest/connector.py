"""Any JSON or XML API, declared in YAML alone."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from resources.cursors.boundary import PageBoundary
from resources.cursors.strategies import CursorStrategy
from resources.formats.expressions import compile_expression
from resources.http.auth import Auth, TokenAuth
from resources.sources.connector import Connector, Context, FetchRequest, FetchResult
from resources.sources.mapping import CatalogMapping, CommerceMapping, select
from resources.sources.rest.auth import build_rest_auth
from resources.sources.rest.listing import Listing
from resources.sources.rest.settings import RestSettings
from resources.sources.rows import Row, RowRules


class RestConnector(Connector):
    settings: RestSettings
    is_declared = True

    def __init__(self, context: Context) -> None:
        self._block = block = getattr(context.source.settings, context.kind)
        self._read_sku = partial(select, compile_expression(block.fields.sku))
        self._listing = Listing(
            block,
            context.kind,
            context.source.timezone,
            context.credential.secrets,
            self._read_sku,
            is_keyed=block.fields.sku == "key",
        )
        super().__init__(context)
        self._mapping = (
            CatalogMapping(block, self._list_left_out()) if self.kind == "catalog" else CommerceMapping(block)
        )

    def _list_left_out(self) -> list[str | None]:
        """A price change is no product change, and neither is the date that it moves."""
        commerce = self.settings.commerce
        date = getattr(self._block.cursor, "field", None)
        return [*self._block.ignore, *(commerce.list_read_expressions() if commerce else ()), date]

    def build_strategy(self) -> CursorStrategy:
        return self._listing.strategy

    def build_auth(self) -> Auth | TokenAuth:
        return build_rest_auth(
            self.settings, self.credential, lambda *args, **options: self.http.sign_in(*args, **options)
        )

    def fetch(self, request: FetchRequest) -> FetchResult:
        return self._listing.fetch(self.http, request.boundary)

    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        return self._read_sku(record)

    def parse(self, sku: str, record: dict[str, Any], listing: str) -> Iterable[Row]:
        return self._mapping.parse(sku, record)

    def get_row_rules(self, listing: str) -> RowRules:
        return self._mapping.rules

    def list_complete_stock(self, final: PageBoundary) -> list[str] | None:
        return [] if getattr(self._block, "absent_stock", None) == "zero" else None

    def describe_paging(self, listing: str) -> str:
        return self._listing.describe_end()

    def review(self, records: Sequence[Any], listing: str) -> list[str]:
        return self._mapping.explain_unmatched(records)
