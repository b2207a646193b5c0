"""Turns a supplier's record into rows that PostgreSQL will take, or into a reason for quarantine."""

import re
from typing import Any

import msgspec

from ingestion_assets.sweeps.storage.entities import ENTITY_BY_ROW_TYPE, SentRow
from resources.digests import compute_digest
from resources.errors import BadRecordError
from resources.redaction import Secrets, printable
from resources.sources.connector import Connector
from resources.sources.rows import Price, Product, Row
from resources.sources.values import UNSTORABLE, BadValueError, parse_identifier

MAX_DEPTH = 64

_ENCODER = msgspec.json.Encoder(decimal_format="number", order="deterministic")
_BRACKET = ord("[")
_BACKSLASH = ord("\\")
_QUOTED = re.compile(r"""(?<!\w)("[^"]*"|'[^']*')""")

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


class GoodRecord(msgspec.Struct, frozen=True, gc=False):
    sku: str
    rows: list[SentRow]
    digest: int | None = None
    """Of the record as it was sent, where equal rows do not make it the same record."""


class BadRecord(msgspec.Struct, frozen=True, kw_only=True):
    sku: str | None
    reason: str
    cause: str
    """The reason without the record's own values."""
    payload: bytes
    digest: int
    is_verbatim: bool
    """False if anything in the payload was concealed, cleaned or cut, so that it cannot stand for the record."""


def read_record(connector: Connector, record: Any, listing: str, *, is_a_lot: bool = False) -> GoodRecord | BadRecord:
    sku = None
    try:
        if not isinstance(record, dict):
            raise BadRecordError("The record is not a JSON object.")
        sku = parse_identifier(connector.read_sku(record, listing), "sku")
        rows = list(map(prepare_row, connector.parse(sku, record, listing)))
        return GoodRecord(sku, rows, compute_digest(ascii(record).encode()) if is_a_lot else None)
    except BadRecordError as error:
        return _describe_bad_record(record, sku, error, connector.credential.secrets)


def prepare_row(row: Row) -> SentRow:
    entity, encoded = ENTITY_BY_ROW_TYPE[type(row)], encode_row(row)
    return SentRow(row, entity, entity.get_key(row), compute_digest(encoded), encoded)


def encode_row(row: Row) -> bytes:
    try:
        encoded = _ENCODER.encode(row)
    except (UnicodeEncodeError, RecursionError):
        return _encode_with_care(row)
    if _may_be_unstorable(encoded):
        return _encode_with_care(row)
    unused = _UNUSED_ENDINGS.get(type(row))
    return encoded[: -len(unused)] + b"}" if unused and encoded.endswith(unused) else encoded


def _may_be_unstorable(encoded: bytes) -> bool:
    """Looking at the encoded bytes spares nearly every row a walk in Python.

    A search for one byte is ten times as fast as any other, and most rows have no bracket and no backslash.
    """
    containers = encoded.count(b"{")
    if _BRACKET in encoded:
        containers += encoded.count(b"[")
    return containers > MAX_DEPTH or (_BACKSLASH in encoded and b"\\u0000" in encoded)


def _encode_with_care(row: Row) -> bytes:
    fields = msgspec.structs.asdict(row)
    if any(_is_deeper_than(MAX_DEPTH, value) for value in fields.values()):
        raise BadRecordError(f"The record is nested more than {MAX_DEPTH} levels deep. Add that field to `ignore`.")
    optional = _OPTIONAL_FIELDS.get(type(row), ())
    if all(fields[name] is None for name in optional):
        fields = {name: value for name, value in fields.items() if name not in optional}
    return _ENCODER.encode(_clean(fields))


def _describe_bad_record(record: Any, sku: str | None, error: BadRecordError, secrets: Secrets) -> BadRecord:
    is_cut = _is_deeper_than(MAX_DEPTH, record)
    concealed = secrets.conceal_within(_cut_to(MAX_DEPTH, record) if is_cut else record)
    cleaned = _clean(concealed)
    payload = _ENCODER.encode(cleaned)
    reason = printable(secrets.conceal(str(error)))
    return BadRecord(
        sku=sku,
        reason=reason,
        # Whoever else shows a value in a message puts it in quotes.
        cause=error.cause if isinstance(error, BadValueError) else _QUOTED.sub("…", reason),
        payload=payload,
        # Cleaning can make two records look alike, and each is to have its own row.
        digest=compute_digest(payload if cleaned == concealed else ascii(concealed).encode()),
        is_verbatim=not is_cut and cleaned == record,
    )


def _is_deeper_than(levels: int, value: Any) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper_than(levels - 1, item) for item in items)


def _cut_to(levels: int, value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    if levels == 0:
        return "…"
    if isinstance(value, list):
        return [_cut_to(levels - 1, item) for item in value]
    return {key: _cut_to(levels - 1, item) for key, item in value.items()}


def _clean(value: Any) -> Any:
    """PostgreSQL's text holds neither NUL nor a lone surrogate, so each becomes U+FFFD."""
    if isinstance(value, str):
        return UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, list):
        return [_clean(item) for item in value]
    if isinstance(value, dict):
        return {_clean(key): _clean(item) for key, item in value.items()}
    return value
