"""A role for BI tools, which sees the views and none of the tables behind them, so no token."""

import secrets

from psycopg import sql
from sqlalchemy import Engine

from resources.database.queries import query

READER = "ingest_reader"


def admit_reader(engine: Engine) -> str:
    """Returns its new password. The server gets only a hash, so no log of statements can show it."""
    password = secrets.token_urlsafe(24)
    with engine.begin() as connection:
        connection.execute(query("database/create_reader"))
        connection.execute(query("database/grant_reader"))
        driver = connection.connection.driver_connection
        assert driver is not None
        hashed = driver.pgconn.encrypt_password(password.encode(), READER.encode(), b"scram-sha-256").decode()
        driver.execute(sql.SQL("ALTER ROLE {} PASSWORD {}").format(sql.Identifier(READER), hashed))
    return password


def drop_reader(engine: Engine) -> None:
    with engine.begin() as connection:
        connection.execute(query("database/drop_reader"))
