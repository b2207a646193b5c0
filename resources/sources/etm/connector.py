"""ETM's iPRO API: the catalog by an export job, stock by warehouse, prices 50 codes to a call.

The export makes one file, which is cut into pages here. A product's unit, barcode and smallest pack are only on its
card, which costs a request and is asked for once.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any
from urllib.parse import quote

from resources.cursors.boundary import EMPTY_LAST_PAGE, PageBoundary, PageMarker
from resources.cursors.strategies import CursorStrategy, ListingsStrategy, PageOffsetStrategy
from resources.errors import (
    BadRecordError,
    CursorExpiredError,
    RequestRefusedError,
    SignInError,
    SupplierError,
    WaitRequiredError,
)
from resources.formats.expressions import pick
from resources.formats.json import CutRecords
from resources.formats.xml import as_list
from resources.http.auth import Auth, Token, TokenAuth
from resources.http.client import HttpClient
from resources.http.replies import Dialect, Reply
from resources.redaction import Secrets, shorten
from resources.sources.batches import fetch_batch
from resources.sources.connector import Connector, Context, FetchRequest, FetchResult, mark_page
from resources.sources.etm.settings import ETM_WAREHOUSES, EtmSettings
from resources.sources.memory import DetailRequest, Details, Memory
from resources.sources.rows import Price, Product, Row, RowRules, Stock
from resources.sources.values import parse_identifier, parse_positive, parse_price, parse_quantity, parse_text

_BY_ETM_CODE = {"type": "etm"}

LISTINGS = ("create job", "wait for job", "file")

_JOB_TYPE = "40029846"
_DONE, _FAILED = "1", "2"
_FIRST_POLL_SECONDS = 1
_SLOWEST_POLL_SECONDS = 60
_LONGEST_JOB_SECONDS = 24 * 3600

SIGN_IN_INTERVAL_SECONDS = 125  # Two minutes, and time for the request to get there.
_SESSION_SECONDS = 2 * 3600  # ETM's documents say both 2 and 8 hours.
_CARDS_PER_PAGE = 200  # At a request a second, a page is then saved every few minutes.
_LOTS = "#lots"
_PRICES = {
    "price": ("personal", False),
    "pricewnds": ("personal_with_vat", True),
    "price_tarif": ("tariff", None),
    "price_retail": ("retail", None),
}


def build_cards(http: HttpClient, memory: Memory) -> Details:
    def plan(record: dict[str, Any]) -> DetailRequest | None:
        code = str(record.get("id")).strip()
        return DetailRequest(f"card {code}", 0, lambda: _ask(http, code)) if code.isdecimal() else None

    return Details(memory, concurrency=1, max_age_days=None, plan=plan)


def read_card(card: dict[str, Any]) -> dict[str, str | Decimal | None]:
    return {
        "unit": parse_text(card.get("unit"), "gdsUnitName"),
        "barcode": parse_text(card.get("barcode"), "barcodes"),
        "order_multiple": parse_positive(card.get("min_pack"), "minPack"),
    }


def _ask(http: HttpClient, code: str) -> dict[str, Any]:
    """Only what we read is kept, as a whole card is several kilobytes."""
    path = f"goods/{quote(code, safe='')}"
    data = pick(http.request(path, _BY_ETM_CODE).document, "data")
    card = pick(data, "rows[0]") or data
    if not isinstance(card, dict):
        raise SupplierError(f"ETM's reply for the card of {code} has no `data`.")
    unit = pick(card, "gdsUnitName || edizm")
    if not unit:
        unit = pick(http.request(f"{path}/remains", _BY_ETM_CODE).document, "data.UnitName")
    return {
        "unit": unit,
        "barcode": _find_barcode(pick(card, "barcodes || add_info_card.barcodes")),
        "min_pack": pick(card, "minPack || add_info_card.minPack || min_cnt"),
    }


def _find_barcode(barcodes: Any) -> str | None:
    """The shape of an entry is unknown. Several barcodes may be those of boxes too, so only a lone one is taken."""
    entries = as_list(barcodes)
    values = {str(v) for entry in entries for v in (entry.values() if isinstance(entry, dict) else [entry])}
    found = [value for value in values if value.isdecimal() and len(value) in (8, 12, 13, 14)]
    return found[0] if len(found) == 1 else None


class EtmExport:
    """Each step is a page, so the job's id is committed before anything else is asked."""

    def __init__(self, http: HttpClient, secrets: Secrets, page_size: int) -> None:
        self._http = http
        self._secrets = secrets
        self._page_size = page_size
        self._file: Reply | None = None
        self._records: Iterator[Any] = iter(())
        self._next: tuple[str, int] | None = None

    def fetch(self, boundary: PageBoundary) -> FetchResult:
        if boundary.listing == "create job":
            return self._create_job()
        try:
            return self._read_file(boundary) if boundary.listing == "file" else self._wait_for_job(boundary)
        except RequestRefusedError as refusal:
            if refusal.status not in (400, 404, 410) and (refusal.status, boundary.listing) != (403, "file"):
                raise
            raise CursorExpiredError(f"ETM no longer has the export job or its file ({refusal.status}).") from None

    def _create_job(self) -> FetchResult:
        # Not retried: a request that timed out may have made its job.
        job = pick(self._http.request(f"job/create/{_JOB_TYPE}", method="POST", may_retry=False).document, "data.uuid")
        if not (job and isinstance(job, str)):
            raise SupplierError("ETM created no export job. Ask your ETM manager to enable it for the account.")
        return _finish_step(job=job, created_at=time.time())

    def _wait_for_job(self, boundary: PageBoundary) -> FetchResult:
        job = boundary.extra["job"]
        while True:
            rows = self._http.request(f"job/{quote(job, safe='')}", records="data.rows").records
            status = next(iter(rows), None)
            state, age = str(pick(status, "state")), time.time() - boundary.extra["created_at"]
            if state == _DONE:
                return _finish_step(url=self._find_url(status))
            if state == _FAILED:
                reason = shorten(self._secrets.conceal(str(pick(status, "msg") or "no reason given")))
                raise CursorExpiredError(f"ETM's export job failed: {reason}.", restart_now=False)
            if age > _LONGEST_JOB_SECONDS:
                raise CursorExpiredError("ETM's export job has not finished in a day.")
            seconds = min(max(age / 2, _FIRST_POLL_SECONDS), _SLOWEST_POLL_SECONDS)
            self._http.pacer.wait(seconds, "ETM is building the catalog's file, which can take three hours.")

    def _find_url(self, status: Any) -> str:
        urls = [pick(item, "url") or item for item in pick(status, "urls") or ()]
        if len(urls) != 1 or not isinstance(urls[0], str):
            raise CursorExpiredError(
                f"ETM's export job made {len(urls)} files instead of one. It makes none for an account with no "
                "special price list: ask your ETM manager for one.",
                restart_now=False,
            )
        return self._secrets.conceal(urls[0])

    def _read_file(self, boundary: PageBoundary) -> FetchResult:
        url = boundary.extra["url"]
        if self._file is None or self._next != (url, boundary.offset):
            link = self._http.resolve_link(self._secrets.reveal(url))
            self._file = self._http.request(link, records="@", may_cut=True)
            sent = self._file.records
            self._records = islice(sent.pieces if isinstance(sent, CutRecords) else sent, boundary.offset, None)
        if boundary.extra.get("file", self._file.body.digest) != self._file.body.digest:
            start = PageBoundary(kind=boundary.kind, listing=boundary.listing)
            raise CursorExpiredError(
                "ETM's export file is not the one that the saved offset points into.",
                restart_from=replace(start, extra={**boundary.extra, "file": self._file.body.digest}),
            )
        records = list(islice(self._records, self._page_size))
        self._next = (url, boundary.offset + len(records))
        marker = PageMarker(
            record_count=len(records),
            total_records=self._file.record_count,
            is_last=boundary.offset + len(records) >= self._file.record_count,
            is_stable=True,
            extra={"file": self._file.body.digest},
        )
        return FetchResult(CutRecords([records]) if isinstance(self._file.records, CutRecords) else records, marker)


def _finish_step(**extra: Any) -> FetchResult:
    return FetchResult((), PageMarker(record_count=0, is_last=True, extra=extra))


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
        return _get_any_case(record, "id") if listing == "file" else _get_code(record)

    def parse(self, sku: str, record: dict[str, Any], listing: str) -> Iterable[Row]:
        if listing == "prices":
            return _parse_prices(sku, record)
        if listing == "file":
            fields: dict[str, Any] = {name: parse_text(record.get(name), name) for name in ("name", "brand", "article")}
            card: dict[str, Any] = read_card(record.get("detail") or {}) if self._cards else {}
            attributes = self.collect_attributes(record, "id", *fields, *(["detail"] if self._cards else []))
            return [Product(sku=sku, attributes=attributes, **fields, **card)]
        return [_parse_lot(sku, listing.removeprefix("stock/"), lot) for lot in record.get(_LOTS) or [record]]

    def get_row_rules(self, listing: str) -> RowRules:
        return RowRules(adds_up_stock=listing.startswith("stock/"), has_all_lots=True)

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
            reply = self.http.request("goods/remains", {"store": code}, records="data.rows", may_cut=True)
        except RequestRefusedError as refusal:
            # Of the warehouses that we chose, the account may lack some. It does not lack one that has answered.
            if self.settings.warehouses or not _is_etm_refusal(refusal, 400, 404) or self.catalog.has_stock(code):
                raise
            if code == list(ETM_WAREHOUSES)[-1] and not boundary.extra.get("has_stock"):
                raise SupplierError(f"ETM refused every warehouse. Set `warehouses`. {refusal}") from None
            return FetchResult((), EMPTY_LAST_PAGE)
        return FetchResult(_gather_lots(reply.records), mark_page(reply, is_last=True, extra={"has_stock": True}))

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


def _get_code(record: dict[str, Any]) -> Any:
    return record["GdsCode"] if "GdsCode" in record else _get_any_case(record, "gdscode")


def _identify(record: Any) -> str | None:
    """Its SKU, if it has one."""
    code = _get_code(record) if isinstance(record, dict) else None
    try:
        return code if type(code) is str and code.isdecimal() else parse_identifier(code, "sku")
    except BadRecordError:
        return None


def _gather_lots(records: Iterable[Any]) -> Iterable[Any]:
    """A warehouse's whole list, in which the records of a code that comes several times have become one."""
    lots_by_sku: dict[str | None, list[Any]] = {
        sku: [] for sku, count in Counter(map(_identify, records)).items() if sku and count > 1
    }

    def gather() -> Iterator[Any]:
        for record in records:
            if (lots := lots_by_sku.get(_identify(record))) is None:
                yield record
            else:
                lots.append(record)
        yield from ({"GdsCode": sku, _LOTS: lots} for sku, lots in lots_by_sku.items())

    return gather() if lots_by_sku else records


def _parse_lot(sku: str, warehouse: str, lot: dict[str, Any]) -> Stock:
    number, words = parse_quantity(_get_any_case(lot, "reminfo"), "RemInfo")
    name = ETM_WAREHOUSES.get(warehouse)
    return Stock(sku=sku, warehouse=warehouse, warehouse_name=name, quantity=number, quantity_text=words)


def _parse_prices(sku: str, record: dict[str, Any]) -> Iterator[Price]:
    readings = {key: parse_price(record.get(key), key) for key in _PRICES}
    all_zero = all(reading.number == 0 for reading in readings.values())
    for key, (price_type, vat_included) in _PRICES.items():
        on_request = all_zero or readings[key].is_on_request
        yield Price.read(sku, price_type, readings[key], "RUB", on_request=on_request, vat_included=vat_included)
