"""Finds the records of a JSON or XML document, which is read whole if it is small and streamed if it is not."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any, Literal

from resources.errors import BadReplyError, SupplierError
from resources.formats import xml
from resources.formats.content import Content, UnreadableFileError, identify
from resources.formats.expressions import Expression, pick
from resources.formats.json import (
    MAX_VALUE_CHARACTERS,
    CutRecords,
    JsonError,
    JsonStream,
    blame_record,
    check_value_size,
    cut_document,
    decode,
)
from resources.formats.text import open_text
from resources.redaction import shorten

MAX_RECORDS = 2_000_000
_STREAM_ABOVE_BYTES = 2 * 1024 * 1024

Format = Literal["json", "xml"]
Keys = tuple[str, ...]


@dataclass(frozen=True)
class Records:
    items: Iterable[Any]
    count: int

    def __post_init__(self) -> None:
        if self.count > MAX_RECORDS:
            raise SupplierError(f"has over {MAX_RECORDS:,} records, the limit for a reply. Ask for smaller pages.")

    @classmethod
    def of(cls, items: list[Any]) -> "Records":
        return cls(items, len(items))


@dataclass(frozen=True)
class Document:
    value: Any
    """If the records are streamed or cut out, their list is empty here."""
    streamed: Records | None = None

    def take_list(self, selected: Any) -> Records | None:
        """`selected` is the value that stands where the records should be."""
        if not isinstance(selected, list):
            return None
        return Records.of(selected) if selected or not self.streamed else self.streamed


def read_document(
    file: IO[bytes],
    stream_at: Keys | None,
    format: Format = "json",
    encoding: str | None = None,
    *,
    may_cut: bool = False,
) -> Document:
    """Reads to the end, so a document that is cut off fails before any of it is used.

    A long list at `stream_at` stays on disk. With `may_cut`, a list of JSON stays undecoded, as `CutRecords`.
    An error's message follows the name of the request or the file, as in "GET /items is not UTF-8".
    """
    size = file.seek(0, os.SEEK_END)
    try:
        if format == "xml":
            return _read_xml(file, size, stream_at, encoding)
        return _read_json(file, size, stream_at, encoding, may_cut)
    except JsonError as error:
        raise (SupplierError if error.is_over_limit else BadReplyError)(str(error)) from None
    except RecursionError:
        raise SupplierError("is nested too deeply to read. Check the path.") from None
    except UnicodeError:
        raise BadReplyError(f"is not {encoding or 'UTF-8'}. In a `rest` or `file` source, set `encoding`.") from None
    except xml.XmlError as error:
        raise BadReplyError(f"is not the XML expected. {error}") from None


def read_file_records(
    name: str, file: IO[bytes], records: Expression, format: Format, encoding: str | None
) -> Iterator[Any]:
    """Reads a file of any length in one pass. If `records` is more than a plain path, the file must be small."""
    try:
        if format == "xml" and records.keys:
            yield from xml.read_records(file, records.keys, encoding)
            return
        if format == "json" and records.keys is not None:
            if (content := identify(name, file)) is not Content.JSON:
                raise SupplierError(f"is no JSON: it is {content.value}. Check `url` and the credentials.")
            with open_text(name, file, encoding) as text:
                yield from (stream := JsonStream(text, records.keys, lines=True))
            document = stream.envelope
            selected = document if isinstance(document, list) else records.search(document)
        else:
            document = read_document(file, None, format, encoding).value
            selected = pick(document, records.text)
    except UnreadableFileError:
        raise
    except xml.XmlError as error:
        raise UnreadableFileError(f"{name}: {error}") from None
    except (SupplierError, JsonError) as error:
        raise UnreadableFileError(f"{name} {error}") from None
    if selected is None or not (format == "xml" or isinstance(selected, list)):
        found = shorten(", ".join(document)) if isinstance(document, dict) else "no keys"
        raise UnreadableFileError(f"{name} has no list at `{records.text}`. It has {found}. Correct `records`.")
    yield from xml.as_list(selected)


def _read_json(file: IO[bytes], size: int, stream_at: Keys | None, encoding: str | None, may_cut: bool) -> Document:
    if size <= _STREAM_ABOVE_BYTES or stream_at is None:
        content = _read_whole(file, size)
        content = content.decode(encoding).encode() if encoding else content
        if may_cut and stream_at is not None and (parts := cut_document(content, stream_at)):
            content.decode()  # Cutting does not check the encoding.
            envelope, pieces = parts
            return Document(envelope, Records(CutRecords([pieces]), len(pieces)))
        return Document(decode(content))

    def open_stream(*, cuts: bool) -> JsonStream:
        text: Any = codecs.getreader(encoding or "utf-8-sig")(_rewind(file))
        return JsonStream(text, stream_at, cuts=cuts)

    def read_runs() -> Iterator[list[Any]]:
        with blame_record():
            yield from open_stream(cuts=may_cut).read_runs()

    stream = open_stream(cuts=True)
    items = CutRecords(_Rereadable(read_runs)) if may_cut else _Rereadable(lambda: chain.from_iterable(read_runs()))
    records = Records(items, _count(stream))
    return Document(stream.envelope, records)


def _read_xml(file: IO[bytes], size: int, stream_at: Keys | None, encoding: str | None) -> Document:
    if size <= MAX_VALUE_CHARACTERS or not stream_at:
        return Document(xml.parse_document(_read_whole(file, size), encoding))
    records = _Rereadable(lambda: xml.read_records(_rewind(file), stream_at, encoding))
    outline: Any = []
    for key in reversed(stream_at):
        outline = {key: outline}
    return Document(outline, Records(records, _count(records)))


def _read_whole(file: IO[bytes], size: int) -> bytes:
    check_value_size(size)
    return _rewind(file).read()


def _rewind(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    return file


def _count(records: Iterable[Any]) -> int:
    return sum(1 for _ in islice(records, MAX_RECORDS + 1))


@dataclass(frozen=True)
class _Rereadable:
    read: Callable[[], Iterable[Any]]

    def __iter__(self) -> Iterator[Any]:
        yield from self.read()
