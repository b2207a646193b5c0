"""Reads the registry's items. They are matched by `requestedCis`, never by position."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from resources.redaction import printable, shorten

NOT_FOUND = "NOT_FOUND"

Compared = tuple[str, str | None, str | None, str | None, str | None, bool, str | None]


class State(msgspec.Struct, frozen=True, gc=False):
    status: str
    status_ex: str | None = None
    owner_inn: str | None = None
    parent: str | None = None
    withdraw_reason: str | None = None
    mark_withdraw: bool | None = None
    blocked_by: str | None = None
    owner_name: str | None = None
    product_name: str | None = None
    product_group: str | None = None

    @property
    def compared(self) -> Compared:
        """What counts as a change. The names are only recorded with one. Memos hold this, so its shape must stay."""
        return (
            self.status,
            self.status_ex,
            self.owner_inn,
            self.parent,
            self.withdraw_reason,
            bool(self.mark_withdraw),
            self.blocked_by,
        )


Answers = dict[str, State | str]
"""By code: its state, or why the registry would not give one. A code that was omitted is absent."""


class _Info(msgspec.Struct, rename="camel", gc=False):
    requested_cis: str
    cis: Any = None
    general_package_type: Any = None
    status: Any = None
    status_ex: Any = None
    owner_inn: Any = None
    parent: Any = None
    withdraw_reason: Any = None
    mark_withdraw: Any = None
    ogvs: Any = None
    owner_name: Any = None
    product_name: Any = None
    product_group: Any = None


class Item(msgspec.Struct, rename="camel", gc=False):
    """The fields that we read. The others, which are most of a reply, are skipped undecoded."""

    cis_info: _Info
    error_code: Any = None
    error_message: Any = None


def read_answers(records: Iterable[Any], codes: Iterable[str]) -> Answers:
    """A record is an `Item`, or any JSON value if the reply had a flaw. One that names no code is passed over."""
    asked = set(codes)
    best: dict[str, Item] = {}
    for record in records:
        item = record if isinstance(record, Item) else _convert(record)
        if item is not None and (code := item.cis_info.requested_cis) in asked:
            best[code] = min(best[code], item, key=_rank) if code in best else item
    return {code: _read_item(item) for code, item in best.items()}


def _convert(record: Any) -> Item | None:
    with suppress(msgspec.ValidationError, UnicodeError):
        return msgspec.convert(record, Item)
    return None


def _rank(item: Item) -> tuple[Any, ...]:
    """A tobacco code can get two items. The choice must not depend on their order, or history would flip."""
    info, answer = item.cis_info, _read_item(item)
    is_found = isinstance(answer, State) and answer.status != NOT_FOUND
    return not is_found, info.general_package_type != "UNIT", info.cis != info.requested_cis, str(answer)


def _read_item(item: Item) -> State | str:
    info = item.cis_info
    status = _read_text(info.status)
    if status is None:
        if str(item.error_code) == "404":
            return State(NOT_FOUND)
        return f"The registry gave no status: {shorten(str([item.error_code, item.error_message]))}"
    status_ex = _read_text(info.status_ex)
    return State(
        status=status,
        status_ex=None if status_ex == "EMPTY" else status_ex,
        owner_inn=_read_text(info.owner_inn),
        parent=_read_text(info.parent),
        withdraw_reason=_read_text(info.withdraw_reason),
        mark_withdraw=info.mark_withdraw if isinstance(info.mark_withdraw, bool) else None,
        blocked_by=_read_text(", ".join(sorted(map(str, info.ogvs)))) if isinstance(info.ogvs, list) else None,
        owner_name=_read_text(info.owner_name),
        product_name=_read_text(info.product_name),
        product_group=_read_text(info.product_group),
    )


def _read_text(value: Any) -> str | None:
    if value is None:
        return None
    text = str(value).strip()
    return (text if text.isprintable() else printable(text)) or None
