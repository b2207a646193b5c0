"""The baseline of the import: batches of `INSERT ... ON CONFLICT DO NOTHING` through SQLAlchemy.

It fills the product's table of codes, and is spared checking them and queueing them.
"""

import sys
from itertools import islice
from pathlib import Path

from sqlalchemy import BigInteger, Column, MetaData, Table, Text, create_engine
from sqlalchemy.dialects.postgresql import insert

from resources.database.engine import parse_url

BATCH_ROWS = 10_000


def main(url: str, path: Path) -> None:
    columns = Column("code_id", BigInteger), Column("batch_id", BigInteger), Column("cis", Text)
    table = Table("marking_code", MetaData(schema="ingest"), *columns)
    skip_known = insert(table).on_conflict_do_nothing(index_elements=["cis"])
    # With RETURNING, SQLAlchemy sends a thousand rows in each statement. Without, it sends each row alone.
    statement = skip_known.returning(table.c.code_id)
    engine = create_engine(parse_url(url, "psycopg"))
    with path.open() as file:
        rows = ({"batch_id": number // 1000, "cis": line.rstrip("\n")} for number, line in enumerate(file))
        while batch := list(islice(rows, BATCH_ROWS)):
            with engine.begin() as connection:
                connection.execute(statement, batch)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
