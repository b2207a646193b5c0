"""Reads and writes JSON: whole, one record at a time, or cut into records that stay undecoded.

The standard decoder has the last word. Faster parsers reject a whole reply for one `NaN` or lone surrogate,
and a single bad record must not stop a sweep.
"""

import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import IO, Any

import msgspec

from resources.errors import SupplierError

MAX_VALUE_CHARACTERS = 16 * 1024 * 1024
_READ_CHARACTERS = 256 * 1024
_LONG_EXPONENT = re.compile(r"[eE][+-]?\d{4}")
_NEXT_CHARACTER = re.compile(r"[^ \t\r\n]")
_NEXT_OBJECT = re.compile(r'[ \t\r\n]*(?P<comma>,)\s*\{\s*"[^"]*"')

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])


class JsonError(ValueError):
    """JSON cannot be read. The message follows the name of the file or the request: "a.json is nested too deeply"."""

    def __init__(self, message: str, *, is_over_limit: bool = False) -> None:
        """`is_over_limit` tells JSON that is too large or too deep from JSON that is malformed."""
        super().__init__(message)
        self.is_over_limit = is_over_limit


@contextmanager
def _explain_errors(count_earlier_lines: Callable[[], int] = lambda: 0) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise JsonError("is nested too deeply to read. Check that it is the right one.", is_over_limit=True) from None
    except (JsonError, UnicodeError):  # The caller chose the encoding, so it knows the remedy.
        raise
    except ValueError as error:
        cause = str(error)
        if isinstance(error, json.JSONDecodeError):
            cause = f"line {error.lineno + count_earlier_lines()}: {error.msg.removesuffix(' at')}"
        raise JsonError(f"is not the JSON expected, or is cut off ({cause}).") from None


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
    except (ValueError, RecursionError):
        with _explain_errors():
            return DECODER.decode(content.decode("utf-8-sig"))


def decode_each(text: str) -> Iterator[Any]:
    """Documents that follow one another, as in JSON Lines."""
    position = 0
    with _explain_errors():
        while start := _NEXT_CHARACTER.search(text, position):
            document, position = DECODER.raw_decode(text, start.start())
            yield document


def encode(value: Any) -> bytes:
    """Numbers keep every digit that they were given with."""
    return _ENCODER.encode(value)


def encode_loosely(value: Any) -> str:
    """Text that PostgreSQL takes and `DECODER` reads, even if the value has a lone surrogate."""
    try:
        return encode(value).decode()
    except UnicodeEncodeError:
        return json.dumps(value, default=str)


def check_value_size(size: int) -> None:
    if size > MAX_VALUE_CHARACTERS:
        raise JsonError(
            "has a value over 16 MiB, the limit for what is read in one piece. Use plain paths such as data.items "
            "for `records` and the cursor, so that it is streamed, or ask for smaller pages.",
            is_over_limit=True,
        )


class JsonStream:
    """Iterates over the records of the array at `keys`, or of every outermost array if `keys` is None."""

    def __init__(self, file: IO[str], keys: tuple[str, ...] | None, *, cuts: bool = False, lines: bool = False) -> None:
        """With `cuts`, each record comes as its bytes in UTF-8, though its syntax is checked.

        With `lines`, objects that follow one another are the records, as in JSON Lines. A lone one may be an error.
        """
        self._takes_lines = lines
        self._file = file
        self._cuts = cuts
        self._keys = keys
        self._text = ""
        self._position = 0
        self._earlier_lines = 0
        self._envelope_characters = 0
        self._has_tried_run = False
        self.path: tuple[str, ...] = ()
        """The keys of the array that the latest record came from."""
        self.envelope: Any = None
        """Once all is read, the document with those arrays emptied."""

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.read_runs())

    def read_runs(self) -> Iterator[list[Any]]:
        """The records, as many at a time as the buffer holds."""
        with _explain_errors(lambda: self._earlier_lines):
            self.envelope = yield from self._walk(())
            if self._takes_lines and isinstance(self.envelope, dict) and self._peek() == "{":
                if self._keys != ():
                    raise JsonError('is JSON Lines, with one record after another. Set `records: "@"`.')
                yield [self.envelope]
                self.envelope = []
                while self._peek():
                    yield [self._decode()[0]]
            if self._peek():
                raise json.JSONDecodeError("Extra data", self._text, self._position)

    def _walk(self, path: tuple[str, ...]) -> Generator[list[Any], None, Any]:
        if self._peek() == "[":  # Also short of `keys`: some APIs send their records bare or wrapped at will.
            self.path = path
            for _ in self._enter("]"):
                record, length = self._decode()
                if self._cuts:
                    record = msgspec.Raw(self._text[self._position - length : self._position].encode())
                yield [record, *self._decode_run()]
            return []
        if path == self._keys or self._peek() != "{":
            return self._decode_into_envelope()
        members = {}
        for _ in self._enter("}"):
            key = str(self._decode_into_envelope())
            self._expect(":")
            is_on_path = self._keys is None or key == self._keys[len(path)]
            members[key] = (yield from self._walk((*path, key))) if is_on_path else self._decode_into_envelope()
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

    def _decode_run(self) -> list[Any]:
        """The records that follow in the buffer, all in one call, or none.

        It guesses that the last of them ends where a record next seems to begin. A wrong guess is no valid array.
        """
        opening = None if self._has_tried_run else _NEXT_OBJECT.match(self._text, self._position)
        if not opening:
            return []
        self._has_tried_run = True
        end = self._text.rfind(opening[0], self._position)
        try:
            run = f"[{self._text[opening.end('comma') : end]}]".encode()
            records: list[Any] = (_ARRAY if self._cuts else _STRICT_DECODER).decode(run)
        except (ValueError, RecursionError):
            return []
        if records:
            self._position = end
        return records

    def _decode_into_envelope(self) -> Any:
        value, length = self._decode()
        self._envelope_characters += length
        check_value_size(self._envelope_characters)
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
            raise json.JSONDecodeError(f"Expecting {character!r}", self._text, self._position)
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
        check_value_size(len(pending) + 1)
        more = self._file.read(max(_READ_CHARACTERS, len(pending)))
        if more:
            self._earlier_lines += self._text.count("\n", 0, self._position)
            self._text, self._position, self._has_tried_run = pending + more, 0, False
        return bool(more)


class CutRecords:
    """Records that are decoded only when they are iterated over. A piece is one's bytes, as they were sent."""

    def __init__(self, runs: Iterable[list[msgspec.Raw]], joined: Mapping[str, Any] | None = None) -> None:
        """`runs` are a list if they are in memory. Otherwise each iteration reads them anew."""
        self.runs = runs
        self.joined = joined

    @property
    def pieces(self) -> Iterator[msgspec.Raw]:
        return chain.from_iterable(self.runs)

    def decode(self, pieces: Sequence[msgspec.Raw]) -> list[Any]:
        records = decode_pieces(pieces)
        return list(join_into(records, self.joined)) if self.joined else records

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self._decoded if isinstance(self.runs, list) else map(self.decode, self.runs))

    @cached_property
    def _decoded(self) -> list[list[Any]]:
        return list(map(self.decode, self.runs))


def join_into(records: Iterable[Any], members: Mapping[str, Any]) -> Iterable[Any]:
    """Each record with these members too, so that it can be parsed on its own. Cut records stay undecoded."""
    if isinstance(records, CutRecords):
        return CutRecords(records.runs, {**(records.joined or {}), **members})
    return ({**record, **members} if isinstance(record, dict) else record for record in records)


def cut_document(content: bytes, keys: Sequence[str]) -> tuple[Any, list[msgspec.Raw]] | None:
    """The document with the array at `keys` emptied, and that array. None if it has no such array, or has a flaw.

    The records are checked for all but their encoding.
    """
    try:
        return _cut(content, keys)
    except (ValueError, KeyError, RecursionError):
        return None


def decode_pieces(pieces: Sequence[msgspec.Raw]) -> list[Any]:
    with blame_record():
        records: list[Any] = decode(b"[" + b",".join(pieces) + b"]")
    return records


@contextmanager
def blame_record() -> Iterator[None]:
    """For records that are decoded after their reply was accepted."""
    try:
        yield
    except JsonError as error:
        raise SupplierError(f"A record {error}") from None


def _cut(content: bytes | msgspec.Raw, keys: Sequence[str]) -> tuple[Any, list[msgspec.Raw]]:
    if not keys:
        return [], _ARRAY.decode(content)
    members = _OBJECT.decode(content)
    emptied, pieces = _cut(members[keys[0]], keys[1:])
    return {key: emptied if key == keys[0] else decode(bytes(value)) for key, value in members.items()}, pieces
