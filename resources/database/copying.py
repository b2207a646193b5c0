"""Streams what `COPY … TO STDOUT` writes. PostgreSQL formats rows ten times as fast as Python can."""

from collections.abc import Generator
from itertools import islice
from typing import Any

import psycopg
from sqlalchemy import Connection, Select, TextClause
from sqlalchemy.exc import DBAPIError

from resources.database.queries import query
from resources.formats.writers import escape_json_lines

_ROWS_IN_A_BLOCK = 200
"""The socket holds about as many, so the server need not wait while a block is written."""
# JSON holds neither of these characters raw, so nothing is quoted or escaped.
_VERBATIM = r"FORMAT csv, DELIMITER E'\x01', QUOTE E'\x02'"

Statement = Select[Any] | TextClause
Blocks = Generator[bytes, None, None]
"""Of whole lines. Until it has ended or is closed, its connection can do nothing else."""


def copy_out(
    connection: Connection, statement: Statement, options: str, block_rows: int = _ROWS_IN_A_BLOCK
) -> Generator[list[Any], None, None]:
    """Blocks of rows, each row as bytes with its line end. Times are in UTC."""
    connection.execute(query("database/use_iso_times"))
    compiled = statement.compile(connection)
    command = f"COPY ({str(compiled).rstrip().removesuffix(';')}) TO STDOUT ({options})"
    session: Any = connection.connection.driver_connection
    try:
        with session.cursor().copy(command, compiled.params) as copy:
            rows = iter(copy)
            while block := list(islice(rows, block_rows)):
                yield block
    except psycopg.Error as error:
        raise DBAPIError.instance(None, None, error, psycopg.Error) from None


def copy_json_lines(connection: Connection, statement: Statement) -> Blocks:
    """For a statement whose one column is JSON with no line ends in its layout."""
    return (escape_json_lines(b"".join(block)) for block in copy_out(connection, statement, _VERBATIM))
