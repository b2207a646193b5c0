"""JMESPath's functions for numbers that are decimals. The library knows only integers and binary floats."""

import json
import re
from decimal import Context, Decimal, InvalidOperation, localcontext
from functools import cache
from typing import Any

from jmespath.functions import Functions, signature

# Far more digits than a stored number may have, so that sums are exact.
_WIDE = Context(prec=200)
_MAX_EXPONENT = 1000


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
