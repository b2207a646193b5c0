"""Spells lists as PostgreSQL's arrays, many times faster than the driver does. The query must cast each."""

import re
from collections.abc import Sequence
from decimal import Decimal
from types import NoneType
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

_ENCODER = msgspec.json.Encoder(decimal_format="number", order="deterministic")
_SCALARS = {str, Decimal, int, float, bool, NoneType}
_BACKSLASH = "\\"
_CONTAINER_STARTS = ("[", "{")
# An array escapes quotes and backslashes as JSON does, but nothing else.
_ESCAPE = re.compile(r"\\(?:\\|[bfnrt]|u....)")


def to_integer_array(numbers: Sequence[int | None]) -> str:
    return f"{{{_ENCODER.encode(numbers)[1:-1].decode()}}}"


def to_array(values: Sequence[Any]) -> str:
    """Any values that JSON can hold, an element for each. A list or an object becomes its JSON."""
    if not set(map(type, values)) <= _SCALARS:
        values = list(map(_flatten, values))
    elements = _ENCODER.encode(values)[1:-1].decode()
    return f"{{{_ESCAPE.sub(_unescape, elements) if _BACKSLASH in elements else elements}}}"


def to_json_array(values: Sequence[Any]) -> str:
    """For `jsonb[]`: every element is its value's JSON."""
    return to_array([None if value is None else _ENCODER.encode(value).decode() for value in values])


def read_array(packed: bytes) -> NDArray[np.int64]:
    """What `array_send` makes of a `bigint[]` that is not empty and has no null."""
    return np.frombuffer(packed, [("size", ">i4"), ("number", ">i8")], offset=20)["number"].astype(np.int64)


def _flatten(value: Any) -> Any:
    text = _ENCODER.encode(value).decode()
    return text if text.startswith(_CONTAINER_STARTS) else value


def _unescape(escape: re.Match[str]) -> str:
    return escape[0] if escape[0] == _BACKSLASH * 2 else msgspec.json.decode(f'"{escape[0]}"', type=str)
