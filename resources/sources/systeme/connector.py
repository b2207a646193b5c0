"""Systeme Electric's API. Experimental: only lookup by article is well attested."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import ceil
from typing import Any

from resources.cursors.boundary import PageBoundary, PageMarker
from resources.cursors.strategies import CursorStrategy, ListingsStrategy, OpaqueStrategy, PageOffsetStrategy
from resources.errors import BadRecordError
from resources.formats.expressions import pick
from resources.http.auth import Auth
from resources.http.client import Params
from resources.http.replies import Dialect, Reply
from resources.sources.batches import ask_batch, fetch_batch
from resources.sources.connector import Connector, FetchRequest, FetchResult, mark_page
from resources.sources.rows import Price, Product, Row, Stock
from resources.sources.systeme.settings import SystemeSettings
from resources.sources.values import parse_identifier, parse_price, parse_quantity, parse_text


def _read_status(document: Any) -> int:
    """What a failure looks like is unknown, so anything but a stated success is one."""
    return 200 if pick(document, "result") == "success" else 422


class SystemeConnector(Connector):
    settings: SystemeSettings
    dialect = Dialect(read_status=_read_status)

    def build_strategy(self) -> CursorStrategy:
        if self.kind == "commerce":
            return ListingsStrategy(PageOffsetStrategy(), ["prices", "stock"])
        return PageOffsetStrategy() if self.settings.articles else OpaqueStrategy()

    def build_auth(self) -> Auth:
        return Auth(params={"accessCode": self.credential.require("token")})

    def probe(self) -> None:
        if self.settings.articles:
            self._ask("getdata", self.settings.articles[:1])
        else:
            self._request("getdata", {self.settings.page_param: 1, self.settings.page_size_param: 1})

    def fetch(self, request: FetchRequest) -> FetchResult:
        boundary = request.boundary
        if self.kind == "catalog":
            return self._fetch_articles(boundary) if self.settings.articles else self._fetch_page(boundary)
        if boundary.listing == "stock":
            return self._fetch_stock(boundary)
        return fetch_batch(self.catalog, boundary, self.settings.batch_size, self._ask_data)

    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        return record.get("commercialRef")

    def parse(self, sku: str, record: dict[str, Any], listing: str) -> Iterable[Row]:
        if listing == "stock":
            return _parse_stock(sku, record)
        if listing == "prices":
            return [Price.read(sku, "tariff", parse_price(pick(record, "tariff.value"), "tariff.value"), "RUB")]
        name, brand = parse_text(record.get("description"), "description"), record.get("brand")
        brand = brand if isinstance(brand, str) else None  # Its type is unknown; any other stays in attributes.
        mapped = ("commercialRef", "description", "tariff.value", *(["brand"] if brand else []))
        return [
            Product(sku=sku, name=name, brand=brand, article=sku, attributes=self.collect_attributes(record, *mapped))
        ]

    def _fetch_articles(self, boundary: PageBoundary) -> FetchResult:
        articles, size = self.settings.articles, self.settings.batch_size
        batch = articles[(boundary.page_number - 1) * size : boundary.page_number * size]
        records, _ = ask_batch(batch, self._ask_data)
        pages = ceil(len(articles) / size)
        marker = PageMarker(
            record_count=len(records), total_pages=pages, is_last=boundary.page_number >= pages, is_stable=True
        )
        return FetchResult(records, marker)

    def _fetch_page(self, boundary: PageBoundary) -> FetchResult:
        """The token is a link once the API has sent a `Link` header, and a page number until then."""
        secrets, settings = self.credential.secrets, self.settings
        if boundary.token and not boundary.token.isdecimal():
            reply = self._request(self.http.resolve_link(secrets.reveal(boundary.token)))
            token = None
        else:
            reply = self._request(
                "getdata", {settings.page_param: boundary.page_number, settings.page_size_param: settings.page_size}
            )
            token = str(boundary.page_number + 1) if reply.record_count else None
        if reply.next_link:
            token = secrets.conceal(str(self.http.resolve_link(reply.next_link, reply.url)))
        return FetchResult(reply.records, mark_page(reply, next_token=token))

    def _fetch_stock(self, boundary: PageBoundary) -> FetchResult:
        """Articles outside the tariff have no stock. Once a call has answered for several, silence means just that."""
        takes_lists = bool(boundary.extra.get("takes_lists"))

        def ask(articles: list[str]) -> list[Any] | None:
            nonlocal takes_lists
            records = self._ask("getstock", articles)
            takes_lists = takes_lists or len(records) > 1
            return records if records or takes_lists else None

        result = fetch_batch(self.catalog, boundary, self.settings.batch_size, ask)
        return replace(result, marker=replace(result.marker, extra={**result.marker.extra, "takes_lists": takes_lists}))

    def _ask_data(self, articles: list[str]) -> list[Any] | None:
        """One unknown article may empty its batch's answer."""
        return self._ask("getdata", articles) or None

    def _ask(self, method: str, articles: list[str]) -> list[Any]:
        records = list(self._request(method, {"commercialRef": ",".join(articles)}).records)
        # The service may answer in another letter case, which must not make a second product.
        as_asked = {article.upper(): article for article in articles}
        for record in records:
            if article := as_asked.get(str(pick(record, "commercialRef")).upper()):
                record["commercialRef"] = article
        return records

    def _request(self, target: Any, params: Params | None = None) -> Reply:
        return self.http.request(target, params, records="data", or_missing=True, may_cut=self.kind == "catalog")


def _parse_stock(sku: str, record: dict[str, Any]) -> Iterator[Stock]:
    stocks = record.get("stocks") or []
    if not isinstance(stocks, list):
        raise BadRecordError("stocks is not an array of warehouses.")
    for stock in stocks:
        quantity = parse_quantity(pick(stock, "count"), "count")
        yield Stock(
            sku=sku,
            warehouse=parse_identifier(pick(stock, "id"), "warehouse id"),
            warehouse_name=parse_text(pick(stock, "warehouse"), "warehouse"),
            quantity=quantity.number,
            quantity_text=quantity.words,
            unit=parse_text(pick(stock, "unit"), "unit"),
        )
