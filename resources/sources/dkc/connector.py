"""DKC's API: a feed of changes to materials, which carry the prices, and a snapshot of stock."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from time import time as read_clock
from typing import Any
from urllib.parse import quote

from resources.cursors.boundary import PageBoundary
from resources.cursors.strategies import CursorStrategy, ListingsStrategy, RevisionStrategy
from resources.errors import BadRecordError, SupplierError
from resources.formats.expressions import pick
from resources.http.auth import Auth, Token, TokenAuth
from resources.sources.connector import Connector, FetchRequest, FetchResult, mark_page
from resources.sources.rows import Price, Product, Row, RowRules, Stock
from resources.sources.values import parse_identifier, parse_price, parse_quantity, parse_text

# The revision is a time on our clock that DKC compares with its own.
OVERLAP_SECONDS = 600


class DkcConnector(Connector):
    def build_strategy(self) -> CursorStrategy:
        return ListingsStrategy(RevisionStrategy(), ["materials"] if self.kind == "catalog" else ["materials", "stock"])

    def build_auth(self) -> TokenAuth:
        path = f"auth.access.token/{quote(self.credential.require('token'), safe='')}"
        return TokenAuth(
            sign_in=lambda: Token.read(pick(self.http.sign_in(path, method="GET"), "access_token"), "access_token"),
            present=lambda token: Auth(headers={"AccessToken": token}),
            rejected_with=(403,),
        )

    def probe(self) -> None:
        self.http.request("revisions/last/size", {"last_updated": int(read_clock())})

    def fetch(self, request: FetchRequest) -> FetchResult:
        if request.boundary.listing == "materials":
            return self._fetch_materials(request.boundary)
        reply = self.http.request("catalog/material/stock", records="materials", may_cut=True)
        return FetchResult(reply.records, mark_page(reply, is_last=True))

    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        return record.get("code")

    def parse(self, sku: str, record: dict[str, Any], listing: str) -> Iterable[Row]:
        if listing == "stock":
            return _parse_stock(sku, record)
        unit = parse_text(record.get("unit"), "unit")
        if self.kind == "catalog":
            return [self._parse_product(sku, record, unit)]
        if record.get("no_price") in (True, "true", "1"):
            return [Price(sku=sku, price_type="list", currency="RUB", on_request=True, vat_included=False, unit=unit)]
        return [
            Price.read(sku, "list", parse_price(record.get("price"), "price"), "RUB", vat_included=False, unit=unit)
        ]

    def get_row_rules(self, listing: str) -> RowRules:
        return RowRules(whole=(Stock,) if listing == "stock" else ())

    def _fetch_materials(self, boundary: PageBoundary) -> FetchResult:
        asked_at = int(read_clock())
        params = {"last_updated": boundary.revision} if boundary.revision else {}
        records = "revision.materials.updated"
        reply = self.http.request("revisions/materials", params, records=records, or_missing=True, may_cut=True)
        is_delta = pick(reply.document, "revision.delta")
        # A delta with no changes may spell its empty lists in any way. A whole catalog may not.
        if not reply.has_records and not (is_delta and params):
            raise SupplierError("DKC's reply has no array at revision.materials.updated.")
        keys = [str(key) for key in pick(reply.document, "revision.materials.removed") or ()]
        marker = mark_page(reply, revision=str(asked_at - OVERLAP_SECONDS), is_last=True)
        # Whether `removed` holds ids or articles is not known, so both are tried.
        removed = self.catalog.find_skus("id", keys) if keys else []
        return FetchResult(reply.records, replace(marker, is_snapshot=is_delta is False), removed)

    def _parse_product(self, sku: str, record: dict[str, Any], unit: str | None) -> Product:
        barcodes = record.get("barcode") or [None]
        attributes = self.collect_attributes(record, "code", "name", "unit", "price", "no_price", "sale")
        attributes |= {"id": record["id"]} if "id" in record else {}  # Even if it is ignored, as removals may name it.
        return Product(
            sku=sku,
            name=parse_text(record.get("name"), "name"),
            brand="DKC",
            article=sku,
            barcode=parse_text(barcodes[0] if isinstance(barcodes, list) else barcodes, "barcode"),
            unit=unit,
            # An empty map may come as {}, [] or null, and that is no change.
            attributes={key: value for key, value in attributes.items() if value not in (None, {}, [])},
        )


def _parse_stock(sku: str, record: dict[str, Any]) -> Iterator[Stock]:
    warehouses = record.get("warehouse") or []
    if not isinstance(warehouses, list):
        raise BadRecordError("warehouse is not an array of balances.")
    for warehouse in warehouses:
        number, words = parse_quantity(pick(warehouse, "amount"), "amount")
        code = parse_identifier(pick(warehouse, "code"), "warehouse code")
        yield Stock(sku=sku, warehouse=code, quantity=number, quantity_text=words)
