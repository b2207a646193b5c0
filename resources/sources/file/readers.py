"""What a reader of a file's records is, and the reader of any XML or JSON. Tables and feeds have their own."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

from resources.errors import SupplierError
from resources.formats import xml
from resources.formats.content import Content, UnreadableFileError, identify
from resources.formats.documents import read_document
from resources.formats.expressions import compile_expression, pick
from resources.formats.json import JsonStream, ValueTooLargeError
from resources.formats.text import open_text
from resources.redaction import shorten


@dataclass
class Notes:
    """What a file shows besides its records. It fills up as they are read, and is final only at their end."""

    skipped: Counter[str] = field(default_factory=Counter)
    """Rows that are no products, by what they are."""
    deleted_skus: list[str] = field(default_factory=list)
    """Those that the file says are gone. They are not among the records."""
    has_only_changes: bool = False
    """If so, absence from the file means nothing."""
    ends_line: bool | None = None
    """Whether a CSV ends its last line."""
    warnings: list[str] = field(default_factory=list)


class Reader(ABC):
    """One pass through a file of one format, for one kind of sweep."""

    member_patterns: Sequence[str]
    """Which member of a ZIP is meant, from the likeliest."""

    @abstractmethod
    def read(self, name: str, file: IO[bytes], notes: Notes) -> Iterator[Any]:
        """The same bytes always list the same products. Raises a `SupplierError` for a file that cannot be used."""

    def estimate_bytes(self, records: Sequence[Any]) -> float:
        """The memory that these take, with their rows, while they are stored. Infinite if the format cannot tell."""
        return math.inf


class DocumentReader(Reader):
    """Any XML or JSON, by `records`."""

    def __init__(self, format_name: str, records: str, encoding: str | None) -> None:
        self._is_xml = format_name == "xml"
        self._records = compile_expression(records)
        self._encoding = encoding
        self.member_patterns = [f"*.{format_name}", "*"]

    def read(self, name: str, file: IO[bytes], notes: Notes) -> Iterator[Any]:
        if self._is_xml and self._records.keys:
            with name_file(name):
                yield from xml.read_records(file, self._records.keys, self._encoding)
        elif self._records.keys is not None and not self._is_xml:
            yield from self._stream_json(name, file, self._records.keys)
        else:
            yield from self._select(name, file)

    def _stream_json(self, name: str, file: IO[bytes], keys: Sequence[str]) -> Iterator[Any]:
        if (content := identify(name, file)) is not Content.JSON:
            raise UnreadableFileError(f"{name} is no JSON: it is {content.value}. Check `url` and the credentials.")
        with open_text(name, file, self._encoding) as text:
            stream = JsonStream(text, keys)
            try:
                yield from stream
            except (ValueTooLargeError, RecursionError):
                raise UnreadableFileError(
                    f"{name} has a value over 16 MiB, or nested too deeply. Check `records`."
                ) from None
            except ValueError as error:
                if isinstance(error, UnicodeError):
                    raise
                raise UnreadableFileError(f"{name} is malformed or cut off JSON ({error}). Get it again.") from None
        if not isinstance(stream.envelope, list) and not isinstance(self._records.search(stream.envelope), list):
            raise self._refuse_path(name, stream.envelope)

    def _select(self, name: str, file: IO[bytes]) -> list[Any]:
        """An expression that is more than a path needs the whole document, so that must be small."""
        try:
            document = read_document(file, file.seek(0, 2), None, "xml" if self._is_xml else "json", self._encoding)
        except SupplierError as error:
            raise UnreadableFileError(f"{name} {error}") from None
        records = pick(document.value, self._records.text)
        if records is None or not (self._is_xml or isinstance(records, list)):
            raise self._refuse_path(name, document.value)
        return xml.as_list(records)

    def _refuse_path(self, name: str, document: Any) -> UnreadableFileError:
        found = shorten(", ".join(document)) if isinstance(document, dict) else "no keys"
        return UnreadableFileError(f"{name} has no list at `{self._records.text}`. It has {found}. Correct `records`.")


@contextmanager
def name_file(name: str) -> Iterator[None]:
    """Puts the file's name before the message of an error."""
    try:
        yield
    except SupplierError as error:
        raise UnreadableFileError(f"{name}: {error}") from None
