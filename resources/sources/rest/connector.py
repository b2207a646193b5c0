"""Any JSON API, declared in YAML alone."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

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
from resources.formats.expressions import Expression, compile_expression, pick
from resources.http.auth import Auth, TokenAuth
from resources.http.reply import Reply
from resources.sources.connector import Connector, Context, FetchRequest, FetchResult, parse_total
from resources.sources.mapping import CatalogMapping, CommerceMapping, select
from resources.sources.rest.auth import build_rest_auth
from resources.sources.rest.settings import (
    Endpoint,
    IsoDateCursorSettings,
    OpaqueCursorSettings,
    PageOffsetCursorSettings,
    RestSettings,
)
from resources.sources.rows import Row, RowRules
from resources.sources.values import UNSTORABLE, parse_identifier, parse_text

_CURSOR_EXPRESSIONS = ("next", "revision", "removed", "total", "total_pages")


class RestConnector(Connector):
    settings: RestSettings

    def __init__(self, context: Context) -> None:
        block = getattr(context.source.settings, context.kind)
        self._endpoint: Endpoint = block
        self._cursor = self._endpoint.cursor
        super().__init__(context)
        self._sku = Expression(block.fields.sku)
        self._mapping = (
            CatalogMapping(block, self._list_left_out()) if self.kind == "catalog" else CommerceMapping(block)
        )

    def _list_left_out(self) -> list[str | None]:
        """A price change is no product change, and neither is the date that it moves."""
        catalog, commerce = self.settings.catalog, self.settings.commerce
        return [
            *(catalog.ignore if catalog else ()),
            *(commerce.list_read_expressions() if commerce else ()),
            getattr(self._cursor, "field", None),
        ]

    def list_complete_stock(self, final: PageBoundary) -> list[str] | None:
        return [] if getattr(self._endpoint, "absent_stock", None) == "zero" else None

    def build_auth(self) -> Auth | TokenAuth:
        return build_rest_auth(
            self.settings, self.credential, lambda *args, **options: self.http.sign_in(*args, **options)
        )

    def fetch(self, request: FetchRequest) -> FetchResult:
        boundary = request.boundary
        reply = self._request(boundary)
        records = reply.records
        removed = self._read_removed(reply)
        # An empty page may lack the totals, unless earlier ones promised more: then it is an error in disguise.
        is_promised = boundary.offset < (boundary.total_records or 0) or boundary.page_number <= (
            boundary.total_pages or 0
        )
        required = bool(reply.record_count or removed or (is_promised and boundary.kind != "revision"))
        marker = PageMarker(
            record_count=reply.record_count,
            removed_count=len(removed),
            next_token=self._read_next_token(reply),
            revision=parse_text(self._read_single("revision", reply, required=required), "revision"),
            newest_date=self._find_newest_date(records),
            total_pages=parse_total(self._read_single("total_pages", reply, required=required), "total_pages"),
            total_records=parse_total(self._read_single("total", reply, required=required), "total"),
        )
        return FetchResult(self._drop_tombstones(records, removed), marker, removed)

    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        return select(self._sku, record)

    def parse(self, sku: str, record: dict[str, Any], listing: str) -> Iterable[Row]:
        return self._mapping.parse(sku, record)

    def get_row_rules(self, listing: str) -> RowRules:
        return self._mapping.rules

    def build_strategy(self) -> CursorStrategy:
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

    def _request(self, boundary: PageBoundary) -> Reply:
        endpoint = self._endpoint
        # An expression such as `items[-1].id` may read the records, which a streamed reply does not hold.
        texts = filter(None, (getattr(self._cursor, key, None) for key in _CURSOR_EXPRESSIONS))
        may_stream = all(compile_expression(text).keys for text in texts)
        send = partial(
            self.http.request, method=endpoint.method.upper(), records=endpoint.records, may_stream=may_stream
        )
        token = boundary.token and self.credential.secrets.reveal(boundary.token)
        if token and not (isinstance(self._cursor, OpaqueCursorSettings) and self._cursor.param):
            return send(self.http.resolve_link(token), json=endpoint.body)
        paging = {name: value for name, value in self._spell(boundary, token).items() if name and value is not None}
        send_in = self._cursor.send_in or ("query" if endpoint.body is None else "body")
        if send_in == "body" and endpoint.method == "post":
            return send(endpoint.path, endpoint.params, json=_lay_over(endpoint.body or {}, paging))
        return send(endpoint.path, {**endpoint.params, **paging}, json=endpoint.body)

    def _spell(self, boundary: PageBoundary, token: str | None) -> dict[str | None, str | int | None]:
        """The boundary as the API's parameters."""
        cursor = self._cursor
        match cursor:
            case OpaqueCursorSettings():
                return {cursor.param: token}
            case PageOffsetCursorSettings():
                return {
                    cursor.param: boundary.page_number - 1 + cursor.first_page,
                    cursor.offset_param: boundary.offset,
                }
            case IsoDateCursorSettings():
                page = boundary.page_number - 1 + cursor.first_page
                return {cursor.page_param: page, cursor.param: boundary.high_watermark}
        revision = boundary.revision
        return {cursor.param: int(revision) if revision and re.fullmatch(r"0|[1-9][0-9]{0,17}", revision) else revision}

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
        return self.credential.secrets.conceal(str(self.http.resolve_link(token, reply.url)) if is_link else token)

    def _read_removed(self, reply: Reply) -> list[str]:
        items = self._read("removed", reply)
        if not isinstance(items, list | None):
            raise SupplierError(f"{self.kind}.cursor.removed does not select an array. Point it at a list of SKUs.")
        skus = []
        for item in items or ():
            with suppress(BadRecordError):  # No stored product can have such a SKU.
                skus.append(parse_identifier(select(self._sku, item) if isinstance(item, dict) else item, "sku"))
        return skus

    def _drop_tombstones(self, records: Iterable[Any], removed: list[str]) -> Iterable[Any]:
        """With `removed: "items[?deleted]"`, what is gone is among the records."""
        if not removed or not str(getattr(self._cursor, "removed", "")).startswith((f"{self._endpoint.records}[", "[")):
            return records
        gone = set(removed)
        return [record for record in records if str(pick(record, self._sku.text)).strip() not in gone]

    def _find_newest_date(self, records: Iterable[Any]) -> str | None:
        if not isinstance(self._cursor, IsoDateCursorSettings):
            return None
        field = compile_expression(self._cursor.field)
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
            return text and compile_expression(text).search(reply.document)
        except ValueError as error:
            raise SupplierError(f"{error}. Check {self.kind}.cursor.{key}.") from None


def _lay_over(body: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """A dotted name, such as `paging.page`, goes into a nested object."""
    body = dict(body)
    for name, value in values.items():
        key, dot, rest = name.partition(".")
        inner = body.get(key)
        body[key] = _lay_over(inner if isinstance(inner, dict) else {}, {rest: value}) if dot else value
    return body
