"""Reads JSON of any length, one record at a time, or cuts it into records without decoding them.

The standard decoder has the last word. Faster parsers reject a whole reply for one `NaN` or lone surrogate,
and a single bad record must not stop a sweep.
"""

import json
import re
from collections.abc import Generator, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import IO, Any

import msgspec

from resources.errors import SupplierError

MAX_VALUE_CHARACTERS = 16 * 1024 * 1024
_READ_CHARACTERS = 256 * 1024
_LONG_EXPONENT = re.compile(r"[eE][+-]?\d{4}")
_NEXT_CHARACTER = re.compile(r"[^ \t\r\n]")

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])


def _parse_fraction(text: str) -> Decimal | str:
    """A number too vast for PostgreSQL stays text, like `NaN`."""
    is_vast = len(text) > 1000 or (("e" in text or "E" in text) and _LONG_EXPONENT.search(text))
    return text if is_vast else Decimal(text)


def _simplify(value: Any) -> Any:
    """For subclasses, such as the config's scalars, which remember how they were typed."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float):
        return Decimal(str(value))
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


DECODER = json.JSONDecoder(parse_float=_parse_fraction, parse_constant=str, strict=False)
_ENCODER = msgspec.json.Encoder(decimal_format="number", enc_hook=_simplify)
_STRICT_DECODER = msgspec.json.Decoder(float_hook=_parse_fraction)


def decode(content: bytes) -> Any:
    """What `DECODER` makes of a whole document, in half the time if the JSON is flawless."""
    try:
        return _STRICT_DECODER.decode(content)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return DECODER.decode(content.decode("utf-8-sig"))


def encode(value: Any) -> bytes:
    """Numbers keep every digit that they were given with."""
    return _ENCODER.encode(value)


def encode_loosely(value: Any) -> str:
    """Text that PostgreSQL takes and `DECODER` reads, even if the value has a lone surrogate."""
    try:
        return encode(value).decode()
    except UnicodeEncodeError:
        return json.dumps(value, default=str)


class ValueTooLargeError(Exception):
    """One value is longer than `MAX_VALUE_CHARACTERS`, or is broken and never ends."""


class JsonStream:
    """Iterates over the array at `keys`. Afterwards `envelope` is the document with that array emptied."""

    def __init__(self, file: IO[str], keys: Sequence[str]) -> None:
        self._file = file
        self._keys = keys
        self._text = ""
        self._position = 0
        self._envelope_characters = 0
        self.envelope: Any = None

    def __iter__(self) -> Iterator[Any]:
        self.envelope = yield from self._walk(self._keys)
        if self._peek():
            raise ValueError("there is more after the end of the JSON")

    def _walk(self, keys: Sequence[str]) -> Generator[Any, None, Any]:
        if self._peek() == "[":  # Wherever it is met: some APIs send their records bare or wrapped at will.
            for _ in self._enter("]"):
                yield self._decode()[0]
            return []
        if not keys or self._peek() != "{":
            return self._decode_into_envelope()
        members = {}
        for _ in self._enter("}"):
            key = str(self._decode_into_envelope())
            self._expect(":")
            members[key] = (yield from self._walk(keys[1:])) if key == keys[0] else self._decode_into_envelope()
        return members

    def _enter(self, closing: str) -> Iterator[None]:
        """Stops before each member of the array or object that opens here."""
        self._position += 1
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._position += 1
                yield
        self._expect(closing)

    def _decode_into_envelope(self) -> Any:
        value, length = self._decode()
        self._envelope_characters += length
        if self._envelope_characters > MAX_VALUE_CHARACTERS:
            raise ValueTooLargeError
        return value

    def _decode(self) -> tuple[Any, int]:
        self._peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError:
                if not self._read_more():
                    raise
                continue
            # A number at the end of the buffer may be only the start of one, as in `1` of `1e+3`.
            if end + 2 < len(self._text) or not self._read_more():
                length, self._position = end - self._position, end
                return value, length

    def _expect(self, character: str) -> None:
        if self._peek() != character:
            raise ValueError(f"expected {character}")
        self._position += 1

    def _peek(self) -> str:
        while not (match := _NEXT_CHARACTER.search(self._text, self._position)):
            self._position = len(self._text)
            if not self._read_more():
                return ""
        self._position = match.start()
        return match[0]

    def _read_more(self) -> bool:
        pending = self._text[self._position :]
        if len(pending) >= MAX_VALUE_CHARACTERS:
            raise ValueTooLargeError
        more = self._file.read(max(_READ_CHARACTERS, len(pending)))
        if more:
            self._text, self._position = pending + more, 0
        return bool(more)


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
