"""Reads the registry's items. They are matched by `requestedCis`, never by position."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

import msgspec
from xxhash import xxh3_64_digest

from resources.redaction import shorten
from resources.registry.goods import Facts, read_facts
from resources.registry.items import Item, decode_item, read_text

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
    facts: Facts = Facts()
    digest: bytes | None = None
    """Of the item that it was read from."""

    @property
    def compared(self) -> Compared:
        """What counts as a change. The rest is only recorded with one. Memos hold this, so a new shape voids them."""
        return (
            self.status,
            self.status_ex,
            self.owner_inn,
            self.parent,
            self.withdraw_reason,
            bool(self.mark_withdraw),
            self.blocked_by,
        )


class Same(Enum):
    AS_BEFORE = "as before"


SAME = Same.AS_BEFORE


class ServerFault(str):
    """Why a code has no state, where the item blames the registry itself: its `errorCode` is a 5xx."""


Answers = dict[str, State | Same | str]
"""By code: its state, that its item has not changed, or why it has none. A code that was omitted is absent."""


def read_answers(records: Iterable[Any], digests: Mapping[str, bytes | None]) -> Answers:
    """`digests` has each code that was asked about, with the digest of its last state if that is known."""
    known = {digest: code for code, digest in digests.items() if digest}
    same: Answers = {}
    best: dict[str, tuple[Item, State | str]] = {}
    for record in records:
        digest = xxh3_64_digest(record) if type(record) is msgspec.Raw else None
        if digest in known:
            same[known[digest]] = SAME
        elif (item := decode_item(record)) and (code := item.cis_info.requested_cis) in digests:
            candidate = (item, _read_item(item, digest))
            best[code] = min(best[code], candidate, key=_rank) if code in best else candidate
    if any(code in same for code in best):  # A code has two items, and the choice between them needs both.
        return read_answers(records, dict.fromkeys(digests))
    return same | {code: answer for code, (_, answer) in best.items()}


def _rank(candidate: tuple[Item, State | str]) -> tuple[Any, ...]:
    """A tobacco code can get two items. The choice must not depend on their order, or history would flip."""
    item, answer = candidate
    info = item.cis_info
    is_found = isinstance(answer, State) and answer.status != NOT_FOUND
    return not is_found, info.general_package_type != "UNIT", info.cis != info.requested_cis, str(answer)


def _read_item(item: Item, digest: bytes | None) -> State | str:
    info = item.cis_info
    status = read_text(info.status)
    if status is None:
        if str(item.error_code) == "404":
            return State(NOT_FOUND, digest=digest)
        reason = f"The registry gave no status: {shorten(str([item.error_code, item.error_message]))}"
        return ServerFault(reason) if re.fullmatch(r"5\d\d", str(item.error_code)) else reason
    status_ex = read_text(info.status_ex)
    return State(
        status=status,
        status_ex=None if status_ex == "EMPTY" else status_ex,
        owner_inn=read_text(info.owner_inn),
        parent=read_text(info.parent),
        withdraw_reason=read_text(info.withdraw_reason),
        mark_withdraw=info.mark_withdraw if isinstance(info.mark_withdraw, bool) else None,
        blocked_by=read_text(", ".join(sorted(map(str, info.ogvs)))) if isinstance(info.ogvs, list) else None,
        owner_name=read_text(info.owner_name),
        facts=read_facts(info),
        digest=digest,
    )
