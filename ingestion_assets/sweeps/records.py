"""Turns a supplier's records into rows that PostgreSQL will take, or into reasons for quarantine."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Context, Decimal
from functools import reduce
from itertools import chain, compress, repeat
from operator import is_
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ingestion_assets.sweeps.storage.entities import ENTITY_BY_ROW_TYPE, Entity
from resources.digests import compute_digest, compute_digests
from resources.errors import BadRecordError
from resources.redaction import Secrets, printable
from resources.sources.connector import Connector
from resources.sources.mapper import Mapper
from resources.sources.rows import Price, Product, RecordBatch, Row, Stock
from resources.sources.values import UNSTORABLE, BadValueError, parse_identifier

_EXACT = Context(prec=99)

MAX_DEPTH = 64

Numbers = NDArray[np.int64]

ENCODER = msgspec.json.Encoder(decimal_format="number", order="deterministic")
_QUOTED = re.compile(r"""(?<!\w)("[^"]*"|'[^']*')""")
# A stored fingerprint is the digest of a row's JSON. These last fields are left out of it while all of them are
# null, so that a row which uses none has the same fingerprint in every release.
_UNUSED_ENDINGS: dict[type[Row], list[bytes]] = {
    Product: [b',"pack_size":null,"order_multiple":null}'],
    Price: [b',"terms":null}', b',"min_quantity":null,"vat_rate":null,"pack_size":null,"order_multiple":null}'],
}


class BadRecord(msgspec.Struct, frozen=True, kw_only=True):
    sku: str | None
    reason: str
    cause: str
    """The reason without the record's own values."""
    payload: bytes
    digest: int
    is_verbatim: bool
    """False if anything in the payload was concealed, cleaned or cut, so that it cannot stand for the record."""


class Rows(NamedTuple):
    """Of one entity, in the order of their records."""

    entity: Entity
    rows: list[Any]
    places: Numbers
    """For each row, its record's index."""
    fingerprints: Numbers


class ParsedRecords(NamedTuple):
    """`skus` and `rows` have an item for each record, and `bad` is by the record's index."""

    skus: list[str | None]
    rows: list[list[Row]]
    by_entity: list[Rows]
    bad: dict[int, BadRecord]


class _NeedsCareError(Exception):
    """A row may have to be cleaned or refused. Its JSON shows that, so few rows need a walk in Python."""


def read_records(
    connector: Connector, records: Sequence[Any], listing: str, *, adds_lots: bool = False
) -> ParsedRecords:
    """With `adds_lots`, each record holds all its SKU's lots, which are added up."""
    skus, whole = map_records(connector.get_mapper(listing), records)
    rows = list(map(_add_up_within, whole.rows)) if adds_lots else whole.rows
    try:
        by_entity = sort_rows(rows, is_clean=False)
    except _NeedsCareError:
        rows = whole.apply(lambda some: list(map(_clean_row, some)), rows, failed=[])
        by_entity = sort_rows(rows)
    secrets = connector.credential.secrets
    errors = sorted(whole.errors.items())
    bad = {place: _describe_bad_record(records[place], skus[place], error, secrets) for place, error in errors}
    return ParsedRecords(skus, rows, by_entity, bad)


def map_records(mapper: Mapper, records: Sequence[Any]) -> tuple[list[str | None], RecordBatch]:
    """Each record's SKU, if it has one, and a batch that holds each record's rows or its error."""

    def read_sku(record: Any) -> str:
        if not isinstance(record, dict):
            raise BadRecordError("The record is not a JSON object.")
        return parse_identifier(mapper.read_sku(record), "sku")

    whole = RecordBatch.of(records)
    skus = whole.apply(read_sku, records)
    keyed = [place for place in range(len(records)) if place not in whole.errors]
    readable = [records[place] for place in keyed]
    mapper.map(RecordBatch([skus[place] for place in keyed], readable, readable, keyed, whole.rows, whole.errors))
    for place in whole.errors:
        whole.rows[place].clear()
    return skus, whole


def sort_rows(rows_by_record: Sequence[Sequence[Row]], *, is_clean: bool = True) -> list[Rows]:
    """Groups rows by entity, and gives each its fingerprint."""
    rows = list(chain.from_iterable(rows_by_record))
    places = np.repeat(np.arange(len(rows_by_record)), list(map(len, rows_by_record)))
    types, by_entity = list(map(type, rows)), []
    for row_type in sorted(set(types), key=str):
        is_of_type = list(map(is_, types, repeat(row_type)))
        chosen = list(compress(rows, is_of_type))
        encoded = list(map(ENCODER.encode, chosen)) if is_clean else _encode_plain(chosen)
        for unused in _UNUSED_ENDINGS.get(row_type, ()):
            encoded = [json[: -len(unused)] + b"}" if json.endswith(unused) else json for json in encoded]
        fingerprints = np.frombuffer(compute_digests(encoded), ">i8").astype(np.int64)
        by_entity.append(Rows(ENTITY_BY_ROW_TYPE[row_type], chosen, places[is_of_type], fingerprints))
    return by_entity


def _encode_plain(rows: list[Row]) -> list[bytes]:
    try:
        encoded = list(map(ENCODER.encode, rows))
    except (ValueError, RecursionError):
        raise _NeedsCareError from None
    everything = b"".join(encoded)
    is_product = isinstance(rows[0], Product)
    # A search for one byte is ten times as fast as any other, and most rows have no backslash and no bracket.
    if b"\\" in everything and b"\\u0000" in everything:
        raise _NeedsCareError
    if (b"N" in everything and b"NaN" in everything) or (b"I" in everything and b"Infinity" in everything):
        raise _NeedsCareError
    if is_product and (b"[" in everything or everything.count(b"{") > 2 * len(rows) + MAX_DEPTH - 2):
        for row, json in zip(rows, encoded, strict=True):
            if json.count(b"{") + json.count(b"[") > MAX_DEPTH and any(map(_is_too_deep, msgspec.structs.astuple(row))):
                raise _NeedsCareError
    return encoded


def _clean_row(row: Row) -> Row:
    fields = msgspec.structs.asdict(row)
    for name, value in fields.items():
        if isinstance(value, Decimal) and not value.is_finite():  # PostgreSQL would store it. Only a plug-in makes one.
            raise BadRecordError(f"{name} is {value}, which is not a number.")
    if any(map(_is_too_deep, fields.values())):
        raise BadRecordError(f"The record is nested more than {MAX_DEPTH} levels deep. Add that field to `ignore`.")
    return type(row)(**_clean(fields))


def _describe_bad_record(record: Any, sku: str | None, error: BadRecordError, secrets: Secrets) -> BadRecord:
    is_cut = _is_too_deep(record)
    concealed = secrets.conceal_within(_cut_to(MAX_DEPTH, record) if is_cut else record)
    cleaned = _clean(concealed)
    payload = ENCODER.encode(cleaned)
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


def _is_too_deep(value: Any, levels: int = MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_too_deep(item, levels - 1) for item in items)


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


def _add_up_within(rows: list[Row]) -> list[Row]:
    """For a record that holds all its SKU's lots."""
    lots_by_key: dict[tuple[str, str], list[Stock]] = defaultdict(list)
    for row in rows:
        if isinstance(row, Stock):
            lots_by_key[row.sku, row.warehouse].append(row)
    return [*(row for row in rows if not isinstance(row, Stock)), *map(add_up, lots_by_key.values())]


def add_up(lots: Sequence[Stock]) -> Stock:
    """The same whatever the lots' order. If they cannot be added, the quantity is unknown and the text lists them."""
    if len(lots) == 1:
        return lots[0]
    # An empty lot is nothing in any unit.
    counted = [lot for lot in lots if lot.quantity != 0] or lots
    units = {lot.unit for lot in counted}
    terms = sorted({_format_term(lot.quantity_text or "?", lot.unit, units) for lot in counted if lot.quantity is None})
    totals = {
        unit: reduce(_EXACT.add, quantities)
        for unit in units
        if (quantities := [lot.quantity for lot in counted if lot.unit == unit and lot.quantity is not None])
    }
    quantity: Decimal | None = None
    text = None
    if not terms and (len(totals) == 1 or not any(totals.values())):
        quantity = next(iter(totals.values()))
    elif totals or terms != ["?"]:
        numbers = sorted(_format_term(f"{total.normalize(_EXACT):f}", unit, units) for unit, total in totals.items())
        text = " + ".join([*numbers, *terms])
    return Stock(
        sku=lots[0].sku,
        warehouse=lots[0].warehouse,
        quantity=quantity,
        quantity_text=text,
        unit=next(iter(units)) if len(units) == 1 else None,
        warehouse_name=min((lot.warehouse_name for lot in lots if lot.warehouse_name), default=None),
    )


def _format_term(amount: str, unit: str | None, units: set[str | None]) -> str:
    return f"{amount} {unit}" if unit and len(units) > 1 else amount
