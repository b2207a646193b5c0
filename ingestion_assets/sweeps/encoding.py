"""Makes rows ready for PostgreSQL: cleans them, and works out their keys and fingerprints."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import msgspec

from ingestion_assets.sweeps.storage.entities import ENTITY_BY_ROW_TYPE, SentRow
from resources.digests import compute_digest
from resources.errors import BadRecordError
from resources.sources.rows import Price, Product, Row
from resources.sources.values import UNSTORABLE

MAX_DEPTH = 64

ENCODER = msgspec.json.Encoder(decimal_format="number", order="deterministic")
_BRACKET = ord("[")
_BACKSLASH = ord("\\")

# A stored fingerprint is the digest of a row's JSON. These last fields are left out of it while all of them are
# null, so that a row which uses none has the same fingerprint in every release.
_OPTIONAL_FIELDS: dict[type[Row], tuple[str, ...]] = {
    Product: ("pack_size", "order_multiple"),
    Price: ("min_quantity", "vat_rate", "pack_size", "order_multiple"),
}
_UNUSED_ENDINGS = {
    row_type: "".join(f',"{field}":null' for field in fields).encode() + b"}"
    for row_type, fields in _OPTIONAL_FIELDS.items()
}


def prepare_rows(unprepared: Iterable[Row]) -> list[SentRow]:
    """Raises `BadRecordError` if any of them cannot be stored."""
    rows = list(unprepared)
    entities = [ENTITY_BY_ROW_TYPE[type(row)] for row in rows]
    encoded = list(map(_encode_plain, rows))
    for place in [place for place, json in enumerate(encoded) if not json]:
        rows[place], encoded[place] = _clean_and_encode(rows[place])
    if b"NaN" in (everything := b"".join(encoded)) or b"Infinity" in everything:  # An older msgspec encodes these.
        for row in rows:
            _refuse_infinite(row)
    keys = [entity.get_key(row) for entity, row in zip(entities, rows, strict=True)]
    return list(map(SentRow, rows, entities, keys, map(compute_digest, encoded), encoded))


def is_too_deep(value: Any, levels: int = MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(is_too_deep(item, levels - 1) for item in items)


def clean(value: Any) -> Any:
    """PostgreSQL's text holds neither NUL nor a lone surrogate, so each becomes U+FFFD."""
    if isinstance(value, str):
        return UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, list):
        return [clean(item) for item in value]
    if isinstance(value, dict):
        return {clean(key): clean(item) for key, item in value.items()}
    return value


def _encode_plain(row: Row) -> bytes:
    """Empty for a row that may be too deep or need cleaning. Its bytes show that, so few rows need a walk in Python.

    A search for one byte is ten times as fast as any other, and most rows have no bracket and no backslash.
    """
    try:
        encoded = ENCODER.encode(row)
    except (ValueError, RecursionError):
        return b""
    containers = encoded.count(b"{") + (encoded.count(b"[") if _BRACKET in encoded else 0)
    if containers > MAX_DEPTH or (_BACKSLASH in encoded and b"\\u0000" in encoded):
        return b""
    unused = _UNUSED_ENDINGS.get(type(row))
    return encoded[: -len(unused)] + b"}" if unused and encoded.endswith(unused) else encoded


def _clean_and_encode(row: Row) -> tuple[Row, bytes]:
    _refuse_infinite(row)
    fields = msgspec.structs.asdict(row)
    if any(map(is_too_deep, fields.values())):
        raise BadRecordError(f"The record is nested more than {MAX_DEPTH} levels deep. Add that field to `ignore`.")
    optional = _OPTIONAL_FIELDS.get(type(row), ())
    if all(fields[name] is None for name in optional):
        fields = {name: value for name, value in fields.items() if name not in optional}
    cleaned = clean(fields)
    return type(row)(**cleaned), ENCODER.encode(cleaned)


def _refuse_infinite(row: Row) -> None:
    """PostgreSQL would store such a number. Only a plug-in can make one."""
    for name, value in msgspec.structs.asdict(row).items():
        if isinstance(value, Decimal) and not value.is_finite():
            raise BadRecordError(f"{name} is {value}, which is not a number.")
