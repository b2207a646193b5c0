"""Finds the records in a declared endpoint's reply, and tells an error from an empty page."""

import re
from collections.abc import Callable
from typing import Any

from resources.errors import BadReplyError
from resources.formats.documents import Document, Keys, Records, read_document
from resources.formats.expressions import Expression, compile_expression
from resources.http.replies import Body, Reply, find_complaint, format_complaint
from resources.sources.rest.step_settings import Request

NO_CONTENT = 204
_NO_NEWS = re.compile(r"(?i)[\d\W_TZ]*|ok|success|true|false")
ACCEPTS = {"json": {}, "xml": {"Accept": "application/xml, text/xml"}}


def read_body(request: Request, body: Body, stream_at: Keys | None = None) -> Document:
    """Raises if the block's `error` is met."""
    document = read_document(body.file, body.size, stream_at, request.format, request.encoding, may_cut=True)
    if request.error and (error := _search(compile_expression(request.error), document.value)):
        raise BadReplyError(f"reports an error: {format_complaint(error)}.")
    return document


def check_complaint(request: Request, document: Any, *, has_data: bool) -> str | None:
    """The default rule, which `error` replaces. Returns an error that came beside data, which is then only noted."""
    is_xml_root = request.format == "xml" and isinstance(document, dict)
    complaint = None if request.error else find_complaint(document)
    if is_xml_root and not (complaint or request.error):
        complaint = find_complaint(next(iter(document.values())))
    if complaint and not has_data:
        raise BadReplyError("reports an error in place of records. If that is no error, set `error`.")
    if complaint and isinstance(document.get("errors"), list) and isinstance(document.get("data"), dict):
        # GraphQL puts null wherever an error struck, which would pass for a price that was withdrawn.
        raise BadReplyError(f"is a partial GraphQL reply: {complaint}. To store such replies, set `error`.")
    return complaint


class RecordReader:
    """`is_record` tells a lone record from any other object. With `is_keyed`, an object is records by their keys."""

    def __init__(self, request: Request, records: str, is_record: Callable[[Any], bool], *, is_keyed: bool) -> None:
        self._request = request
        self._records = Expression(records, is_for_xml=request.format == "xml")
        self._is_record = is_record
        self._is_keyed = is_keyed

    def read(self, body: Body, *, may_stream: bool) -> Reply:
        """If there is nothing where the records should be, the reply has none, and the caller judges that."""
        document = read_body(self._request, body, self._records.keys if may_stream else None)
        selected = _search(self._records, document.value)
        is_whole_reply = isinstance(selected, dict) and selected is document.value
        records = document.take_list(selected) or self._take_others(selected, document.value)
        has_data = bool(records and records.count) and not is_whole_reply
        complaint = check_complaint(self._request, document.value, has_data=has_data)
        if records is None and selected is not None:
            raise BadReplyError(f"has no array at `{self._records.text}`. Check `records`.")
        return body.as_reply(document.value, records, complaint)

    def _take_others(self, selected: Any, document: Any) -> Records | None:
        if isinstance(selected, dict) and self._is_record(selected):
            return Records.of([selected])
        if isinstance(selected, dict) and self._is_keyed:
            return Records.of([{"key": key, "value": value} for key, value in selected.items()])
        if isinstance(selected, str) and self._request.format == "xml" and self._is_record(selected):
            return Records.of([selected])
        if selected is None and self._request.format == "xml" and self._has_empty_parent(document):
            return Records.of([])
        return None

    def _has_empty_parent(self, document: Any) -> bool:
        """XML has no empty list, only an element without children. One that lists others is a mistake in `records`."""
        parent = document
        for key in (self._records.keys or ())[:-1]:
            if not isinstance(parent, dict) or key not in parent:
                return False
            parent = parent[key]
        children = parent.values() if isinstance(parent, dict) else [parent]
        if parent is document or isinstance(parent, str) or any(isinstance(child, list) for child in children):
            return False
        if not self._request.error and _has_words(parent):
            raise BadReplyError(
                f"has words, and no records at `{self._records.text}`. If such a reply is an empty list, set `error` "
                "to what marks a failure."
            )
        return True


def _has_words(element: Any) -> bool:
    """Whether a child says more than a number, a date or that all is well. Attributes only describe the list."""
    if isinstance(element, dict):
        return any(_has_words(child) for name, child in element.items() if not name.startswith("@"))
    return element is not None and not _NO_NEWS.fullmatch(str(element))


def _search(expression: Expression, document: Any) -> Any:
    try:
        return expression.search(document)
    except ValueError as error:
        raise BadReplyError(f"cannot be read: {error}.") from None
