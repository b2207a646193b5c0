"""Turns expat's events into the values that `xml.py` describes."""

from collections.abc import Collection
from typing import Any, NamedTuple
from xml.parsers.expat import XMLParserType

MAX_DEPTH = 100

Path = tuple[str, ...]

_ABOUT_THE_SCHEMA = ("xmlns", "xsi")


class Element(NamedTuple):
    path: Path
    value: dict[str, Any]


class TooDeepError(Exception):
    """Elements are nested deeper than `MAX_DEPTH`."""


class ElementBuilder:
    """Builds the elements at `paths`, here called records, and keeps nothing else. With no paths it builds the root.

    The parser has one pair of handlers between records and another within them, where nearly all the time goes.
    """

    def __init__(self, paths: Collection[Path]) -> None:
        self._wanted = frozenset(paths)
        self._parents = {path[:length] for path in paths for length in range(len(path))}
        self._path: Path = ()
        self._elements: list[Element] = []
        self.record_start: int | None = None
        """The byte at which the open record starts."""
        self._texts: list[str] = []
        """Every piece of text in the open record."""
        self._tag_position = 0
        """The length of `_texts` at the last tag."""
        self._open: list[tuple[dict[str, Any], int]] = []
        """The members of each open element of the record, and where its text starts in `_texts`."""

    def attach(self, parser: XMLParserType) -> None:
        self._parser = parser
        parser.buffer_text = True
        parser.specified_attributes = True
        self._leave_record()

    def take_elements(self) -> list[Element]:
        elements, self._elements = self._elements, []
        return elements

    def _start_outside(self, name: str, attributes: dict[str, str]) -> None:
        parent = self._path
        self._path = (*parent, name.rpartition(":")[2])
        if len(self._path) > MAX_DEPTH:
            raise TooDeepError
        if self._path in self._wanted or not self._wanted:
            self._enter_record(attributes)
        elif parent in self._parents:
            self._elements.append(Element(self._path, _name_attributes(attributes)))

    def _end_outside(self, name: str) -> None:
        self._path = self._path[:-1]

    def _enter_record(self, attributes: dict[str, str]) -> None:
        self.record_start = self._parser.CurrentByteIndex
        self._open.append((_name_attributes(attributes), 0))
        self._parser.StartElementHandler = self._start_inside
        self._parser.EndElementHandler = self._end_inside
        self._parser.CharacterDataHandler = self._texts.append

    def _leave_record(self) -> None:
        self._parser.StartElementHandler = self._start_outside
        self._parser.EndElementHandler = self._end_outside
        self._parser.CharacterDataHandler = None
        self.record_start = None
        self._texts.clear()
        self._tag_position = 0

    def _start_inside(self, name: str, attributes: dict[str, str]) -> None:
        texts, open_elements = self._texts, self._open
        if len(open_elements) + len(self._path) > MAX_DEPTH:
            raise TooDeepError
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
            self._elements.append(Element(self._path, members))
            self._end_outside(name)
            self._leave_record()
            return
        siblings = self._open[-1][0]
        name = name.rpartition(":")[2]
        if name not in siblings:
            siblings[name] = value
        elif isinstance(siblings[name], list):
            siblings[name].append(value)
        else:
            siblings[name] = [siblings[name], value]


def _name_attributes(attributes: dict[str, str]) -> dict[str, Any]:
    return {
        f"@{name.rpartition(':')[2]}": value
        for name, value in attributes.items()
        if name.partition(":")[0] not in _ABOUT_THE_SCHEMA
    }
