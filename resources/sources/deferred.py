"""Records of an XML feed that are parsed only if the record cache does not know their bytes."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from resources.errors import SupplierError
from resources.formats.content import UnreadableFileError
from resources.formats.xml import Fragment, parse_elements
from resources.sources.rows import Record

_ENCODER = msgspec.json.Encoder()


class DeferredRecord(msgspec.Struct):
    """`complete(element, *context)` makes the record. All else that it depends on must show in `context`."""

    file_name: str
    fragment: Fragment
    complete: Callable[..., Record]
    context: tuple[Any, ...]
    record: Record | None = None

    def identify(self) -> bytes:
        """Two that give the same bytes make the same record."""
        return _ENCODER.encode(self.context) + self.fragment.content


def parse_deferred(records: Sequence[Any]) -> list[Any]:
    """Any other record stays as it is. Both kinds of a file ask for the same ones, so each is parsed once."""
    waiting: dict[str, list[DeferredRecord]] = {}
    for each in records:
        if type(each) is DeferredRecord and each.record is None:
            waiting.setdefault(each.file_name, []).append(each)
    for name, some in waiting.items():
        try:
            elements = parse_elements([each.fragment for each in some])
        except SupplierError as error:
            raise UnreadableFileError(f"{name}: {error}") from None
        for each, element in zip(some, elements, strict=True):
            each.record = each.complete(element.value, *each.context)
    return [each.record if type(each) is DeferredRecord else each for each in records]
