"""What readers see: the views, and a role for BI tools that sees none of the tables behind them, so no token."""

import re
import secrets
from collections.abc import Sequence

from psycopg import sql
from sqlalchemy import Connection, Engine

from resources.database.queries import query
from resources.errors import ConfigError
from resources.settings.common import suggest

READER = "ingest_reader"
_SCHEMA_NAME = re.compile("[a-z_][a-z0-9_]{0,62}")


def admit_reader(engine: Engine, schemas: Sequence[str] = ()) -> str:
    """Returns its new password. The server gets only a hash, so no log of statements can show it."""
    password = secrets.token_urlsafe(24)
    with engine.begin() as connection:
        connection.execute(query("database/create_reader"))
        connection.execute(query("database/grant_reader"))
        for schema in schemas:
            _give_schema(connection, schema)
        driver = connection.connection.driver_connection
        assert driver is not None
        hashed = driver.pgconn.encrypt_password(password.encode(), READER.encode(), b"scram-sha-256").decode()
        driver.execute(sql.SQL("ALTER ROLE {} PASSWORD {}").format(sql.Identifier(READER), hashed))
    return password


def drop_reader(engine: Engine) -> list[str]:
    """Returns the schemas that it owns. They stay, with all that is in them."""
    with engine.begin() as connection:
        connection.execute(query("database/drop_reader"))
        return list(connection.scalars(query("database/list_reader_schemas")))


def check_schema(connection: Connection, name: str) -> None:
    if not _SCHEMA_NAME.fullmatch(name):
        raise ConfigError("--schema takes up to 63 small Latin letters, digits and _, as in: --schema analytics")
    found = connection.execute(query("database/describe_schema"), {"name": name}).one()
    if found.is_reserved or found.owner not in (None, READER):
        why = "is kept for the product or the server" if found.is_reserved else f"belongs to {found.owner}"
        raise ConfigError(f"The schema {name} {why}. Nothing was changed. Choose another name, such as analytics.")


def _give_schema(connection: Connection, name: str) -> None:
    check_schema(connection, name)
    connection.execute(query("database/let_reader_build"))
    statement = sql.SQL("CREATE SCHEMA IF NOT EXISTS {} AUTHORIZATION {}")
    connection.exec_driver_sql(statement.format(sql.Identifier(name), sql.Identifier(READER)).as_string())


def list_views(connection: Connection, wanted: str) -> dict[str, dict[str, str]]:
    """Each view's columns, with their SQL types. `wanted` must be among them."""
    views: dict[str, dict[str, str]] = {}
    for row in connection.execute(query("database/list_view_columns")):
        views.setdefault(row.table_name, {})[row.column_name] = row.data_type
    if wanted not in views:
        raise ConfigError(f"There is no view `{wanted}`. {suggest(wanted, views)}")
    return views
