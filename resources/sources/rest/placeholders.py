"""Puts a parent's or a record's values into a request, where they stay values."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, TypeVar
from urllib.parse import quote

from resources.errors import BadRecordError
from resources.formats.json_stream import encode_loosely
from resources.sources.rest.step_settings import PLACEHOLDER, Request
from resources.sources.values import UNSTORABLE

_Request = TypeVar("_Request", bound=Request)
_BARE_WORD = re.compile(r"[\w.,-]+")


def fill(request: _Request, values: Mapping[str, Any]) -> _Request:
    """`values` has `each`, `record` or both. Raises `BadRecordError` if a placeholder selects nothing."""
    path = PLACEHOLDER.sub(lambda match: _format_for_path(match, values), request.path)
    params, body = _fill_within(request.params, values, keeps_types=False), _fill_within(request.body, values)
    return request.model_copy(update={"path": path, "params": params, "body": body})


def identify(request: Request) -> str:
    return encode_loosely([request.method, request.path, request.params, request.body])


def _fill_within(value: Any, values: Mapping[str, Any], *, keeps_types: bool = True, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _fill_within(item, values, keeps_types=keeps_types, key=name) for name, item in value.items()}
    if isinstance(value, list):
        return [_fill_within(item, values, keeps_types=keeps_types) for item in value]
    if not isinstance(value, str):
        return value
    if keeps_types and (whole := PLACEHOLDER.fullmatch(value)) and whole["name"] in values:
        return _select(whole, values)
    is_graphql = keeps_types and key == "query" and "{" in PLACEHOLDER.sub("", value)
    return PLACEHOLDER.sub(lambda match: _format_for_text(match, values, is_graphql=is_graphql), value)


def _format_for_path(match: re.Match[str], values: Mapping[str, Any]) -> str:
    if match["name"] not in values:
        return match[0]
    escaped = (quote(_escape(text, match), safe="") for text in _list_texts(match, values))
    return ",".join(text.replace(".", "%2E") if text in (".", "..") else text for text in escaped)


def _format_for_text(match: re.Match[str], values: Mapping[str, Any], *, is_graphql: bool) -> str:
    if match["name"] not in values:
        return match[0]
    text = ",".join(_list_texts(match, values))
    if is_graphql and _find_open_quote(match) != '"' and not _BARE_WORD.fullmatch(text):
        raise BadRecordError(f"{match[0]} would become part of the query's code. Pass it in `variables`.")
    return _escape(text, match)


def _escape(text: str, match: re.Match[str]) -> str:
    """A value must not close the quotes that it stands in, as in GraphQL's "…" or OData's '…'."""
    match _find_open_quote(match):
        case '"':
            return json.dumps(text, ensure_ascii=False)[1:-1]
        case "'":
            return text.replace("'", "''")
    return text


def _find_open_quote(match: re.Match[str]) -> str | None:
    before, after = match.string[: match.start()], match.string[match.end() :]
    return next((mark for mark in "\"'" if before.count(mark) % 2 and mark in after), None)


def _list_texts(match: re.Match[str], values: Mapping[str, Any]) -> list[str]:
    selected = _select(match, values)
    items = selected if isinstance(selected, list) else [selected]
    if not items or not all(isinstance(item, str | int | float | Decimal) for item in items):
        raise BadRecordError(f"{match[0]} is not text or a number. Name one of its keys, as in {{{match['name']}.id}}.")
    texts = [str(item).lower() if isinstance(item, bool) else str(item) for item in items]
    if any(map(UNSTORABLE.search, texts)):
        raise BadRecordError(f"{match[0]} holds a NUL or a lone surrogate, so it cannot be sent.")
    return texts


def _select(match: re.Match[str], values: Mapping[str, Any]) -> Any:
    value = values[match["name"]]
    for key in match["keys"].split(".")[1:]:
        value = value.get(key) if isinstance(value, dict) else None
    if value is None or value == "":
        raise BadRecordError(f"{match[0]} is missing or empty.")
    return value
