"""Turns a supplier's record into rows that PostgreSQL will take, or into a reason for quarantine."""

from typing import Any, NamedTuple

import msgspec

from resources.errors import BadRecordError
from resources.redaction import printable
from resources.sources.connector import Connector
from resources.sources.rows import Row
from resources.sources.values import UNSTORABLE, parse_identifier

MAX_DEPTH = 64

_ENCODER = msgspec.json.Encoder(decimal_format="number", order="deterministic")
# A search for one byte is ten times as fast as any other, and most rows have neither.
_BRACKET, _BACKSLASH = b"[\\"


class GoodRecord(msgspec.Struct, frozen=True):
    sku: str
    rows: list[tuple[Row, bytes]]
    """Each with its JSON."""


class BadRecord(NamedTuple):
    sku: str | None
    reason: str
    payload: bytes


def read_record(connector: Connector, record: Any, listing: str) -> GoodRecord | BadRecord:
    sku = None
    try:
        if not isinstance(record, dict):
            raise BadRecordError("The record is not a JSON object.")
        sku = parse_identifier(connector.read_sku(record, listing), "sku")
        return GoodRecord(sku, [(row, _encode(row)) for row in connector.parse(sku, record, listing)])
    except BadRecordError as error:
        secrets = connector.credential.secrets
        payload = _ENCODER.encode(secrets.conceal_within(_clean(record, 0, cut=True)))
        return BadRecord(sku, printable(secrets.conceal(str(error))), payload)


def _encode(row: Row) -> bytes:
    """Looking at the encoded bytes spares nearly every row a walk in Python."""
    try:
        encoded = _ENCODER.encode(row)
        openers = encoded.count(b"{") + (_BRACKET in encoded and encoded.count(b"["))
        if openers <= MAX_DEPTH and not (_BACKSLASH in encoded and b"\\u0000" in encoded):
            return encoded
    except (UnicodeEncodeError, RecursionError):
        pass
    return _ENCODER.encode(_clean(msgspec.structs.asdict(row), -1, cut=False))


def _clean(value: Any, depth: int, *, cut: bool) -> Any:
    """PostgreSQL's text holds neither NUL nor a lone surrogate, so each becomes U+FFFD."""
    if isinstance(value, str):
        return UNSTORABLE.sub("\ufffd", value)
    if not isinstance(value, dict | list):
        return value
    if depth >= MAX_DEPTH:
        if cut:
            return "…"
        raise BadRecordError(f"The record is nested more than {MAX_DEPTH} levels deep. Add that field to `ignore`.")
    if isinstance(value, list):
        return [_clean(item, depth + 1, cut=cut) for item in value]
    return {_clean(key, depth, cut=cut): _clean(item, depth + 1, cut=cut) for key, item in value.items()}
