"""Cuts a JSON document into its records without decoding them, so that one which is known need never be."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec

from resources.errors import SupplierError
from resources.formats.json_stream import decode

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])


class CutRecords:
    """Iterating decodes them. `pieces` are their bytes, as they were sent."""

    def __init__(self, pieces: list[msgspec.Raw]) -> None:
        self.pieces = pieces

    def __len__(self) -> int:
        return len(self.pieces)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._decoded)

    @cached_property
    def _decoded(self) -> list[Any]:
        return decode_pieces(self.pieces)


def cut_document(content: bytes, keys: Sequence[str]) -> tuple[Any, CutRecords] | None:
    """The document with the array at `keys` emptied, and that array. None if it has no such array, or has a flaw."""
    try:
        content.decode()  # Cutting checks all but the encoding.
        envelope, pieces = _cut(content, keys)
    except (ValueError, KeyError):
        return None
    return envelope, CutRecords(pieces)


def decode_pieces(pieces: Sequence[msgspec.Raw]) -> list[Any]:
    try:
        records: list[Any] = decode(b"[" + b",".join(pieces) + b"]")
    except RecursionError:
        raise SupplierError("A record is nested too deeply to read. Check the path.") from None
    except ValueError as error:
        raise SupplierError(f"A record is not the JSON expected ({error}).") from None
    return records


def _cut(content: bytes | msgspec.Raw, keys: Sequence[str]) -> tuple[Any, list[msgspec.Raw]]:
    if not keys:
        return [], _ARRAY.decode(content)
    members = _OBJECT.decode(content)
    emptied, pieces = _cut(members[keys[0]], keys[1:])
    return {key: emptied if key == keys[0] else decode(bytes(value)) for key, value in members.items()}, pieces
