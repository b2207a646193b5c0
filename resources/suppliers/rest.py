"""Any JSON API, declared in YAML alone."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any, cast

import httpx

from resources.config.expressions import Expression
from resources.config.rest import (
    Endpoint,
    IsoDateCursorSettings,
    OpaqueCursorSettings,
    PageOffsetCursorSettings,
    RestSettings,
    RevisionCursorSettings,
)
from resources.config.settings import Kind
from resources.config.source import Credential, Source
from resources.cursors.boundary import PageBoundary, PageMarker
from resources.cursors.dates import find_newest
from resources.cursors.strategies import (
    CursorStrategy,
    IsoDateStrategy,
    OpaqueStrategy,
    PageOffsetStrategy,
    RevisionStrategy,
)
from resources.errors import BadRecordError, SupplierError
from resources.http.auth import Auth, build_auth
from resources.http.reply import Reply
from resources.suppliers.connector import Connector, FetchRequest, FetchResult, parse_total
from resources.suppliers.rest_mapping import CatalogMapping, CommerceMapping, select
from resources.suppliers.rows import Row
from resources.suppliers.values import UNSTORABLE, parse_identifier, parse_text

_compile = cache(Expression)


class RestConnector(Connector):
    def __init__(self, source: Source, kind: Kind, credential: Credential) -> None:
        self._settings = cast(RestSettings, source.settings)
        super().__init__(source, kind, credential)
        block = getattr(self._settings, kind)
        self._endpoint: Endpoint = block
        self._cursor = self._endpoint.cursor
        self._sku = Expression(block.fields.sku)
        self._mapping = CatalogMapping(block, self._settings.commerce) if kind == "catalog" else CommerceMapping(block)
        self.strategy = self._choose_strategy()
        self.absent_stock_is_zero = kind == "commerce" and block.absent_stock == "zero"

    def build_auth(self) -> Auth:
        auth = build_auth(self._settings.auth, self.credential)
        return Auth(headers={**self._settings.headers, **auth.headers}, params=auth.params)

    def fetch(self, request: FetchRequest) -> FetchResult:
        reply = self.http.get(self._build_url(request.boundary), _compile(self._endpoint.records))
        records = reply.records or ()
        removed = self._read_removed(reply)
        is_empty = not (reply.record_count or removed)
        marker = PageMarker(
            record_count=reply.record_count,
            removed_count=len(removed),
            next_token=self._read_next_token(reply),
            revision=parse_text(self._read_single("revision", reply, required=not is_empty), "revision"),
            newest_date=self._find_newest_date(records),
            total_pages=parse_total(self._read_single("total_pages", reply, required=not is_empty), "total_pages"),
            total_records=parse_total(self._read_single("total", reply, required=not is_empty), "total"),
        )
        return FetchResult(records, marker, removed)

    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        return select(self._sku, record)

    def parse(self, sku: str, record: dict[str, Any], listing: str) -> Iterable[Row]:
        return self._mapping.parse(sku, record)

    def _choose_strategy(self) -> CursorStrategy:
        match self._cursor:
            case PageOffsetCursorSettings(offset_param=offset_param):
                return PageOffsetStrategy(by_offset=bool(offset_param))
            case OpaqueCursorSettings():
                return OpaqueStrategy()
            case IsoDateCursorSettings(page_param=page_param, overlap_seconds=overlap):
                paging = PageOffsetStrategy() if page_param else OpaqueStrategy()
                return IsoDateStrategy(paging, overlap=timedelta(seconds=overlap), timezone=self.source.timezone)
            case _:
                return RevisionStrategy()

    def _build_url(self, boundary: PageBoundary) -> httpx.URL:
        cursor = self._cursor
        token = boundary.token and self.credential.secrets.reveal(boundary.token)
        paging: dict[str | None, str | int | None]
        match cursor:
            case OpaqueCursorSettings(param=None) | IsoDateCursorSettings() if token:
                return self.http.resolve_link(self.http.build_url(""), token)
            case OpaqueCursorSettings():
                paging = {cursor.param: token}
            case PageOffsetCursorSettings():
                page = boundary.page_number - 1 + cursor.first_page
                paging = {cursor.param: page, cursor.offset_param: boundary.offset}
            case IsoDateCursorSettings():
                page = boundary.page_number - 1 + cursor.first_page
                paging = {cursor.page_param: page, cursor.param: boundary.high_watermark}
            case RevisionCursorSettings():
                paging = {cursor.param: boundary.revision}
        params = {name: value for name, value in paging.items() if name and value is not None}
        return self.http.build_url(self._endpoint.path, {**self._endpoint.params, **params})

    def _read_next_token(self, reply: Reply) -> str | None:
        match self._cursor:
            case OpaqueCursorSettings(next=str(), param=param):
                token = self._read_single("next", reply, required=False)
                token, is_link = token and parse_text(token, "next"), not param
            case OpaqueCursorSettings() | IsoDateCursorSettings(page_param=None):
                token, is_link = reply.next_link, True
            case _:
                return None
        if not token:
            return None
        return self.credential.secrets.conceal(str(self.http.resolve_link(reply.url, token)) if is_link else token)

    def _read_removed(self, reply: Reply) -> list[str]:
        items = self._read("removed", reply)
        if not isinstance(items, list | None):
            raise SupplierError(f"{self.kind}.cursor.removed does not select an array. Point it at a list of SKUs.")
        skus = []
        for item in items or ():
            with suppress(BadRecordError):  # No stored product can have such a SKU.
                skus.append(parse_identifier(select(self._sku, item) if isinstance(item, dict) else item, "sku"))
        return skus

    def _find_newest_date(self, records: Iterable[Any]) -> str | None:
        if not isinstance(self._cursor, IsoDateCursorSettings):
            return None
        field = _compile(self._cursor.field)
        with suppress(ValueError):
            return find_newest(map(field.search, records), self.source.timezone)
        return None

    def _read_single(self, key: str, reply: Reply, *, required: bool) -> Any:
        value = self._read(key, reply)
        text = getattr(self._cursor, key, None)
        is_single = not isinstance(value, dict | list) and value is not True and not UNSTORABLE.search(str(value))
        if not is_single or (required and text and value in (None, "")):
            raise SupplierError(f"The reply has no single value at `{text}`. Check {self.kind}.cursor.{key}.")
        return None if value is False else value

    def _read(self, key: str, reply: Reply) -> Any:
        """What the cursor's expression `key` selects, if it has one."""
        text = getattr(self._cursor, key, None)
        try:
            return text and _compile(text).search(reply.document)
        except ValueError as error:
            raise SupplierError(f"{error}. Check {self.kind}.cursor.{key}.") from None
