"""One declared list: asks for a page, and works out what the reply says about the next, and about removals."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

from resources.cursors.boundary import EMPTY_LAST_PAGE, Fact, PageBoundary, PageMarker
from resources.errors import BadRecordError, BadReplyError, RequestRefusedError, SupplierError
from resources.formats.expressions import Expression, compile_expression, pick
from resources.formats.xml import as_list
from resources.http.client import HttpClient
from resources.http.pacing import Retry
from resources.http.replies import ACCEPT_HEADERS, NO_CONTENT, Body, ReplyReader
from resources.sources.connector import Context, FetchResult, mark_page
from resources.sources.rest.paging import DeclaredReply, build_paging
from resources.sources.rest.step_settings import Endpoint
from resources.sources.values import parse_identifier

_ReadKey = Callable[[Any], Any]

_CURSOR_EXPRESSIONS = ("next", "revision", "removed", "total", "total_pages", "has_more")
_STATUSES_PAST_THE_END = (400, 404, 416, 422)


class Listing:
    def __init__(
        self, http: HttpClient, context: Context, endpoint: Endpoint, where: str, read_key: _ReadKey, *, is_keyed: bool
    ) -> None:
        """`where` is its place in the config. `read_key` gives a record's SKU, or whatever else it is known by."""
        self._endpoint = endpoint
        self._where = where
        self._http = http
        self._secrets = context.credential.secrets
        self._read_key = read_key
        self._records = Expression(endpoint.records, is_for_xml=endpoint.format == "xml")
        self._paging = build_paging(endpoint.cursor, context.source.timezone, keeps_types=endpoint.pages_in_body)
        self.strategy = self._paging.strategy
        # An expression such as `items[-1].id` may read the records, which a streamed reply does not hold.
        texts = [endpoint.error, *(getattr(endpoint.cursor, key, None) for key in _CURSOR_EXPRESSIONS)]
        are_plain = all(compile_expression(text).keys for text in texts if text)
        self._reader = ReplyReader(
            format=endpoint.format,
            encoding=endpoint.encoding,
            error=endpoint.error,
            may_stream=are_plain and not (endpoint.format == "xml" and any(texts)),
            may_cut=True,
            left_out_as=(None,),
            is_record=self._is_record,
            is_keyed=is_keyed,
        )
        self._has_answered = False

    def describe_end(self) -> str:
        cursor = self._endpoint.cursor
        ends = [f"when `{cursor.has_more}` is false"] if cursor.has_more else []
        ends += [self._paging.describe_end(), *(f"at status {status}" for status in cursor.end_statuses)]
        if total := cursor.total or cursor.total_header:
            check = f"The records that came are checked against `{total}`."
        elif pages := cursor.total_pages or cursor.total_pages_header:
            check = f"The pages that came are checked against `{pages}`. With `total`, skipped records would show too."
        else:
            check = "It has no `total`, so a record that is skipped between two pages would not show."
        return f"It ends {', or '.join(ends)}. {check}"

    def fetch(self, boundary: PageBoundary, endpoint: Endpoint | None = None) -> FetchResult:
        """`endpoint` is the listing's own, with its placeholders filled in."""
        endpoint = endpoint or self._endpoint
        asked = replace(boundary, token=self._reveal(boundary.token), revision=self._reveal(boundary.revision))
        paging = self._paging.build_params(asked)
        if self._paging.follows_links and asked.token:
            url = self._http.resolve_link(asked.token)
        else:
            url = self._http.build_url(endpoint.path, endpoint.params | ({} if endpoint.pages_in_body else paging))
        end_statuses = tuple(endpoint.cursor.end_statuses) if boundary.page_number > 1 else ()
        try:
            reply = self._http.send(
                url,
                partial(self._read_reply, boundary=boundary),
                method=endpoint.method.upper(),
                json=_lay_over(endpoint.body or {}, paging) if endpoint.pages_in_body else endpoint.body,
                headers=ACCEPT_HEADERS[endpoint.format],
                answer_statuses=end_statuses,
                retry=Retry.ONLY_THROTTLING if boundary.is_scroll else Retry.ANY_FAULT,
            )
        except RequestRefusedError as refusal:
            raise self._suggest_end_status(refusal, boundary) from None
        result = self._read_blank(reply, boundary) if isinstance(reply, int) else self._read_page(reply, boundary)
        self._has_answered = True
        return result

    def _read_reply(self, body: Body, boundary: PageBoundary) -> DeclaredReply | int:
        """The status alone, if that is all that the reply has to say."""
        if body.status == NO_CONTENT or body.status in self._endpoint.cursor.end_statuses:
            return body.status
        reply = DeclaredReply(self._reader.read(body, self._records), self._endpoint.cursor, self._where)
        if not (reply.reply.has_records or self._says_end(reply, boundary)):
            raise BadReplyError(
                f"has no array at `{self._endpoint.records}`. Check `records`. If the supplier leaves an empty list "
                f'out, set {self._where}.cursor.has_more, or write records: "{self._endpoint.records} || `[]`".'
            )
        return reply

    def _says_end(self, reply: DeclaredReply, boundary: PageBoundary) -> bool:
        """A missing list is as likely an error as an empty page, so something else must say which."""
        total = reply.read_total("total", is_required=False)
        is_all_read = total is not None and boundary.offset >= max(total, boundary.total_records or 0)
        return is_all_read or reply.read_has_more() is False or self._paging.says_end(reply)

    def _read_blank(self, status: int, boundary: PageBoundary) -> FetchResult:
        if status == NO_CONTENT:
            return FetchResult((), PageMarker(record_count=0))
        if boundary.is_numbered or self._has_answered:
            return FetchResult((), EMPTY_LAST_PAGE)
        return FetchResult((), EMPTY_LAST_PAGE.with_fact(Fact.SAVED_TOKEN_REFUSED, status=status))

    def _read_page(self, reply: DeclaredReply, boundary: PageBoundary) -> FetchResult:
        records, removed = _separate_removals(reply, self._endpoint.records, self._read_key)
        is_first_filled = boundary.page_number == 1 and bool(reply.reply.record_count)
        has_more = reply.read_has_more()
        marker = mark_page(
            reply.reply,
            removed_count=len(removed),
            total_pages=reply.read_total("total_pages", is_required=is_first_filled),
            total_records=reply.read_total("total", is_required=is_first_filled),
            is_last=None if has_more is None else not has_more,
        )
        if is_first_filled and reply.name("has_more") and has_more is None:
            marker = marker.with_fact(Fact.HAS_MORE_MISSING, expression=reply.name("has_more"), where=self._where)
        marker = self._paging.read(reply, boundary, marker)
        is_spent = marker.next_token == self._reveal(boundary.token) and not marker.record_count
        if boundary.token and is_spent and boundary.page_number == 2 and not self._has_answered:
            marker = marker.with_fact(Fact.SAVED_TOKEN_SPENT)
        token = None if marker.is_last else marker.next_token
        if token and self._paging.follows_links:
            token = str(self._http.resolve_link(token, reply.reply.url))
        marker = replace(marker, next_token=self._conceal(token), revision=self._conceal(marker.revision))
        return FetchResult(records, marker, removed)

    def _suggest_end_status(self, refusal: RequestRefusedError, boundary: PageBoundary) -> RequestRefusedError:
        if boundary.page_number == 1 or refusal.status not in _STATUSES_PAST_THE_END:
            return refusal
        remedy = f"If that is how this API ends a list, set {self._where}.cursor.end_statuses to [{refusal.status}]."
        return RequestRefusedError(f"{refusal} {remedy}", refusal.status, refusal.body)

    def _is_record(self, value: Any) -> bool:
        with suppress(BadRecordError):
            return isinstance(self._read_key(value), str | int | Decimal)
        return False

    def _conceal(self, text: str | None) -> str | None:
        return text and self._secrets.conceal(text)

    def _reveal(self, text: str | None) -> str | None:
        return text and self._secrets.reveal(text)


def _lay_over(body: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """A dotted name, such as `paging.page`, goes into a nested object."""
    body = dict(body)
    for name, value in values.items():
        key, dot, rest = name.partition(".")
        inner = body.get(key)
        body[key] = _lay_over(inner if isinstance(inner, dict) else {}, {rest: value}) if dot else value
    return body


def _separate_removals(reply: DeclaredReply, records_at: str, read_sku: _ReadKey) -> tuple[Iterable[Any], list[str]]:
    """The records to store, and the SKUs to retire."""
    selected = reply.read("removed")
    removed = _read_skus(selected, read_sku)
    if not (removed or isinstance(selected, list | None)):
        raise SupplierError(f"{reply.where}.cursor.removed does not select an array. Point it at a list of SKUs.")
    entries = _split_entries(reply.reply.document, reply.name("removed") or "") if removed else []
    if not any(pick(entry, records_at) for entry in entries):
        return reply.reply.records, removed
    # One list holds both, as with `removed: "items[?deleted]"`. For each SKU, the later entry stands.
    gone: set[str] = set()
    kept: list[Any] = []
    settled: set[str] = set()
    for entry in reversed(entries):
        if notices := _read_skus(pick(entry, reply.name("removed") or ""), read_sku):
            gone.update(set(notices) - settled)
            continue
        for record in reversed(pick(entry, records_at) or ()):
            skus = _read_skus([record], read_sku)
            if not gone.intersection(skus):
                kept.append(record)
                settled.update(skus)
    return kept[::-1], sorted(gone)


def _split_entries(document: Any, removed_at: str) -> list[Any]:
    """The list that the expression filters, as a reply of its own for each entry."""
    path, bracket, _ = removed_at.partition("[")
    with suppress(ValueError):
        keys = compile_expression(path.strip() or "@").keys
        if bracket and keys is not None and isinstance(entries := pick(document, path.strip() or "@"), list):
            return [_nest(keys, [entry]) for entry in entries]
    return []


def _nest(keys: tuple[str, ...], value: Any) -> Any:
    return {keys[0]: _nest(keys[1:], value)} if keys else value


def _read_skus(selected: Any, read_sku: _ReadKey) -> list[str]:
    skus = []
    for item in as_list(selected):
        with suppress(BadRecordError):  # No stored product can have such a SKU.
            skus.append(parse_identifier(read_sku(item) if isinstance(item, dict) else item, "sku"))
    return skus
