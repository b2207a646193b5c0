"""IEK's partner cabinet API (lk.iek.ru): paged products with their prices, and all stock in one reply.

A migration fills in the packing of older rows by the rules of `read_packing`, so an upgrade adds no history.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from resources.cursors.boundary import PageBoundary
from resources.cursors.strategies import CursorStrategy, IsoDateStrategy, ListingsStrategy, PageOffsetStrategy
from resources.errors import BadRecordError
from resources.formats.expressions import pick
from resources.formats.json import join_into
from resources.http.auth import Auth
from resources.sources.connector import Connector, FetchRequest, FetchResult, mark_page, parse_total
from resources.sources.iek.settings import IekSettings
from resources.sources.rows import Price, Product, Row, RowRules, Stock
from resources.sources.values import ParsedNumber, parse_identifier, parse_price, parse_quantity, parse_text

_COUNT = re.compile(r"[1-9][0-9]{0,8}(\.[0-9]{1,6})?")

_MOSCOW = ZoneInfo("Europe/Moscow")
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


def read_packing(record: dict[str, Any]) -> dict[str, Any]:
    """A value of another shape is passed over: it stays in `attributes`."""
    individual = pick(record, "LogisticParameters.individual")
    quantity = _read_count(pick(individual, "quantity"))
    multiple = _read_count(record.get("order_multiplicity"))
    # Goods that are ordered by whole packs' worth, such as 305 m of cable, are counted and priced by the unit.
    is_priced_by_unit = quantity and quantity > 1 and multiple and multiple % quantity == 0
    return {
        "unit": _read_text(pick(individual, "unit")),
        "barcode": _read_text(pick(individual, "barcode")),
        "pack_size": None if is_priced_by_unit else quantity,
        "order_multiple": multiple,
    }


def _read_count(value: Any) -> Decimal | None:
    return Decimal(str(value)) if _COUNT.fullmatch(str(value)) else None


def _read_text(value: Any) -> str | None:
    return str(value).strip(" ") or None if type(value) in (str, int) else None


class IekConnector(Connector):
    settings: IekSettings

    def build_strategy(self) -> CursorStrategy:
        if self.kind == "commerce":
            return ListingsStrategy(PageOffsetStrategy(), ["prices", "stock"])
        paging = ListingsStrategy(PageOffsetStrategy(), ["products"])
        # The filter takes whole days, and whether it includes the first is unknown.
        by_date = IsoDateStrategy(paging, overlap=timedelta(days=1), timezone=_MOSCOW)
        return by_date if self.settings.changed_since else paging

    def build_auth(self) -> Auth:
        return Auth.basic(self.credential.require("login"), self.credential.require("password"))

    def probe(self) -> None:
        self.http.request("products", {"page": 1, "pageSize": 1}, records="items", or_bare=True)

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
        attributes = self.collect_attributes(record, *_NOT_ATTRIBUTES)
        return [Product(sku=sku, name=name, brand=brand, article=sku, attributes=attributes, **read_packing(record))]

    def get_row_rules(self, listing: str) -> RowRules:
        return RowRules(whole=(Stock,) if listing == "stock" else (Price,))

    def _fetch_products(self, boundary: PageBoundary) -> FetchResult:
        page_size = self.settings.page_size
        entity = "all" if boundary.listing == "products" else ",".join(_PRICE_ENTITIES)
        params: dict[str, str | int] = {"page": boundary.page_number, "pageSize": page_size, "entity": entity}
        if boundary.high_watermark:
            params["updatedAtFrom"] = boundary.high_watermark
        reply = self.http.request("products", params, records="items", or_bare=True, may_cut=True)
        # A bare array has no totals. A short one is likely the last; a long one is the whole catalog, unpaged.
        is_bare = isinstance(reply.document, list)
        marker = mark_page(
            reply,
            total_pages=parse_total(pick(reply.document, "totalPage"), "totalPage"),
            total_records=parse_total(pick(reply.document, "totalElements"), "totalElements"),
            is_last=True if is_bare and reply.record_count > page_size else None,
            may_be_last=is_bare and reply.record_count < page_size,
            # The format of IEK's own dates is unknown, so the watermark comes from our clock.
            newest_date=datetime.now(_MOSCOW).date().isoformat(),
        )
        return FetchResult(reply.records, marker)

    def _fetch_stock(self) -> FetchResult:
        reply = self.http.request("residues/json/", records="shopItems", may_cut=True)
        stores = pick(reply.document, "stores")
        names = {guid: pick(store, "name") for guid, store in stores.items()} if isinstance(stores, dict) else {}
        return FetchResult(join_into(reply.records, {"stores": names}), mark_page(reply, is_last=True))


def _parse_prices(sku: str, record: dict[str, Any]) -> Iterator[Price]:
    note = str(record.get("extra")).strip()
    base = (
        ParsedNumber(words=note)
        if note.lower() == "цена по запросу"
        else parse_price(record.get("price") or None, "price")
    )
    yield Price.read(sku, "base", base, "RUB", vat_included=_FLAGS.get(str(record.get("vat_included")).lower()))
    for key, price_type in _OPTIONAL_PRICES.items():
        reading = parse_price(record.get(key) or None, key)
        if reading.number or reading.words:
            yield Price.read(sku, price_type, reading, "RUB")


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
