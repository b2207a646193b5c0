"""The ways of paging that `cursor` declares: what is sent for a boundary, and what is read from the reply."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import timedelta, tzinfo
from decimal import Decimal
from typing import Any

from resources.cursors.boundary import Fact, PageBoundary, PageMarker
from resources.cursors.strategies import (
    CursorStrategy,
    IsoDateStrategy,
    OpaqueStrategy,
    PageOffsetStrategy,
    RevisionStrategy,
    ScrollStrategy,
)
from resources.errors import SupplierError
from resources.formats.dates import find_newest, format_date, parse_date
from resources.formats.expressions import compile_expression, pick
from resources.formats.json import DECODER, encode
from resources.http.replies import Reply
from resources.sources.connector import parse_total
from resources.sources.rest.cursor_settings import (
    CommonCursorSettings,
    CountingKeys,
    CursorSettings,
    IsoDateCursorSettings,
    OpaqueCursorSettings,
    PageOffsetCursorSettings,
    RevisionCursorSettings,
    TokenKeys,
)
from resources.sources.values import UNSTORABLE

_YES = {"true", "1", "y", "yes"}
_NO = {"false", "0", "n", "no"}
_POINTS_ONWARD = {
    *("next", "nextpage", "nextcursor", "nexttoken", "nextpagetoken", "nexturl", "nextlink", "nextpageurl"),
    *("odatanextlink", "hasmore", "hasnext", "hasnextpage", "xnextpage", "xnexttoken", "xnextcursor"),
}
_ENVELOPE_DEPTH = 4

# A cursor holds text. This prefix marks a token or a revision whose JSON type that text would not tell.
_TYPED = "json:"
_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class DeclaredReply:
    """A reply, read by the keys of a `cursor` block, such as `total` or `next`."""

    reply: Reply
    cursor: CommonCursorSettings
    where: str
    """The listing's place in the config, such as `catalog`."""

    def name(self, key: str) -> str | None:
        """The key's expression, or its header. None if the block has neither."""
        found: str | None = getattr(self.cursor, key, None) or getattr(self.cursor, f"{key}_header", None)
        return found

    def read(self, key: str) -> Any:
        if header := getattr(self.cursor, f"{key}_header", None):
            return self.reply.headers.get(header)
        text = getattr(self.cursor, key, None)
        try:
            return text and compile_expression(text).search(self.reply.document)
        except ValueError as error:
            raise SupplierError(f"{error}. Check {self.where}.cursor.{key}.") from None

    def is_present(self, key: str) -> bool | None:
        """Whether the reply has that member, even if it is null. None if the expression is no plain path."""
        if header := getattr(self.cursor, f"{key}_header", None):
            return header in self.reply.headers
        keys, value = compile_expression(getattr(self.cursor, key)).keys, self.reply.document
        for name in keys or ():
            if not isinstance(value, dict) or name not in value:
                return False
            value = value[name]
        return None if keys is None else True

    def refuse(self, key: str) -> SupplierError:
        return SupplierError(f"The reply has no single value at `{self.name(key)}`. Check {self.where}.cursor.{key}.")

    def read_total(self, key: str, *, is_required: bool) -> int | None:
        value = self.read(key)
        if isinstance(value, dict | list) or (is_required and self.name(key) and value in (None, "")):
            raise self.refuse(key)
        return parse_total(None if value is False else value, key)

    def read_has_more(self) -> bool | None:
        value = self.read("has_more")
        if value is None:
            return None
        if str(value).lower() not in _YES | _NO:
            raise SupplierError(
                f"`{self.name('has_more')}` is neither true nor false. Check {self.where}.cursor.has_more. "
                'A comparison will do, as in "next != null".'
            )
        return str(value).lower() in _YES

    def find_pointer_onward(self) -> str | None:
        """A member or a header that seems to lead to another page. It is never followed."""
        headers = {name: self.reply.headers[name] for name in self.reply.headers}
        return _find_pointer(self.reply.document, _ENVELOPE_DEPTH) or _find_pointer(headers, 1)


class Paging(ABC):
    strategy: CursorStrategy
    follows_links = False
    """Whether a boundary's token is the address of its page."""

    @abstractmethod
    def build_params(self, boundary: PageBoundary) -> dict[str, Any]:
        """The boundary as the API's parameters."""

    @abstractmethod
    def read(self, reply: DeclaredReply, boundary: PageBoundary, marker: PageMarker) -> PageMarker:
        """Adds to `marker`, which has the count and the totals, whatever leads to the next page."""

    @abstractmethod
    def describe_end(self) -> str:
        """The rest of the sentence "It ends ..."."""

    def says_end(self, reply: DeclaredReply) -> bool:
        """Whether a reply with no list of records says, in so many words, that there is no next page."""
        return False


def build_paging(cursor: CursorSettings, timezone: tzinfo, *, keeps_types: bool) -> Paging:
    """`keeps_types` is for a cursor that goes into a JSON body, where 7 and "7" differ."""
    match cursor:
        case PageOffsetCursorSettings():
            return _Counted(cursor, cursor.param)
        case OpaqueCursorSettings():
            return _Tokens(cursor, cursor.param, keeps_types)
        case IsoDateCursorSettings() if cursor.page_param or cursor.offset_param:
            return _SinceDate(cursor, _Counted(cursor, cursor.page_param), timezone)
        case IsoDateCursorSettings():
            return _SinceDate(cursor, _Tokens(cursor, cursor.token_param, keeps_types), timezone)
        case RevisionCursorSettings():
            return _Revisions(cursor, keeps_types)


class _Counted(Paging):
    def __init__(self, keys: CountingKeys, page_param: str | None) -> None:
        self._keys = keys
        self._page_param = page_param
        self.strategy = PageOffsetStrategy(by_offset=not page_param)

    def build_params(self, boundary: PageBoundary) -> dict[str, Any]:
        if self._page_param:
            return {self._page_param: boundary.page_number - 1 + self._keys.first_page}
        return {str(self._keys.offset_param): boundary.offset + self._keys.first_offset}

    def read(self, reply: DeclaredReply, boundary: PageBoundary, marker: PageMarker) -> PageMarker:
        return marker

    def describe_end(self) -> str:
        return "at an empty page"


class _Tokens(Paging):
    def __init__(self, keys: TokenKeys, param: str | None, keeps_types: bool) -> None:
        self._place = keys.next or keys.next_header
        self._is_scroll = keys.same_token
        self._param = param
        self._keeps_types = keeps_types and bool(param)
        self.follows_links = not param
        self.strategy = ScrollStrategy() if keys.same_token else OpaqueStrategy()

    def build_params(self, boundary: PageBoundary) -> dict[str, Any]:
        if not (self._param and boundary.token):
            return {}
        return {self._param: _restore(boundary.token) if self._keeps_types else boundary.token}

    def read(self, reply: DeclaredReply, boundary: PageBoundary, marker: PageMarker) -> PageMarker:
        value = reply.read("next") if self._place else reply.reply.next_link
        says_more = marker.is_last is False
        if value or (says_more and value == 0 and value is not False):
            is_typed = self._keeps_types and (not isinstance(value, str) or value.startswith(_TYPED))
            return replace(marker, next_token=_keep_type(value) if is_typed else _as_text(reply, "next", value))
        if says_more:
            raise SupplierError(
                f"`{reply.name('has_more')}` says that there is more, but nothing at `{self._place or 'Link'}` "
                f"leads to it. Check {reply.where}.cursor.next."
            )
        is_sudden_end = boundary.page_number == 1 and marker.record_count and marker.is_last is None
        return self._report_sudden_end(reply, marker) if is_sudden_end else marker

    def _report_sudden_end(self, reply: DeclaredReply, marker: PageMarker) -> PageMarker:
        """A first page that names no next one may be the whole list, or the config may look in the wrong place."""
        if self._place and reply.is_present("next") is not False:
            return marker
        problem = f"`{self._place}` matched nothing" if self._place else "The reply has no Link header"
        if pointer := reply.find_pointer_onward():
            return marker.with_fact(Fact.NEXT_ELSEWHERE, problem=problem, pointer=pointer, where=reply.where)
        fact = Fact.NEXT_MISSING_AT_TOTAL if marker.total_records == marker.record_count else Fact.NEXT_MISSING
        return marker.with_fact(fact, problem=problem, where=reply.where) if self._place else marker

    def says_end(self, reply: DeclaredReply) -> bool:
        return bool(self._place and reply.is_present("next") and not reply.read("next"))

    def describe_end(self) -> str:
        end = f"when `{self._place}` gives nothing" if self._place else "when the Link header has no next page"
        return f"at an empty page, or {end}" if self._is_scroll else end


class _SinceDate(Paging):
    def __init__(self, cursor: IsoDateCursorSettings, inner: Paging, timezone: tzinfo) -> None:
        self._cursor = cursor
        self._inner = inner
        self._timezone = timezone
        self.follows_links = inner.follows_links
        overlap = timedelta(seconds=cursor.overlap_seconds)
        self.strategy = IsoDateStrategy(inner.strategy, overlap=overlap, timezone=timezone)

    def build_params(self, boundary: PageBoundary) -> dict[str, Any]:
        since: str | int | None = boundary.high_watermark
        if boundary.high_watermark and self._cursor.date_format:
            since = format_date(parse_date(boundary.high_watermark, self._timezone), self._cursor.date_format)
        return self._inner.build_params(boundary) | ({} if since is None else {self._cursor.param: since})

    def read(self, reply: DeclaredReply, boundary: PageBoundary, marker: PageMarker) -> PageMarker:
        dates = (pick(record, self._cursor.field) for record in reply.reply.records)
        newest = find_newest(dates, self._timezone, self._cursor.date_format)
        if marker.record_count and not newest:
            marker = marker.with_fact(Fact.DATE_MISSING, expression=self._cursor.field, where=reply.where)
        return self._inner.read(reply, boundary, replace(marker, newest_date=newest))

    def says_end(self, reply: DeclaredReply) -> bool:
        return self._inner.says_end(reply)

    def describe_end(self) -> str:
        return self._inner.describe_end()


class _Revisions(Paging):
    """A revision that looks like a whole number is one, unless it is marked as text."""

    def __init__(self, cursor: RevisionCursorSettings, keeps_types: bool) -> None:
        self._cursor = cursor
        self._keeps_types = keeps_types
        self.strategy = RevisionStrategy()

    def build_params(self, boundary: PageBoundary) -> dict[str, Any]:
        if not boundary.revision:
            return {}
        return {self._cursor.param: self._restore(boundary.revision) if self._keeps_types else boundary.revision}

    def read(self, reply: DeclaredReply, boundary: PageBoundary, marker: PageMarker) -> PageMarker:
        value = reply.read("revision")
        if value is None or value is False or value == "":
            if marker.record_count or marker.removed_count:
                raise reply.refuse("revision")
            return marker
        if not self._keeps_types:
            return replace(marker, revision=_as_text(reply, "revision", value))
        text = str(value)
        is_plain = isinstance(value, str | int) and not text.startswith(_TYPED) and self._restore(text) == value
        return replace(marker, revision=text if is_plain else _keep_type(value))

    def says_end(self, reply: DeclaredReply) -> bool:
        return reply.read("revision") is not None

    def describe_end(self) -> str:
        return f"when `{self._cursor.revision}` stands still"

    @staticmethod
    def _restore(text: str) -> Any:
        return int(text) if _WHOLE_NUMBER.fullmatch(text) else _restore(text)


def _find_pointer(value: Any, depth: int) -> str | None:
    if not (depth and isinstance(value, dict)):
        return None
    for key, item in value.items():
        if "".join(filter(str.isalpha, key.lower())) in _POINTS_ONWARD and item and str(item).lower() not in _NO:
            return str(key)
        if inner := _find_pointer(item, depth - 1):
            return f"{key}.{inner}"
    return None


def _as_text(reply: DeclaredReply, key: str, value: Any) -> str:
    if isinstance(value, dict | list | bool) or UNSTORABLE.search(str(value)):
        raise reply.refuse(key)
    return f"{value:f}" if isinstance(value, Decimal) else str(value)  # `str` would make 0.0000001 into 1E-7.


def _keep_type(value: Any) -> str:
    return _TYPED + encode(value).decode()


def _restore(text: str) -> Any:
    return DECODER.decode(text.removeprefix(_TYPED)) if text.startswith(_TYPED) else text
