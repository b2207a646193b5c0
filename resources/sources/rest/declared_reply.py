"""Reads what a `cursor` block points at in a reply."""

from dataclasses import dataclass
from typing import Any

from resources.errors import SupplierError
from resources.formats.expressions import compile_expression
from resources.http.reply import Reply
from resources.sources.connector import parse_total
from resources.sources.rest.cursor_settings import CommonCursorSettings

_YES = {"true", "1", "y", "yes"}
_NO = {"false", "0", "n", "no"}
_POINTS_ONWARD = {
    *("next", "nextpage", "nextcursor", "nexttoken", "nextpagetoken", "nexturl", "nextlink", "nextpageurl"),
    *("odatanextlink", "hasmore", "hasnext", "hasnextpage", "xnextpage", "xnexttoken", "xnextcursor"),
}
_ENVELOPE_DEPTH = 4


@dataclass(frozen=True)
class DeclaredReply:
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
        """A member or a header that seems to lead to another page. It is only ever used to warn."""
        headers = {name: self.reply.headers[name] for name in self.reply.headers}
        return _find_pointer(self.reply.document, _ENVELOPE_DEPTH) or _find_pointer(headers, 1)


def _find_pointer(value: Any, depth: int) -> str | None:
    if not (depth and isinstance(value, dict)):
        return None
    for key, item in value.items():
        if "".join(filter(str.isalpha, key.lower())) in _POINTS_ONWARD and item and str(item).lower() not in _NO:
            return str(key)
        if inner := _find_pointer(item, depth - 1):
            return f"{key}.{inner}"
    return None
