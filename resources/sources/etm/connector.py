"""ETM's iPRO API: the catalog by an export job, stock by warehouse, prices 50 codes to a call."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

from resources.cursors.boundary import PageBoundary, PageMarker
from resources.cursors.strategies import CursorStrategy, ListingsStrategy, PageOffsetStrategy
from resources.errors import RequestRefusedError, SignInError, SupplierError, WaitRequiredError
from resources.formats.expressions import pick
from resources.http.auth import Auth, Token, TokenAuth
from resources.http.dialect import Dialect
from resources.sources.batches import fetch_batch
from resources.sources.connector import Connector, Context, FetchRequest, FetchResult, mark_page
from resources.sources.etm.cards import build_cards, read_card
from resources.sources.etm.export import LISTINGS, EtmExport
from resources.sources.etm.settings import ETM_WAREHOUSES, EtmSettings
from resources.sources.rows import Price, Product, Row, RowRules, Stock
from resources.sources.values import parse_price, parse_quantity, parse_text

SIGN_IN_INTERVAL_SECONDS = 125  # Two minutes, and time for the request to get there.
_SESSION_SECONDS = 2 * 3600  # ETM's documents say both 2 and 8 hours.
_CARDS_PER_PAGE = 200  # At a request a second, a page is then saved every few minutes.
_PRICES = {
    "price": ("personal", False),
    "pricewnds": ("personal_with_vat", True),
    "price_tarif": ("tariff", None),
    "price_retail": ("retail", None),
}


def _read_status(document: Any) -> int:
    code = str(pick(document, "status.code"))
    return int(code) if code.isdecimal() else 200


class EtmConnector(Connector):
    settings: EtmSettings
    dialect = Dialect(read_status=_read_status)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._cards = build_cards(self.http, context.memory) if self.settings.product_cards else None
        page_size = min(self.settings.page_size, _CARDS_PER_PAGE) if self._cards else self.settings.page_size
        self._export = EtmExport(self.http, self.credential.secrets, page_size)

    def build_strategy(self) -> CursorStrategy:
        commerce = [*(f"stock/{code}" for code in self.settings.warehouses or ETM_WAREHOUSES), "prices"]
        return ListingsStrategy(PageOffsetStrategy(by_offset=True), LISTINGS if self.kind == "catalog" else commerce)

    def build_auth(self) -> TokenAuth:
        login = {"log": self.credential.require("login"), "pwd": self.credential.require("password")}
        return TokenAuth(
            sign_in=lambda: self._sign_in(login),
            present=lambda session: Auth(params={"session-id": session}),
            rejected_with=(403,),
            min_sign_in_interval_seconds=SIGN_IN_INTERVAL_SECONDS,
        )

    def probe(self) -> None:
        self.http.request("info/search/r-manuf/")

    def fetch(self, request: FetchRequest) -> FetchResult:
        boundary = request.boundary
        if self.kind == "catalog":
            result = self._export.fetch(boundary)
            return replace(result, records=self._cards.add_to(list(result.records))) if self._cards else result
        if boundary.listing != "prices":
            return self._fetch_stock(boundary)
        return fetch_batch(self.catalog, boundary, self.settings.batch_size, self._ask_prices)

    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        return _get_any_case(record, "id" if listing == "file" else "gdscode")

    def parse(self, sku: str, record: dict[str, Any], listing: str) -> Iterable[Row]:
        if listing == "prices":
            return _parse_prices(sku, record)
        if listing == "file":
            fields: dict[str, Any] = {name: parse_text(record.get(name), name) for name in ("name", "brand", "article")}
            card: dict[str, Any] = read_card(record.get("detail") or {}) if self._cards else {}
            attributes = self.collect_attributes(record, "id", *fields, *(["detail"] if self._cards else []))
            return [Product(sku=sku, attributes=attributes, **fields, **card)]
        code = listing.removeprefix("stock/")
        number, words = parse_quantity(_get_any_case(record, "reminfo"), "RemInfo")
        return [
            Stock(
                sku=sku, warehouse=code, warehouse_name=ETM_WAREHOUSES.get(code), quantity=number, quantity_text=words
            )
        ]

    def get_row_rules(self, listing: str) -> RowRules:
        return RowRules(adds_up_stock=listing.startswith("stock/"))

    def _sign_in(self, login: dict[str, str]) -> Token:
        try:
            document = self.http.sign_in("user/login", login)
        except SignInError as error:
            if "Превышен лимит" not in error.body:  # ETM has no code for it.
                raise
            not_before = datetime.now(UTC) + timedelta(seconds=SIGN_IN_INTERVAL_SECONDS)
            raise WaitRequiredError("Another program has just signed in to this ETM account.", not_before) from None
        return Token.read(pick(document, "data.session"), "data.session", _SESSION_SECONDS)

    def _fetch_stock(self, boundary: PageBoundary) -> FetchResult:
        code = boundary.listing.removeprefix("stock/")
        try:
            reply = self.http.request("goods/remains", {"store": code}, records="data.rows")
        except RequestRefusedError as refusal:
            # Of the warehouses that we chose, the account may lack some. It does not lack one that has answered.
            if self.settings.warehouses or not _is_etm_refusal(refusal, 400, 404) or self.catalog.has_stock(code):
                raise
            if code == list(ETM_WAREHOUSES)[-1] and not boundary.extra.get("has_stock"):
                raise SupplierError(f"ETM refused every warehouse. Set `warehouses`. {refusal}") from None
            return FetchResult((), PageMarker(record_count=0, is_last=True))
        return FetchResult(reply.records, mark_page(reply, is_last=True, extra={"has_stock": True}))

    def _ask_prices(self, skus: list[str]) -> list[Any] | None:
        path = f"goods/{quote(','.join(skus), safe='')}/price"
        try:
            reply = self.http.request(path, {"type": "etm"}, records="data.rows", or_missing=True)
        except RequestRefusedError as refusal:
            if _is_etm_refusal(refusal, 404):
                return None
            raise
        data = pick(reply.document, "data")
        if not reply.has_records and not (isinstance(data, dict) and _get_any_case(data, "gdscode")):
            raise SupplierError("ETM's reply to a price call has neither `rows` nor a price.")
        return list(reply.records) if reply.has_records else [data]


def _is_etm_refusal(refusal: RequestRefusedError, *statuses: int) -> bool:
    """From the API itself, in its envelope, rather than from a proxy in front of it."""
    return refusal.status in statuses and '"status"' in refusal.body and '"code"' in refusal.body


def _get_any_case(record: dict[str, Any], key: str) -> Any:
    return record[key] if key in record else next((v for name, v in record.items() if name.lower() == key), None)


def _parse_prices(sku: str, record: dict[str, Any]) -> Iterator[Price]:
    readings = {key: parse_price(record.get(key), key) for key in _PRICES}
    all_zero = all(reading.number == 0 for reading in readings.values())
    for key, (price_type, vat_included) in _PRICES.items():
        on_request = all_zero or readings[key].is_on_request
        yield Price.read(sku, price_type, readings[key], "RUB", on_request=on_request, vat_included=vat_included)
