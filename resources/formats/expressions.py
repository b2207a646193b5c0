"""JMESPath expressions, which pick values out of a supplier's JSON.

The library knows only integers and binary floats, so its functions are taught decimals here.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Context, Decimal, InvalidOperation, localcontext
from functools import cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature
from jmespath.visitor import TreeInterpreter

# Far more digits than a stored number may have, so that sums are exact.
_WIDE = Context(prec=200)
_MAX_EXPONENT = 1000

# JMESPath wants quotes around `Артикул` or `unit-price`, though neither could mean anything else.
_BARE_KEY = re.compile(r"\w[\w -]*")
_TOKEN = re.compile(
    r"""
      "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'
    | `(?P<literal>(?:\\.|[^`\\])*)`
    | (?P<words>[\w№\u0300-\u036f]+(?:[ -][\w№\u0300-\u036f]+)*)
    """,
    re.VERBOSE | re.DOTALL,
)
_FRACTION = re.compile(r"\d[.eE][\d+-]")
# The first child of each of these nodes must give a list.
_LIST_NODES = ("index_expression", "projection", "filter_projection", "flatten")
_PATH_NODES = (*_LIST_NODES, "subexpression", "value_projection", "pipe")


class ExactFunctions(Functions):
    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        with localcontext(_WIDE):
            return super().call_function(function_name, resolved_args)

    def _get_allowed_pytypes(self, types: Any) -> Any:
        allowed, allowed_in_arrays = super()._get_allowed_pytypes(types)  # type: ignore[misc]
        return _with_decimal(allowed), [_with_decimal(names) for names in allowed_in_arrays]

    def _convert_to_jmespath_type(self, name: str) -> Any:
        return "number" if name == "Decimal" else super()._convert_to_jmespath_type(name)  # type: ignore[misc]

    @signature({"types": []})
    def _func_type(self, value: Any) -> Any:
        return self._convert_to_jmespath_type("str" if isinstance(value, str) else type(value).__name__)

    @signature({"types": ["array-number"]})
    def _func_sum(self, numbers: list[Any]) -> Any:
        return sum(Decimal(str(number)) if isinstance(number, float) else number for number in numbers)

    @signature({"types": ["array-number"]})
    def _func_avg(self, numbers: list[Any]) -> Decimal | None:
        return Decimal(self._func_sum(numbers)) / len(numbers) if numbers else None

    @signature({"types": []})
    def _func_to_number(self, value: Any) -> Decimal | int | None:
        if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
            return None
        try:
            number = Decimal(str(value))
        except InvalidOperation:
            return None
        if not number.is_finite() or abs(number.adjusted()) > _MAX_EXPONENT:
            raise ValueError("not a number that can be stored")
        return int(number) if number.as_tuple().exponent == 0 else number

    @signature({"types": []})
    def _func_to_string(self, value: Any) -> str:
        return value if isinstance(value, str) else _to_json(value)

    @signature({"types": ["string"]})
    def _func_exact_literal(self, text: str) -> Any:
        """Stands in for a literal, in which the library would read a fraction as a float."""
        return _parse_literal(text)


def _with_decimal(type_names: Any) -> list[str]:
    return [*type_names, "Decimal"] if "float" in type_names else list(type_names)


@cache
def _parse_literal(text: str) -> Any:
    return json.loads(text, parse_float=Decimal)


def _to_json(value: Any) -> str:
    if isinstance(value, Decimal):
        return re.sub(r"\.0+$", "", format(value, "f"))  # 10001.0 is 10001, as it is in a SKU.
    if isinstance(value, list):
        return "[" + ",".join(map(_to_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{_to_json(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, default=str)


class XmlFunctions(ExactFunctions):
    """XML cannot tell one element from a list of one."""

    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        parameters = self.FUNCTION_TABLE.get(function_name, {}).get("signature", ())
        arguments = list(resolved_args)
        for place, parameter in enumerate(parameters[: len(arguments)]):
            if parameter["types"] and all(name.startswith("array") for name in parameter["types"]):
                arguments[place] = self._func_as_list(arguments[place])
        return super().call_function(function_name, arguments)

    @signature({"types": []})
    def _func_as_list(self, value: Any) -> Any:
        return value if value is None or isinstance(value, list) else [value]


_FOR_JSON = TreeInterpreter(jmespath.Options(custom_functions=ExactFunctions()))
_FOR_XML = TreeInterpreter(jmespath.Options(custom_functions=XmlFunctions()))


class Expression:
    """A compiled expression. `keys` is set when it is a plain path such as `maker.name` or `@`."""

    def __init__(self, text: str, *, is_for_xml: bool = False) -> None:
        """In XML, a lone element counts as a list of one wherever the expression needs a list."""
        self.text = text
        standard = f'"{text}"' if _BARE_KEY.fullmatch(text) else _TOKEN.sub(_standardize, text)
        try:
            tree = jmespath.compile(standard).parsed
            tree_for_xml = _accept_lone_elements(tree)  # It also finds a tree that is too deep to walk.
        except (JMESPathError, RecursionError):
            raise ValueError(
                "is not a JMESPath expression. Write a key such as `title`, a path such as `maker.name`, "
                "or '\"Ед.изм\"' for a key with unusual characters"
            ) from None
        self.keys = _find_plain_keys(tree)
        self._tree = tree_for_xml if is_for_xml else tree
        self._interpreter = _FOR_XML if is_for_xml else _FOR_JSON

    def search(self, value: Any) -> Any:
        """The selected value, or None. Raises ValueError if a function meets a value it cannot take."""
        if self.keys is None:
            try:
                return self._interpreter.visit(self._tree, value)
            except (ValueError, TypeError, ArithmeticError, RecursionError):
                raise ValueError(f"`{self.text}` does not fit the types in this JSON") from None
        for key in self.keys:
            if not isinstance(value, dict):
                return None
            value = value.get(key)
        return value

    def list_names(self) -> set[str]:
        """Every key that it mentions, at any depth."""
        return {node["value"] for node in _walk(self._tree) if node["type"] == "field"}

    def list_starts(self) -> list[str]:
        """Plain paths that hold all it reads: `offers` for `min(offers[].price)`."""
        starts = filter(None, _find_starts(self._tree))
        return [".".join(json.dumps(key, ensure_ascii=False) for key in keys) for keys in starts]

    def may_read(self, keys: tuple[str, ...]) -> bool:
        """Whether the value at this plain path can affect what it selects."""
        return any(keys[: len(start)] == start[: len(keys)] for start in _find_starts(self._tree))


compile_expression = cache(Expression)


def pick(value: Any, expression: str) -> Any:
    """What the expression selects, or None if the JSON has another shape."""
    with suppress(ValueError):
        return compile_expression(expression).search(value)
    return None


def _standardize(token: re.Match[str]) -> str:
    """Quotes a key in another alphabet, and keeps the fractions in a literal exact."""
    if token["words"] and not token["words"].isascii():
        return f'"{token["words"]}"'
    if token["literal"] and _FRACTION.search(token["literal"]):
        with suppress(ValueError):  # JMESPath reads a literal that is not JSON as text.
            literal = token["literal"].replace("\\`", "`")
            json.loads(literal)
            return "exact_literal(`" + json.dumps(literal).replace("`", "\\u0060") + "`)"
    return token[0]


def _find_plain_keys(node: Any) -> tuple[str, ...] | None:
    if node["type"] == "current":
        return ()
    if node["type"] == "field":
        return (node["value"],)
    if node["type"] == "subexpression" and all(child["type"] == "field" for child in node["children"]):
        return tuple(child["value"] for child in node["children"])
    return None


def _list_children(node: Any) -> list[Any]:
    """The children of a slice are its bounds, not nodes."""
    return [] if node["type"] == "slice" else node["children"]


def _walk(node: Any) -> Iterator[Any]:
    yield node
    for child in _list_children(node):
        yield from _walk(child)


def _find_starts(node: Any) -> Iterator[tuple[str, ...]]:
    """An empty path stands for the whole value."""
    if (keys := _find_plain_keys(node)) is not None or node["type"] == "identity":
        yield keys or ()
    elif node["type"] in _PATH_NODES:
        yield from _find_starts(node["children"][0])
    elif node["type"] != "expref":
        for child in _list_children(node):
            yield from _find_starts(child)


def _accept_lone_elements(node: Any) -> Any:
    """A copy, as the library shares its trees."""
    children = [_accept_lone_elements(child) for child in _list_children(node)]
    if node["type"] in _LIST_NODES:
        children[0] = {"type": "function_expression", "value": "as_list", "children": [children[0]]}
    return node | {"children": children} if children else node
