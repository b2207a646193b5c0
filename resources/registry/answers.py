"""Reads the registry's items. They are matched by `requestedCis`, never by position.

A sound reply is only cut into items. Most are the same bytes as the day before, and are never decoded. What an item
says of the goods is not state, so a change in it adds no history.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import astuple, replace
from xxhash import xxh3_64_digest

from resources.digests import compute_digest
from resources.errors import SupplierUnavailableError
from resources.formats.dates import parse_date, read_day
from resources.formats.expressions import compile_expression
from resources.formats.json import JsonError, cut_document, decode, encode_loosely
from resources.formats.xml import as_list
from resources.http.replies import Body, ReplyReader
from resources.redaction import printable, shorten

_LARGEST_CUT_BYTES = 8 * 1024 * 1024

_PLAUSIBLE_YEARS = range(1971, 9999)  # The ends of the calendar stand for "none" in some systems.

_AMOUNT = re.compile(r"[0-9]{1,12}(\.[0-9]{1,12})?")

NOT_FOUND = "NOT_FOUND"

Compared = tuple[str, str | None, str | None, str | None, str | None, bool, str | None]


class Info(msgspec.Struct, rename="camel", gc=False):
    requested_cis: str
    cis: Any = None
    """The fields below are all that a state is read from."""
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
    gtin: Any = None
    package_type: Any = None
    expiration_date: Any = None
    expirations: Any = None
    quantity_in_pack: Any = None
    partial_sale_info: Any = None
    child: Any = None


class Item(msgspec.Struct, rename="camel", gc=False):
    cis_info: Info
    error_code: Any = None
    error_message: Any = None


_ITEM_DECODER = msgspec.json.Decoder(Item)


class Goods(msgspec.Struct, frozen=True, gc=False):
    """What a GTIN's codes share. Its id is a digest of the rest."""

    goods_id: int
    gtin: str | None
    product_name: str | None
    product_group: str | None
    package_type: str | None


class Facts(msgspec.Struct, frozen=True, gc=False):
    digest: int = 0
    """Of the fields that are stored."""
    goods: Goods | None = None
    expires_at: datetime | None = None
    unreadable_expiry: str | None = None
    contents: tuple[str, ...] = ()
    pieces: int = 1
    """How many the code stands for."""
    part_sold: str | None = None
    """How much of an opened pack is gone, in words."""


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
    """Of the bytes of the item that it was read from."""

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


def is_found(answer: State | Same | str | None) -> bool:
    return isinstance(answer, State) and answer.status != NOT_FOUND


def is_not_found(answer: State | Same | str | None) -> bool:
    """A code that has no answer is neither found nor this."""
    return isinstance(answer, State) and answer.status == NOT_FOUND


def read_items(body: Body) -> tuple[int, Iterable[Any]]:
    """The reply's status and items. These are `msgspec.Raw`, unless the reply is flawed or huge."""
    body.file.seek(0)
    if body.size <= _LARGEST_CUT_BYTES and (parts := cut_document(body.file.read(), ())):
        return body.status, parts[1]
    return body.status, ReplyReader().read(body, compile_expression("@")).records


def read_answers(records: Iterable[Any], digests: Mapping[str, bytes | None], timezone: tzinfo) -> Answers:
    """`digests` has each code that was asked about, with the digest of its last state if that is known."""
    known: dict[bytes | None, str] = {digest: code for code, digest in digests.items() if digest}
    answers: Answers = {}
    doubled = set()
    states: dict[Hashable, State | None] = {}  # Codes come in lots, of which the registry says the same.
    for record in records:
        digest = xxh3_64_digest(record) if type(record) is msgspec.Raw else None
        answer: State | Same | str = SAME
        if not (code := known.get(digest, "")):
            if not (item := _decode_item(record)) or (code := item.cis_info.requested_cis) not in digests:
                continue
            said: Hashable = astuple(item.cis_info)[2:]
            try:
                state = states.get(said)
            except TypeError:  # It holds a list or an object.
                state = states.get(said := encode_loosely(said))
            if state is None:
                state = states[said] = _read_state(item.cis_info, timezone)
            answer = replace(state, digest=digest) if state else _read_failure(item, digest)
        if code in answers:
            doubled.add(code)
        answers[code] = answer
    return answers | _choose_items(records, doubled, timezone) if doubled else answers


def _choose_items(records: Iterable[Any], codes: set[str], timezone: tzinfo) -> Answers:
    candidates = defaultdict(list)
    for record in records:
        if (item := _decode_item(record)) and item.cis_info.requested_cis in codes:
            digest = xxh3_64_digest(record) if type(record) is msgspec.Raw else None
            state = _read_state(item.cis_info, timezone)
            answer = replace(state, digest=digest) if state else _read_failure(item, digest)
            candidates[item.cis_info.requested_cis].append((item, answer))
    return {code: min(its, key=_rank)[1] for code, its in candidates.items()}


def _rank(candidate: tuple[Item, State | str]) -> tuple[Any, ...]:
    """A tobacco code can get two items. The choice must not depend on their order, or history would flip."""
    item, answer = candidate
    info = item.cis_info
    return not is_found(answer), info.general_package_type != "UNIT", info.cis != info.requested_cis, str(answer)


def _read_failure(item: Item, digest: bytes | None) -> State | str:
    if str(item.error_code) == "404":
        return State(NOT_FOUND, digest=digest)
    reason = f"The registry gave no status: {shorten(str([item.error_code, item.error_message]))}"
    return ServerFault(reason) if re.fullmatch(r"5\d\d", str(item.error_code)) else reason


def _read_state(info: Info, timezone: tzinfo) -> State | None:
    if (status := _read_text(info.status)) is None:
        return None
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
        facts=_read_facts(info, timezone),
    )


def _read_facts(info: Info, timezone: tzinfo) -> Facts:
    package_type = info.general_package_type or info.package_type
    goods = _read_goods(*map(_read_text, (info.gtin, info.product_name, info.product_group, package_type)))
    expires_at, unreadable = _read_expiry(info, timezone)
    contents = tuple(sorted(set(filter(None, map(_read_text, as_list(info.child))))))
    digest = goods.goods_id if goods else 0
    if expires_at or contents:
        digest = compute_digest(msgspec.msgpack.encode((digest, expires_at, contents)))
    pieces = int(_read_amount(info.quantity_in_pack) or 0) or 1
    return Facts(digest, goods, expires_at, unreadable, contents, pieces, _read_part_sold(info.partial_sale_info))


@lru_cache(maxsize=4096)
def _read_goods(gtin: str | None, *others: str | None) -> Goods | None:
    fields = [gtin.zfill(14) if gtin and gtin.isdigit() else gtin, *others]
    return Goods(compute_digest(msgspec.msgpack.encode(fields)), *fields) if any(fields) else None


def _read_expiry(info: Info, timezone: tzinfo) -> tuple[datetime | None, str | None]:
    """The expiry, and a date that is unreadable. How the goods were stored is unknown, so the earliest date counts."""
    if not (info.expiration_date or info.expirations):
        return None, None
    by_storage = (e.get("expirationStorageDate") if isinstance(e, dict) else e for e in as_list(info.expirations))
    texts = filter(None, map(_read_text, [info.expiration_date or None, *by_storage]))
    moments = {text: _parse_expiry(text, timezone) for text in texts}
    unreadable = next((text for text, moment in moments.items() if not moment), None)
    return min(filter(None, moments.values()), default=None), unreadable


def _parse_expiry(text: str, timezone: tzinfo) -> datetime | None:
    """Goods with a date alone are good through that day."""
    try:
        if len(text) <= len("2026-12-31"):
            moment = datetime.combine(read_day(text) or date.fromisoformat(text), time(23, 59, 59), timezone)
        else:
            moment = parse_date(text, timezone)
    except ValueError:
        return None
    return moment.astimezone(UTC) if moment.year in _PLAUSIBLE_YEARS else None


def _read_part_sold(sale: Any) -> str | None:
    if not isinstance(sale, dict):
        return None
    total, sold, rest = (_read_amount(sale.get(key)) for key in ("innerUnitCount", "soldUnitCount", "rest"))
    if not sold and total and rest is not None and rest < total:
        sold = total - rest
    return (f"{sold} of {total}" if total else str(sold)) if sold else None


def _read_amount(value: Any) -> Decimal | None:
    return Decimal(str(value)) if value is not None and _AMOUNT.fullmatch(str(value)) else None


def _decode_item(record: Any) -> Item | None:
    """None if it names no code."""
    if isinstance(record, msgspec.Raw):
        try:
            return _ITEM_DECODER.decode(record)
        except ValueError:
            record = _decode_leniently(record)
    with suppress(ValueError):
        return msgspec.convert(record, Item)
    return None


def _decode_leniently(record: msgspec.Raw) -> Any:
    try:
        return decode(bytes(record))
    except UnicodeDecodeError:
        raise SupplierUnavailableError("The registry's reply is not UTF-8. Check marking.base_url.") from None
    except JsonError as error:
        raise SupplierUnavailableError(f"An item of the registry's reply {error}") from None


def _read_text(value: Any) -> str | None:
    """A field of an item, as one harmless line."""
    if value is None:
        return None
    text = str(value).strip()
    return (text if text.isprintable() else printable(text)) or None
