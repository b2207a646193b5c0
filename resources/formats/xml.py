"""Reads XML of any length as JSON-like values, one element at a time.

Names lose their prefixes. An element with only text is that text, and an empty one is None. Any other is an object:
children by name (a list if the name repeats), attributes as `@name`, and text as `#text`.

A list's records can also be cut out of the bytes unparsed, so that a known one need never be parsed.

A DOCTYPE is accepted, as YML and BMEcat files have one. Its DTD is never read, and entities for text are refused.
"""

import codecs
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from io import BytesIO
from itertools import groupby, pairwise, takewhile
from operator import is_not
from typing import IO, Any, NamedTuple
from xml.parsers import expat

from resources.errors import SupplierError
from resources.formats.text import detect_encoding, is_encoding

MAX_DEPTH = 100
MAX_RECORD_BYTES = 16 * 1024 * 1024

Path = tuple[str, ...]

_ABOUT_THE_SCHEMA = ("xmlns", "xsi")
_READ_BYTES = 64 * 1024
_MAX_FRAGMENT_BYTES = 256 * 1024
_MAX_NAMES_SHOWN = 10
_ENCODING_REMEDY = "Set `encoding` in its source, or correct its declaration, to the right one, such as windows-1251."

_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]{1,40})["']""")
_CYRILLIC_WORD = re.compile(rb"[\xc0-\xff]{5}")
_DECLARATION = re.compile(r"\ufeff?\s*(<\?xml\s[^>]*\?>)?")
_WEB_PAGE = re.compile(r"\s*(?>(<!--.*?-->\s*)*)<(!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE | re.DOTALL)
# Unless a document stands alone, expat silently drops the entities that its unread DTD might have declared.
_STANDALONE = '<?xml version="1.0" standalone="yes"?>'
_VERBATIM = ((b"[", b"<![CDATA[", b"]]>"), (b"!", b"<!--", b"-->"), (b"?", b"<?", b"?>"))
_CUT_OFF = {
    expat.errors.XML_ERROR_NO_ELEMENTS,
    expat.errors.XML_ERROR_UNCLOSED_TOKEN,
    expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
}


class Element(NamedTuple):
    path: Path
    value: dict[str, Any]


class Fragment(NamedTuple):
    """A record's bytes in UTF-8. They are not checked until `parse_elements`, and they alone decide what it gives."""

    path: Path
    content: bytes
    run: tuple[int, list[bytes]]
    """The line at which it and its neighbours start, and their bytes. An error's line is counted from these."""


class XmlError(SupplierError):
    """The document cannot be read."""


class MissingPathError(XmlError):
    """The document is sound, but has no such path."""


def read_records(file: IO[bytes], keys: Sequence[str], encoding: str | None = None) -> Iterator[dict[str, Any]]:
    """The elements at `keys`, which start with the root's name.

    A parent without records gives none. `MissingPathError` is raised if the parent itself is missing, or if it lists
    elements of another name.
    """
    wanted = tuple(keys)
    has_records = False
    others: Counter[Path] = Counter()
    for path, value in read_elements(file, [wanted], encoding):
        if path == wanted:
            has_records = True
            yield value
        elif not has_records and (len(others) < 1000 or path == wanted[:-1]):
            others[path] += 1
    lists_others = any(count > 1 and path[:-1] == wanted[:-1] for path, count in others.items())
    if not has_records and (wanted[:-1] not in others or lists_others):
        deepest_first = sorted(others, key=len, reverse=True)[:_MAX_NAMES_SHOWN]
        found = ", ".join(".".join(path)[:200] for path in deepest_first)
        raise MissingPathError(
            f"The XML has nothing at {'.'.join(wanted)}. It has {found}. "
            "Set `records` to the path of one record, starting with the root element."
        )


def parse_document(content: bytes, encoding: str | None = None) -> dict[str, Any]:
    """The whole document, as an object whose one key is the root's name."""
    [(path, value)] = _ElementBuilder().read(BytesIO(content), encoding)
    return {path[0]: value["#text"] if value.keys() == {"#text"} else value}


def read_elements(file: IO[bytes], paths: Collection[Path], encoding: str | None = None) -> Iterator[Element]:
    """The elements at `paths`, whole and in the document's order.

    The elements that lead to them, and the siblings of either, come as they open and hold only their attributes.
    So the first is always the root.
    """
    return _ElementBuilder(paths).read(file, encoding)


def cut_elements(file: IO[bytes], paths: Collection[Path], encoding: str | None = None) -> Iterator[Element | Fragment]:
    """As `read_elements`, but most records of a long list come as fragments."""
    return _Cutter(paths).cut(file, encoding)


def parse_elements(found: Iterable[Element | Fragment]) -> list[Element]:
    """Many at once are quicker."""
    elements: list[Any] = []
    for path, group in groupby(found, lambda each: each.path if isinstance(each, Fragment) else None):
        some = list(group)
        elements += _parse_fragments(path, some) if path else some
    return elements


def _parse_fragments(path: Path, fragments: list[Any]) -> list[Element]:
    def parse(lines_before: int, content: bytes) -> list[Element]:
        with closing(_ElementBuilder([path])) as builder:
            builder.feed("".join(f"<{name}>" for name in path[:-1]).encode() + b"\n" * lines_before)
            return builder.feed(content)

    try:
        return parse(0, b"".join([fragment.content for fragment in fragments]))
    except XmlError:
        for _, content, (line, run) in fragments:  # Once more, for the error's true line.
            try:
                parse(0, content)
            except XmlError:
                parse(line - 1 + _count_lines(b"".join(takewhile(partial(is_not, content), run))), content)
        raise


def walk(file: IO[bytes], leaves: Collection[str]) -> Iterator[Element]:
    """Every element as it opens, with its attributes and its `#line`. One in `leaves` comes with its `#text` too."""
    return _Walker(leaves).read(file, None)


def find_root(head: bytes) -> str | None:
    """The root's name, from the first bytes of a file that may be broken further on. None if it is not XML."""
    builder = _ElementBuilder([("",)])
    try:
        return next(builder.read(BytesIO(head), None)).path[0]
    except XmlError:
        return builder.elements[0].path[0] if builder.elements else None


def as_list(value: Any) -> list[Any]:
    """XML cannot tell a list of one from a lone element."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


class _ElementBuilder:
    """Builds the records, which are the elements at `paths`. With none, it builds the root.

    The parser has one pair of handlers between records and another within them, where nearly all the time goes.
    """

    def __init__(self, paths: Collection[Path] = ()) -> None:
        self._wanted = frozenset(paths)
        self._parents = {path[:length] for path in paths for length in range(len(path))}
        self._path: Path = ()
        self.elements: list[Element] = []
        self._given_bytes = self._parsed_bytes = 0
        self._record_start: int | None = None
        """The byte at which the open record starts."""
        self._texts: list[str] = []
        """Every piece of text in the open record."""
        self._tag_position = 0
        """The length of `_texts` at the last tag."""
        self._open: list[tuple[dict[str, Any], int]] = []
        """The members of each open element of the record, and where its text starts in `_texts`."""
        self._parser = expat.ParserCreate("utf-8")
        self._parser.EntityDeclHandler = _refuse_entity
        self._parser.buffer_text = self._parser.specified_attributes = True
        self._leave_record()

    def read(self, file: IO[bytes], encoding: str | None) -> Iterator[Element]:
        for chunk in _read_as_utf8(file, encoding):
            yield from self.feed(chunk)
        yield from self.feed(b"", is_last=True)

    def feed(self, chunk: bytes, *, is_last: bool = False) -> list[Element]:
        try:
            self._parser.Parse(chunk, is_last)
        except expat.ExpatError as error:
            raise _explain_malformed(error) from None
        self._given_bytes += len(chunk)
        self._parsed_bytes = max(self._parsed_bytes, self._parser.CurrentByteIndex)
        if self._given_bytes - (self._record_start or self._parsed_bytes) > MAX_RECORD_BYTES:
            raise XmlError(
                f"The XML element that is open at line {self._parser.CurrentLineNumber} is longer than the limit "
                f"of {MAX_RECORD_BYTES >> 20} MB. Check that `records` is the path of one record, not of a list."
            )
        elements, self.elements = self.elements, []
        return elements

    def close(self) -> None:
        """It and its parser refer to each other, so the parser's buffer would otherwise wait for a collection."""
        del self._parser

    def _refuse_depth(self) -> XmlError:
        return XmlError(
            f"The XML is nested deeper than the limit of {MAX_DEPTH} elements at line "
            f"{self._parser.CurrentLineNumber}. Ask the supplier for a flatter file."
        )

    def _start_outside(self, name: str, attributes: dict[str, str]) -> None:
        self._path = path = (*self._path, name.rpartition(":")[2])
        if len(path) > MAX_DEPTH:
            raise self._refuse_depth()
        members = _name_attributes(attributes) if attributes else {}
        if path in self._wanted or not self._wanted:
            self._enter_record(members)
        elif path[:-1] in self._parents:
            self.elements.append(Element(path, members))

    def _end_outside(self, name: str) -> None:
        self._path = self._path[:-1]

    def _enter_record(self, attributes: dict[str, Any]) -> None:
        self._record_start = self._parser.CurrentByteIndex
        self._open.append((attributes, 0))
        self._parser.StartElementHandler = self._start_inside
        self._parser.EndElementHandler = self._end_inside
        self._parser.CharacterDataHandler = self._texts.append

    def _end_record(self, name: str) -> None:
        self._end_outside(name)
        self._leave_record()

    def _leave_record(self) -> None:
        self._parser.StartElementHandler = self._start_outside
        self._parser.EndElementHandler = self._end_outside
        self._parser.CharacterDataHandler = None
        self._record_start = None
        self._texts.clear()
        self._tag_position = 0

    def _start_inside(self, name: str, attributes: dict[str, str]) -> None:
        texts, open_elements = self._texts, self._open
        if len(open_elements) + len(self._path) > MAX_DEPTH:
            raise self._refuse_depth()
        position = len(texts)
        if position > self._tag_position and "".join(texts[self._tag_position :]).strip():
            open_elements[-1][0]["#text"] = None  # Filled in when the parent ends.
        self._tag_position = position
        open_elements.append((_name_attributes(attributes) if attributes else {}, position))

    def _end_inside(self, name: str) -> None:
        texts = self._texts
        members, start = self._open.pop()
        text = "".join(texts[self._tag_position :]).strip()
        self._tag_position = len(texts)
        value: Any = text or None
        if members or not self._open:
            value = members
            if text or "#text" in members:  # Text around markup, as in `a <b>c</b>`, takes in the markup's own.
                members["#text"] = "".join(texts[start:]).strip()
        if not self._open:
            self.elements.append(Element(self._path, members))
            self._end_record(name)
            return
        siblings = self._open[-1][0]
        name = name.rpartition(":")[2]
        if name not in siblings:
            siblings[name] = value
        elif isinstance(siblings[name], list):
            siblings[name].append(value)
        else:
            siblings[name] = [siblings[name], value]


class _Cutter(_ElementBuilder):
    """When the parser stands just after a record, the next of that name is cut out, if its end is beyond doubt.

    The parser is then given only its line breaks.
    """

    def __init__(self, paths: Collection[Path]) -> None:
        super().__init__(paths)
        self._last_record: tuple[bytes, Path, int] = (b"", (), 0)
        """Its name as written, its path, and the byte at which its end tag starts."""
        self._is_after_record = False
        self._may_cut = True
        self._parser.AttlistDeclHandler = self._stop_cutting  # An attribute's type changes how its value is read.

    def cut(self, file: IO[bytes], encoding: str | None) -> Iterator[Element | Fragment]:
        rest = b""
        for chunk in _read_as_utf8(file, encoding):
            found, rest = self._split(rest + chunk)
            yield from found
        yield from self.feed(rest, is_last=True)

    def _split(self, content: bytes) -> tuple[Sequence[Element | Fragment], bytes]:
        """Before each start tag like the last record's. Also returns the end, if more must come to judge that."""
        name, path, _ = self._last_record
        if not (self._may_cut and name) or path[-1] in path[:-1]:
            self._is_after_record = False
            return self.feed(content), b""
        starts = [tag.start() for tag in re.finditer(b"<%b[ \t\r\n>]" % re.escape(name), content)]
        if not starts or len(content) - starts[-1] > _MAX_FRAGMENT_BYTES:
            starts.append(len(content))
        found: list[Element | Fragment] = [*self._feed_piece(content[: starts[0]], name, path)] if starts[0] else []
        end_tag, run = b"</%b>" % name, []
        for start, end in pairwise(starts):
            piece = content[start:end]
            if self._is_after_record and piece.rstrip().endswith(end_tag) and not _may_end_in_text(piece):
                run.append(piece)
            else:
                found += self._pass_over(run, path)
                found += self._feed_piece(piece, name, path)
                run = []
        return found + self._pass_over(run, path), content[starts[-1] :]

    def _feed_piece(self, piece: bytes, name: bytes, path: Path) -> list[Element]:
        end_tag, trimmed = b"</%b>" % name, piece.rstrip()
        end = self._given_bytes + len(trimmed) - len(end_tag)
        elements = self.feed(piece)
        self._is_after_record = trimmed.endswith(end_tag) and self._last_record == (name, path, end)
        return elements

    def _pass_over(self, pieces: list[bytes], path: Path) -> list[Fragment]:
        if not pieces:
            return []
        self.feed(b" ")  # Or the parser may be holding a carriage return back.
        run = (self._parser.CurrentLineNumber, pieces)
        self.feed(b"\n" * _count_lines(b"".join(pieces)))
        return [Fragment(path, piece, run) for piece in pieces]

    def _end_record(self, name: str) -> None:
        self._last_record = (name.encode(), self._path, self._parser.CurrentByteIndex)
        super()._end_record(name)

    def _stop_cutting(self, *_: object) -> None:
        self._may_cut = False


class _Walker(_ElementBuilder):
    """Builds no records, so it keeps one set of handlers. To change them for each of many leaves is slow."""

    def __init__(self, leaves: Collection[str]) -> None:
        super().__init__()
        self._leaves = leaves
        self._leaf: dict[str, Any] = {}
        self._parser.CharacterDataHandler = self._texts.append

    def feed(self, chunk: bytes, *, is_last: bool = False) -> list[Element]:
        if not self._leaf:
            self._texts.clear()
        elif self._record_start is None:  # A leaf that outlasts a chunk is held to the limit of a record.
            self._record_start = self._parser.CurrentByteIndex
        return super().feed(chunk, is_last=is_last)

    def _start_outside(self, name: str, attributes: dict[str, str]) -> None:
        if ":" in name:
            name = name.rpartition(":")[2]
        self._path = path = self._path + (name,)  # noqa: RUF005 - this is quicker
        if len(path) > MAX_DEPTH:
            raise self._refuse_depth()
        members = _name_attributes(attributes) if attributes else {}
        members["#line"] = self._parser.CurrentLineNumber
        if name in self._leaves and not self._leaf:
            self._leaf = members
            self._texts.clear()
        else:
            self.elements.append(Element(path, members))

    def _end_outside(self, name: str) -> None:
        path, leaf = self._path, self._leaf
        if leaf and path[-1] in self._leaves:
            leaf["#text"] = "".join(self._texts).strip()
            self.elements.append(tuple.__new__(Element, (path, leaf)))  # Twice as quick as Element().
            self._leaf, self._record_start = {}, None
        self._path = path[:-1]


def _name_attributes(attributes: dict[str, str]) -> dict[str, Any]:
    return {
        f"@{name.rpartition(':')[2]}": value
        for name, value in attributes.items()
        if name.partition(":")[0] not in _ABOUT_THE_SCHEMA
    }


def _may_end_in_text(piece: bytes) -> bool:
    """Whether what looks like its end tag may be within a CDATA section, a comment or an instruction."""
    for mark, opening, ending in _VERBATIM:
        last = piece.rfind(mark)  # A search for one byte is many times as fast as any other.
        start = piece.rfind(opening, 0, last + len(opening)) if last >= 0 else -1
        if start >= 0 and piece.find(ending, start + len(opening)) < 0:
            return True
    return False


def _count_lines(content: bytes) -> int:
    return content.count(b"\n") + (content.count(b"\r") - content.count(b"\r\n") if b"\r" in content else 0)


def _explain_malformed(error: expat.ExpatError) -> XmlError:
    if (cause := expat.ErrorString(error.code)) in _CUT_OFF:
        return XmlError(f"The XML is cut off at line {error.lineno}. Fetch it again once the supplier has finished it.")
    return XmlError(
        f"The XML is malformed at line {error.lineno}: {cause}. "
        "A bare & or raw HTML in a text is the usual cause. Ask the supplier to correct it."
    )


def _refuse_entity(name: str, is_for_the_dtd: bool, *_: object) -> None:
    if not is_for_the_dtd:  # BMEcat declares its extensions with those, and expat leaves them unexpanded.
        raise XmlError("The XML declares entities, which are never expanded. Ask the supplier for a file without them.")


def _read_as_utf8(file: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    """Python decodes, because expat knows few encodings and few of their names."""
    chunk = file.read(_READ_BYTES)
    is_settled = bool(encoding) or chunk.startswith(tuple(_BYTE_ORDER_MARKS))
    encoding = encoding or _find_stated_encoding(chunk)
    if not is_encoding(encoding):
        raise XmlError(f"The XML's encoding, {encoding}, is unknown. {_ENCODING_REMEDY}")
    decoder, lines, is_first = codecs.getincrementaldecoder(encoding if is_settled else "ascii")(), 1, True
    try:
        while chunk or is_first:
            if not (is_settled or chunk.isascii()):
                chunk += file.read(_READ_BYTES)
                encoding, is_settled = _correct_encoding(encoding, chunk), True
                decoder = codecs.getincrementaldecoder(encoding)()
            text = _replace_declaration(decoder.decode(chunk)) if is_first else decoder.decode(chunk)
            yield text.encode()
            lines += text.count("\n")
            chunk, is_first = file.read(_READ_BYTES), False
    except UnicodeError as error:
        lines += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        raise XmlError(f"The XML is not {encoding} text at line {lines}. {_ENCODING_REMEDY}") from None


def _correct_encoding(stated: str, sample: bytes) -> str:
    """A file that is saved anew keeps its old declaration. `sample` has its first bytes that are not ASCII."""
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(sample)
    faults = text.count("\ufffd")
    if faults <= len(text) - len(text.encode("ascii", "ignore")) - faults:  # Text in a code page is nearly all faults.
        return "utf-8"
    name = codecs.lookup(stated).name
    if name.startswith(("utf", "ascii")) or (name in ("iso8859-1", "cp1252") and _CYRILLIC_WORD.search(sample)):
        return detect_encoding(b" ".join(word for word in re.split(rb"[\s<>]+", sample) if not word.isascii()))
    return stated


def _find_stated_encoding(head: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    declared = _DECLARED_ENCODING.match(head)
    return declared[1].decode() if declared else "utf-8"


def _replace_declaration(head: str) -> str:
    """Keeps the numbers of the lines. Many generators print blank lines before the declaration."""
    body = _DECLARATION.sub("", head, count=1)
    if _WEB_PAGE.match(body):
        raise XmlError("This is a web page, such as a login page, and not XML. Check the address and the credentials.")
    if not body.lstrip().startswith("<"):
        found = f"starts with {body.lstrip()[:20]!r}" if body.strip() else "is empty"
        raise XmlError(f"This is not XML: it {found}. Check the address and `format`.")
    return _STANDALONE + "\n" * head.count("\n", 0, len(head) - len(body)) + body
