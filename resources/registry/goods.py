"""What an item says of the goods. None of it is state, so a change in it adds no history."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec

from resources.digests import compute_digest
from resources.registry.items import Info, read_text

_PLAUSIBLE_YEARS = range(1971, 9999)  # The ends of the calendar stand for "none" in some systems.


class Goods(msgspec.Struct, frozen=True, gc=False):
    """What a GTIN's codes share. Its id is a digest of the rest."""

    goods_id: int
    gtin: str | None
    product_name: str | None
    product_group: str | None
    package_type: str | None


class Facts(msgspec.Struct, frozen=True, gc=False):
    digest: int = 0
    """Of the rest."""
    goods: Goods | None = None
    expires_at: datetime | None = None
    unreadable_expiry: str | None = None
    contents: tuple[str, ...] = ()


def read_facts(info: Info) -> Facts:
    shared = (info.gtin, info.product_name, info.product_group, info.general_package_type or info.package_type)
    try:
        facts = _read_shared(*shared)
    except TypeError:  # One of them is a list or an object, which cannot be cached.
        facts = _read_shared(*map(read_text, shared))
    if not (info.expiration_date or info.child):
        return facts
    expiry = read_text(info.expiration_date)
    expires_at = _parse_time(expiry) if expiry else None
    children = info.child if isinstance(info.child, list) else [info.child]
    contents = tuple(sorted(set(filter(None, map(read_text, children)))))
    digest = compute_digest(msgspec.msgpack.encode((facts.digest, expiry, contents)))
    return Facts(digest, facts.goods, expires_at, None if expires_at else expiry, contents)


@lru_cache(maxsize=4096)  # Codes come in lots of one product.
def _read_shared(*values: Any) -> Facts:
    gtin, *others = map(read_text, values)
    fields = [gtin.zfill(14) if gtin and gtin.isdigit() else gtin, *others]
    if not any(fields):
        return Facts()
    goods_id = compute_digest(msgspec.msgpack.encode(fields))
    return Facts(goods_id, Goods(goods_id, *fields))


def _parse_time(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    if moment.year not in _PLAUSIBLE_YEARS:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
