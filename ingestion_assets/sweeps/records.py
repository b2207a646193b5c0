"""Turns a supplier's record into rows that PostgreSQL will take, or into a reason for quarantine."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import accumulate, chain, pairwise, repeat
from typing import Any

import msgspec

from ingestion_assets.sweeps.encoding import ENCODER, MAX_DEPTH, clean, is_too_deep, prepare_rows
from ingestion_assets.sweeps.storage.entities import SentRow
from resources.digests import compute_digest
from resources.errors import BadRecordError
from resources.redaction import Secrets, printable
from resources.sources.connector import Connector, MappedConnector
from resources.sources.lines import Lines
from resources.sources.rows import Product, Row
from resources.sources.values import BadValueError, parse_identifier

_QUOTED = re.compile(r"""(?<!\w)("[^"]*"|'[^']*')""")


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


def read_record(connector: Connector, record: Any, listing: str) -> GoodRecord | BadRecord:
    return read_records(connector, [record], listing)[0]


def read_records(
    connector: Connector, records: Sequence[Any], listing: str, *, are_lots: bool = False
) -> list[GoodRecord | BadRecord]:
    results: dict[int, GoodRecord | BadRecord] = {}
    skus: dict[int, str] = {}
    for place, record in enumerate(records):
        try:
            if not isinstance(record, dict):
                raise BadRecordError("The record is not a JSON object.")
            skus[place] = parse_identifier(connector.read_sku(record, listing), "sku")
        except BadRecordError as error:
            results[place] = _describe_bad_record(record, None, error, connector.credential.secrets)
    if skus:
        keyed = Lines.of(list(skus.values()), [records[place] for place in skus])
        results.update(zip(skus, _read_keyed(connector, keyed, listing, are_lots), strict=True))
    return [results[place] for place in range(len(records))]


def _read_keyed(connector: Connector, lines: Lines, listing: str, are_lots: bool) -> list[GoodRecord | BadRecord]:
    if isinstance(connector, MappedConnector):
        connector.parse_lines(lines, listing)
    else:
        lines.parse_each(lambda sku, record: map(_detach, connector.parse(sku, record, listing)))
    for place in lines.errors:
        lines.rows[place].clear()
    digests = [compute_digest(ascii(record).encode()) for record in lines.records] if are_lots else repeat(None)
    results: list[GoodRecord | BadRecord] = list(map(GoodRecord, lines.skus, _prepare(lines), digests))
    secrets = connector.credential.secrets
    for place, error in lines.errors.items():
        results[place] = _describe_bad_record(lines.records[place], lines.skus[place], error, secrets)
    return results


def _detach(row: Row) -> Row:
    """Rows are encoded only once all are parsed, and by then a plug-in may have used its dict again."""
    if isinstance(row, Product):
        with suppress(RecursionError):  # It is refused as too deep.
            copy = msgspec.to_builtins(row.attributes, builtin_types=[Decimal], order="deterministic")
            return msgspec.structs.replace(row, attributes=copy)
    return row


def _prepare(lines: Lines) -> list[list[SentRow]]:
    """All the rows together, which is faster, unless one of them makes its record bad."""
    try:
        prepared = prepare_rows(chain.from_iterable(lines.rows))
    except BadRecordError:
        return lines.apply(prepare_rows, lines.rows, failed=[])
    return [prepared[start:end] for start, end in pairwise(accumulate(map(len, lines.rows), initial=0))]


def _describe_bad_record(record: Any, sku: str | None, error: BadRecordError, secrets: Secrets) -> BadRecord:
    is_cut = is_too_deep(record)
    concealed = secrets.conceal_within(_cut_to(MAX_DEPTH, record) if is_cut else record)
    cleaned = clean(concealed)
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


def _cut_to(levels: int, value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    if levels == 0:
        return "…"
    if isinstance(value, list):
        return [_cut_to(levels - 1, item) for item in value]
    return {key: _cut_to(levels - 1, item) for key, item in value.items()}
