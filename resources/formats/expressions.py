"""JMESPath expressions, which pick values out of a supplier's JSON."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

# JMESPath wants quotes around `Артикул` or `unit-price`, though neither could mean anything else.
_BARE_KEY = re.compile(r"\w[\w -]*")


class Expression:
    """A compiled expression. `keys` is set when it is a plain path such as `maker.name` or `@`."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            self._compiled = jmespath.compile(f'"{text}"' if _BARE_KEY.fullmatch(text) else text)
        except (JMESPathError, RecursionError):
            raise ValueError(
                "is not a JMESPath expression. Write a key such as `title`, a path such as `maker.name`, "
                "or '\"Ед.изм\"' for a key with unusual characters"
            ) from None
        self.keys = _find_plain_keys(self._compiled.parsed)

    def search(self, value: Any) -> Any:
        """The selected value, or None. Raises ValueError if a function meets a value it cannot take."""
        if self.keys is None:
            try:
                return self._compiled.search(value)
            except (JMESPathError, TypeError):
                raise ValueError(f"`{self.text}` does not fit the types in this JSON") from None
        for key in self.keys:
            if not isinstance(value, dict):
                return None
            value = value.get(key)
        return value


compile_expression = cache(Expression)


def pick(value: Any, expression: str) -> Any:
    """What the expression selects, or None if the JSON has another shape."""
    with suppress(ValueError):
        return compile_expression(expression).search(value)
    return None


def _find_plain_keys(node: Any) -> tuple[str, ...] | None:
    if node["type"] == "current":
        return ()
    if node["type"] == "field":
        return (node["value"],)
    if node["type"] == "subexpression" and all(child["type"] == "field" for child in node["children"]):
        return tuple(child["value"] for child in node["children"])
    return None
