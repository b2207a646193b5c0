"""Russvet's API: the catalog by warehouse, category and page; prices 50 codes to a call; stock by warehouse."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

from resources.cursors.boundary import Fact, PageBoundary, PageMarker
from resources.cursors.strategies import CursorStrategy, ListingsStrategy, PageOffsetStrategy
from resources.errors import BadRecordError, CursorExpiredError, SupplierError, SupplierUnavailableError
from resources.formats.expressions import pick
from resources.formats.json import join_into
from resources.http.auth import Auth
from resources.http.client import Params
from resources.http.replies import Dialect, Reply
from resources.sources.batches import fetch_batch
from resources.sources.connector import Connector, FetchRequest, FetchResult, mark_page, parse_total
from resources.sources.rows import Price, Product, Row, Stock
from resources.sources.russvet.settings import RussvetSettings
from resources.sources.values import parse_price, parse_quantity, parse_text

_CODES_PER_CALL = 50  # Russvet ignores any more, with no error.
_PRODUCT_FIELDS = {"name": "NAME", "brand": "BRAND", "article": "VENDOR_CODE", "unit": "UOM"}
_PRICES = {"Personal": "personal", "Retail": "retail", "MRC": "minimum_retail", "Base": "base"}


class RussvetConnector(Connector):
    settings: RussvetSettings
    dialect = Dialect(passing_statuses=(404,), lockout_seconds={403: 3600})

    def build_strategy(self) -> CursorStrategy:
        # Stock is read last, because absence becomes zero only when the sweep ends.
        return ListingsStrategy(
            PageOffsetStrategy(), ["warehouses"] if self.kind == "catalog" else ["prices", "warehouses"]
        )

    def build_auth(self) -> Auth:
        return Auth.basic(self.credential.require("login"), self.credential.require("password"))

    def list_complete_stock(self, final: PageBoundary) -> list[str] | None:
        return list(final.extra["names"]) if self.kind == "commerce" else None

    def probe(self) -> None:
        self._list_warehouses()

    def fetch(self, request: FetchRequest) -> FetchResult:
        boundary = request.boundary
        if boundary.listing == "warehouses":
            return self._list_warehouses()
        if boundary.listing == "prices":
            return fetch_batch(self.catalog, boundary, _CODES_PER_CALL, self._ask_prices)
        try:
            return self._fetch_products(boundary) if self.kind == "catalog" else self._fetch_stock(boundary)
        except SupplierUnavailableError as error:
            if error.status != 404 or boundary.is_past_end:
                raise
            # It did not pass, so the list has shrunk or the warehouse has gone.
            raise CursorExpiredError(str(error), restart_now=False) from None

    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        return record.get("RSCode" if listing == "prices" else "CODE")

    def parse(self, sku: str, record: dict[str, Any], listing: str) -> Iterable[Row]:
        if listing == "prices":
            return _parse_prices(sku, record)
        if self.kind == "catalog":
            fields = {name: parse_text(record.get(key), key) for name, key in _PRODUCT_FIELDS.items()}
            return [
                Product(
                    sku=sku, attributes=self.collect_attributes(record, "CODE", *_PRODUCT_FIELDS.values()), **fields
                )
            ]
        quantity = parse_quantity(record.get("RESIDUE"), "RESIDUE")
        stock = Stock(
            sku=sku,
            warehouse=listing.rpartition("/")[2],
            warehouse_name=record.get("warehouse_name"),
            quantity=quantity.number,
            quantity_text=quantity.words,
            unit=parse_text(record.get("UOM"), "UOM"),
        )
        return [stock]

    def name_mapping(self, listing: str) -> str:
        return "position" if self.kind == "catalog" else listing

    def _list_warehouses(self) -> FetchResult:
        names = {
            quote(str(code), safe=""): str(pick(stock, "NAME") or "") or None
            for stock in self.http.request("stocks", records="Stocks").records
            if (code := pick(stock, "ORGANIZATION_ID")) is not None
        }
        # Sorted, because the first warehouse to list a product decides its values.
        codes = sorted(self.settings.warehouses or names, key=lambda code: (len(code), code))
        if not codes or set(codes) - names.keys():
            raise SupplierError(f"Russvet lists these warehouses: {', '.join(names) or 'none'}. Check `warehouses`.")
        listings = [f"residue/all/{code}" for code in codes]
        if self.kind == "catalog":
            listings = [f"position/{code}/{category}" for code in codes for category in self.settings.categories]
        return FetchResult(
            (),
            PageMarker(
                record_count=0, is_last=True, listings=listings, extra={"names": {code: names[code] for code in codes}}
            ),
        )

    def _fetch_products(self, boundary: PageBoundary) -> FetchResult:
        reply = self._request_page(boundary, {"rows": 1000}, "items")
        totals = {name: pick(reply.document, name) for name in ("meta.last_page", "meta.rows_count")}
        return FetchResult(reply.records, _mark_counted_page(reply, boundary, totals))

    def _fetch_stock(self, boundary: PageBoundary) -> FetchResult:
        # The default category would leave out goods that are on hand but not permanently stocked.
        reply = self._request_page(boundary, {"rows": 200, "category": "all"}, "residues")
        totals = {name: reply.headers.get(name) for name in ("x-pagination-page-count", "x-pagination-total-count")}
        marker = _mark_counted_page(reply, boundary, totals)
        name = {"warehouse_name": boundary.extra["names"][boundary.listing.rpartition("/")[2]]}
        return FetchResult(join_into(reply.records, name), marker)

    def _request_page(self, boundary: PageBoundary, params: Params, records: str) -> Reply:
        params = {"page": boundary.page_number, **params}
        request = partial(self.http.request, boundary.listing, params, records=records, may_cut=True)
        if boundary.is_past_end:
            try:
                return request(may_retry=False)
            except SupplierUnavailableError as error:
                if error.status == 404:  # Past the end that is likely, and no passing fault.
                    raise
        return request()

    def _ask_prices(self, skus: list[str]) -> list[Any]:
        return list(self.http.request("massprice", method="POST", json={"items": skus}, records="@").records)


def _mark_counted_page(reply: Reply, boundary: PageBoundary, totals: dict[str, Any]) -> PageMarker:
    """`totals` are those of pages and of records, by their names. The manual promises both."""
    pages, records = (parse_total(value, name) for name, value in totals.items())
    marker = mark_page(reply, total_pages=pages, total_records=records)
    if boundary.page_number == 1 and records is None:
        return marker.with_fact(Fact.TOTAL_MISSING, supplier="Russvet", total=list(totals)[1])
    return marker


def _parse_prices(sku: str, record: dict[str, Any]) -> Iterator[Price]:
    prices = record.get("Price") or {}
    if not isinstance(prices, dict):
        raise BadRecordError("Price is not an object of prices by type.")
    for key, price_type in _PRICES.items():
        if key == "MRC" and str(prices.get("AvailabilityMRC")).strip().upper() == "N":
            continue  # A figure is sent even where no minimum applies.
        for key_suffix, type_suffix in (("", ""), ("_w_VAT", "_with_vat")):
            reading = parse_price(prices.get(key + key_suffix), key + key_suffix)
            if reading.number or reading.words or key == "Personal":
                yield Price.read(sku, price_type + type_suffix, reading, "RUB", vat_included=bool(key_suffix))
