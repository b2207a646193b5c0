"""The config's scalars reach the models as text. This keeps what is needed to give JSON its types back."""

import json
import re
from typing import Any

KeyPath = tuple[str | int, ...]


_JSON_LITERAL = re.compile(r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?")


class Unquoted(str):
    """A scalar that was typed without quotes."""


class _Fraction(float):
    """A float that is written as it was typed, so that `1.10` and long prices are sent digit for digit."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def restore_types(value: Any) -> Any:
    """For JSON that is passed on as written: unquoted numbers and booleans become such."""
    if isinstance(value, dict):
        return {key: restore_types(item) for key, item in value.items()}
    if isinstance(value, list):
        return [restore_types(item) for item in value]
    if isinstance(value, Unquoted):
        return json.loads(value, parse_float=_Fraction) if _JSON_LITERAL.fullmatch(value) else str(value)
    return value
