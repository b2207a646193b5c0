"""A JSON or XML document whose records can be read again and again without being held in memory.

Its errors read on from the name of whatever brought the bytes, as in "GET /items is not UTF-8".
"""

import codecs
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any, Literal

from resources.errors import BadReplyError, SupplierError
from resources.formats import xml
from resources.formats.json import MAX_VALUE_CHARACTERS, JsonStream, ValueTooLargeError, cut_document, decode

MAX_RECORDS = 2_000_000
STREAM_ABOVE_BYTES = 2 * 1024 * 1024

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
    size: int,
    stream_at: Keys | None,
    format: Format = "json",
    encoding: str | None = None,
    *,
    may_cut: bool = False,
) -> Document:
    """Reads it all, so one that is cut off fails before any of it is used. A long list at `stream_at` stays on disk.

    With `may_cut`, a short one stays undecoded, as `CutRecords`.
    """
    try:
        if format == "xml":
            return _read_xml(file, size, stream_at, encoding)
        return _read_json(file, size, stream_at, encoding, may_cut)
    except ValueTooLargeError:
        raise SupplierError(
            "has a value over 16 MiB, the limit for what is read in one piece. Ask for smaller pages, "
            "or use plain paths such as data.items for `records` and the cursor, so that it is streamed."
        ) from None
    except RecursionError:
        raise SupplierError("is nested too deeply to read. Check the path.") from None
    except UnicodeDecodeError:
        raise BadReplyError(f"is not {encoding or 'UTF-8'}. In a `rest` source, set `encoding`.") from None
    except xml.XmlError as error:
        raise BadReplyError(f"is not the XML expected. {error}") from None
    except ValueError as error:
        raise BadReplyError(f"is not the JSON expected ({error}).") from None


def _read_json(file: IO[bytes], size: int, stream_at: Keys | None, encoding: str | None, may_cut: bool) -> Document:
    if size <= STREAM_ABOVE_BYTES or stream_at is None:
        content = _read_whole(file, size)
        content = content.decode(encoding).encode() if encoding else content
        if may_cut and stream_at is not None and (parts := cut_document(content, stream_at)):
            envelope, cut = parts
            return Document(envelope, Records(cut, len(cut)))
        return Document(decode(content))

    def open_stream() -> JsonStream:
        text: Any = codecs.getreader(encoding or "utf-8-sig")(_rewind(file))
        return JsonStream(text, stream_at)

    stream = open_stream()
    records = Records(_Rereadable(open_stream), _count(stream))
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
    if size > MAX_VALUE_CHARACTERS:
        raise ValueTooLargeError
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
