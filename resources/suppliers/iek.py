"""IEK's partner cabinet API (lk.iek.ru): paged products with their prices, and all stock in one reply."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

from resources.config.expressions import Expression
from resources.config.iek import IekSettings
from resources.config.settings import Kind
from resources.config.source import Credential, Source
from resources.cursors.boundary import PageBoundary, PageMarker
from resources.cursors.strategies import ListingsStrategy, PageOffsetStrategy
from resources.errors import BadRecordError
from resources.http.auth import Auth, build_basic_auth
from resources.suppliers.connector import Connector, FetchRequest, FetchResult, parse_total
from resources.suppliers.rows import Price, Product, Row, Stock
from resources.suppliers.values import (
    Reading,
    omit,
    parse_identifier,
    parse_price,
    parse_quantity,
    parse_text,
)

_PRICE_ENTITIES = {
    "rrc": "recommended_retail",
    "roc": "recommended_wholesale",
    "PriceIndividualPre": "partner_prepaid",
    "PriceIndividualPost": "partner_deferred",
}
_OPTIONAL_PRICES = {"saleprice": "sale", **_PRICE_ENTITIES}
# `updatedAt` is here because a price change may move it.
_NOT_ATTRIBUTES = (
    "art",
    "name",
    "TM",
    "price",
    "extra",
    "vat",
    "vat_included",
    "updatedAt",
    *_OPTIONAL_PRICES,
)
_FLAGS = {"true": True, "1": True, "y": True, "false": False, "0": False, "n": False}
_ITEMS = Expression("items")
_SHOP_ITEMS = Expression("shopItems")


class IekConnector(Connector):
    def __init__(self, source: Source, kind: Kind, credential: Credential) -> None:
        super().__init__(source, kind, credential)
        self._settings = cast(IekSettings, source.settings)
        ignored = self._settings.catalog.ignore if self._settings.catalog else []
        self._left_out = [keys for text in (*_NOT_ATTRIBUTES, *ignored) if (keys := Expression(text).keys)]
        listings = ["products"] if kind == "catalog" else ["prices", "stock"]
        self.strategy = ListingsStrategy(PageOffsetStrategy(), listings)

    def build_auth(self) -> Auth:
        return build_basic_auth(self.credential)

    def fetch(self, request: FetchRequest) -> FetchResult:
        return self._fetch_stock() if request.boundary.listing == "stock" else self._fetch_products(request.boundary)

    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        return record.get("sku" if listing == "stock" else "art")

    def parse(self, sku: str, record: dict[str, Any], listing: str) -> Iterable[Row]:
        if listing == "prices":
            return _parse_prices(sku, record)
        if listing == "stock":
            return _parse_stock(sku, record)
        name, brand = parse_text(record.get("name"), "name"), parse_text(record.get("TM"), "TM")
        return [Product(sku=sku, name=name, brand=brand, article=sku, attributes=omit(record, self._left_out))]

    def _fetch_products(self, boundary: PageBoundary) -> FetchResult:
        page_size = self._settings.page_size
        entity = "all" if boundary.listing == "products" else ",".join(_PRICE_ENTITIES)
        url = self.http.build_url("products", {"page": boundary.page_number, "pageSize": page_size, "entity": entity})
        reply = self.http.get(url, _ITEMS, or_bare=True)
        if isinstance(reply.document, list):
            # A bare array has no totals. A short one is the last; a long one is the whole catalog, unpaged.
            marker = PageMarker(record_count=reply.record_count, is_last=reply.record_count != page_size)
        else:
            marker = PageMarker(
                record_count=reply.record_count,
                total_pages=parse_total(reply.document.get("totalPage"), "totalPage"),
                total_records=parse_total(reply.document.get("totalElements"), "totalElements"),
                is_last=not reply.record_count,
            )
        return FetchResult(reply.records or (), marker)

    def _fetch_stock(self) -> FetchResult:
        reply = self.http.get(self.http.build_url("residues/json/"), _SHOP_ITEMS)
        stores = _as_mapping(reply.document.get("stores"))
        names = {guid: _as_mapping(store).get("name") for guid, store in stores.items()}
        # Each record gets the warehouses' names, so that it can be parsed on its own.
        records = (item | {"stores": names} if isinstance(item, dict) else item for item in reply.records or ())
        return FetchResult(records, PageMarker(record_count=reply.record_count, is_last=True))


def _parse_prices(sku: str, record: dict[str, Any]) -> Iterator[Price]:
    note = Reading(words=parse_text(record.get("extra"), "extra"))
    base = note if note.is_on_request else parse_price(record.get("price"), "price")
    yield _make_price(sku, "base", base, _FLAGS.get(str(record.get("vat_included")).lower()))
    for key, price_type in _OPTIONAL_PRICES.items():
        reading = parse_price(record.get(key), key)
        if reading.number or reading.words:
            yield _make_price(sku, price_type, reading, vat_included=None)


def _make_price(sku: str, price_type: str, reading: Reading, vat_included: bool | None) -> Price:
    return Price(
        sku=sku,
        price_type=price_type,
        amount=reading.number or None,  # IEK writes 0 for a price that it does not have.
        amount_text=reading.words,
        currency="RUB",
        on_request=reading.is_on_request,
        vat_included=vat_included,
    )


def _parse_stock(sku: str, record: dict[str, Any]) -> Iterator[Stock]:
    residues = record.get("residues") or {}
    if not isinstance(residues, dict):
        raise BadRecordError("residues is not an object of quantities by warehouse.")
    for guid, value in residues.items():
        quantity = parse_quantity(value, "residues")
        yield Stock(
            sku=sku,
            warehouse=parse_identifier(guid, "warehouse"),
            warehouse_name=parse_text(record["stores"].get(guid), "warehouse name"),
            quantity=quantity.number,
            quantity_text=quantity.words,
        )


def _as_mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
