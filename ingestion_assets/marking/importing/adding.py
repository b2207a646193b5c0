"""Queues canonical codes in full batches. Any number of importers may do so at once."""

from typing import NamedTuple

import msgspec
import psycopg
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError, IntegrityError

from resources.database.arrays import to_integer_array
from resources.database.queries import query


class QueuedCodes(NamedTuple):
    code_ids: list[int | None]
    """For each code in turn."""
    untracked: list[int]


class AddedCodes(NamedTuple):
    code_ids: list[int]
    """For each code in turn, new or not."""
    new: int
    untracked: list[int]


def add_codes(connection: Connection, codes: list[str], batch_size: int, *, expect_all_new: bool) -> AddedCodes:
    """Give each code once, and sorted, so that two importers with the same codes cannot deadlock.

    `expect_all_new` saves looking each one up, and wastes the attempt if it is wrong.
    """
    found = QueuedCodes([None] * len(codes), []) if expect_all_new else look_up_codes(connection, codes)
    new_ids: list[int] = []
    while fresh := _list_fresh(codes, found):
        try:
            with connection.begin_nested():
                batches = [fresh[start : start + batch_size] for start in range(0, len(fresh), batch_size)]
                new_ids = _queue(connection, batches)
            break
        except IntegrityError:
            tried, found = found, look_up_codes(connection, codes)
            if found.code_ids == tried.code_ids:
                raise
    if len(new_ids) == len(codes):
        return AddedCodes(new_ids, len(new_ids), [])
    unused = iter(new_ids)
    return AddedCodes([code_id or next(unused) for code_id in found.code_ids], len(new_ids), found.untracked)


def look_up_codes(connection: Connection, codes: list[str]) -> QueuedCodes:
    code_ids, untracked = connection.execute(query("marking/look_up_codes"), {"codes": "\n".join(codes)}).one()
    return QueuedCodes(msgspec.json.decode(code_ids), untracked)


def _list_fresh(codes: list[str], found: QueuedCodes) -> list[str]:
    if not any(found.code_ids):
        return codes
    return [code for code, code_id in zip(codes, found.code_ids, strict=True) if code_id is None]


def _queue(connection: Connection, batches: list[list[str]]) -> list[int]:
    """Returns the codes' ids."""
    reserved = connection.execute(query("marking/reserve_ids"), {"count": len(batches)}).all()
    code_ids: list[int] = []
    rows: list[str] = []
    for (batch_id, first), batch in zip(reserved, batches, strict=True):
        code_ids += (own_ids := list(range(first, first + len(batch))))
        spelt_ids = to_integer_array(own_ids).strip("{}").split(",")
        # A code's alphabet has nothing that COPY would need escaped.
        parts = ["its id", f"\t{batch_id}\t", "the code", "\n"] * len(batch)
        parts[0::4], parts[2::4] = spelt_ids, batch
        rows.append("".join(parts))
    _copy(connection, query("marking/copy_codes").text, "".join(rows))
    sizes = {"batch_ids": [batch_id for batch_id, _ in reserved], "sizes": list(map(len, batches))}
    connection.execute(query("marking/add_batches"), sizes)
    return code_ids


def _copy(connection: Connection, statement: str, rows: str) -> None:
    """SQLAlchemy has no COPY, but callers expect its errors."""
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    try:
        with driver.cursor() as cursor, cursor.copy(statement.encode()) as copy:
            copy.write(rows)
    except psycopg.Error as error:
        raise DBAPIError.instance(statement, None, error, psycopg.Error) from None
