"""Queues canonical codes in full batches. Any number of importers may do so at once."""

from collections.abc import Iterable

import psycopg
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError, IntegrityError

from resources.database.queries import query


def add_codes(connection: Connection, codes: Iterable[str], batch_size: int, *, expect_all_new: bool) -> int:
    """Returns how many were new. `expect_all_new` saves looking each one up, and wastes the attempt if it is wrong."""
    # In one order for all importers, so that two with the same codes cannot deadlock.
    fresh = sorted(dict.fromkeys(codes))
    if not expect_all_new:
        fresh = _list_unknown(connection, fresh)
    while fresh:
        try:
            with connection.begin_nested():
                _queue(connection, [fresh[start : start + batch_size] for start in range(0, len(fresh), batch_size)])
            break
        except IntegrityError:
            tried, fresh = fresh, _list_unknown(connection, fresh)
            if fresh == tried:
                raise
    return len(fresh)


def _list_unknown(connection: Connection, codes: list[str]) -> list[str]:
    return sorted(connection.scalar(query("marking/list_unknown"), {"codes": "\n".join(codes)}).splitlines())


def _queue(connection: Connection, batches: list[list[str]]) -> None:
    batch_ids = connection.scalars(query("marking/reserve_batch_ids"), {"count": len(batches)}).all()
    # A code's alphabet has nothing that COPY would need escaped.
    rows = [f"{id_}\t" + f"\n{id_}\t".join(batch) for id_, batch in zip(batch_ids, batches, strict=True)]
    _copy(connection, query("marking/copy_codes").text, "\n".join(rows))
    connection.execute(query("marking/add_batches"), {"batch_ids": batch_ids, "sizes": list(map(len, batches))})


def _copy(connection: Connection, statement: str, rows: str) -> None:
    """SQLAlchemy has no COPY, but callers expect its errors."""
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    try:
        with driver.cursor() as cursor, cursor.copy(statement.encode()) as copy:
            copy.write(rows)
    except psycopg.Error as error:
        raise DBAPIError.instance(statement, None, error, psycopg.Error) from None
