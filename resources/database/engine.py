"""Opens the product's database, starting it if it is embedded and applying each migration once, in order."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from resources.database.embedded import EmbeddedServer
from resources.database.queries import SQL_DIRECTORY, query
from resources.errors import DatabaseError
from resources.settings.environment import Environment

OLDEST_POSTGRESQL = 15


def find_database_url(environment: Environment) -> str:
    """A plain `postgresql://` URL. The demo has a database of its own, so its goods never mix with real ones."""
    return environment.database_url or EmbeddedServer(environment.home).start(
        "demo" if environment.is_demo else "ingest"
    )


def parse_url(url: str, driver: str) -> URL:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    # With a second @, part of the password would be taken for the host, and shown in errors.
    if (
        not parsed
        or parsed.get_backend_name() not in ("postgres", "postgresql")
        or url.partition("?")[0].count("@") > 1
    ):
        raise DatabaseError(
            "INGEST_DATABASE_URL is not a PostgreSQL URL. Write it like "
            "postgresql://user:password@host:5432/database, with special characters percent-encoded."
        )
    return parsed.set(drivername=f"postgresql+{driver}")


@contextmanager
def open_database(environment: Environment, *, prepare: bool = True) -> Iterator[Engine]:
    """Without `prepare` it opens even if the server is down, and the caller prepares it once it is up."""
    url = parse_url(find_database_url(environment), "psycopg")
    engine = create_engine(
        url.update_query_dict({"connect_timeout": "10", **url.query}),
        pool_pre_ping=True,
        hide_parameters=True,
        pool_logging_name="ingest",
        # A plan prepared while a table was empty would go on scanning it after the first load has filled it.
        # So a statement is never prepared for being frequent, but only if it asks to be.
        connect_args={"prepare_threshold": sys.maxsize, "client_encoding": "utf8"},
    )
    # The pool would log a traceback for each thing that it fails to close on a cut connection. The cut itself is
    # raised by the next statement, and explained there.
    logging.getLogger("sqlalchemy.pool.impl.QueuePool.ingest").setLevel(logging.CRITICAL)
    event.listen(engine, "connect", _configure_session)
    event.listen(engine, "do_execute", _execute_prepared)
    try:
        if prepare:
            prepare_database(engine)
        yield engine
    finally:
        engine.dispose()


def migrate(engine: Engine, directory: Path = SQL_DIRECTORY / "migrations") -> None:
    """Bring the database up to date in one transaction, so a failure or a kill leaves it as it was."""
    files = {int(path.name.partition("_")[0]): path for path in directory.glob("*.sql")}
    with engine.begin() as connection:
        if _read_version(connection) == max(files):
            return
    with engine.begin() as connection:
        connection.execute(query("database/lock_schema"))
        connection.execute(query("database/create_migration_table"))
        version = _read_version(connection)
        if version > max(files):
            raise DatabaseError(
                f"The database is at schema version {version}, newer than this release, which knows "
                f"{max(files)}. Nothing was changed. Upgrade supplier-ingestion."
            )
        for number in sorted(number for number in files if number > version):
            script = files[number].read_text(encoding="utf-8")
            connection.exec_driver_sql(script, execution_options={"no_parameters": True})
            connection.execute(query("database/record_migration"), {"version": number})
        connection.execute(query("database/grant_reader"))


def _read_version(connection: Connection) -> int:
    if not connection.scalar(query("database/has_migration_table")):
        return 0
    return int(connection.scalar(query("database/get_version")))


def _configure_session(connection: psycopg.Connection[Any], _: object) -> None:
    connection.execute(query("database/configure_session").text.encode())
    connection.commit()


def _execute_prepared(cursor: psycopg.Cursor[Any], statement: Any, values: Any, _: object) -> bool:
    """Returns whether it has run the statement."""
    if is_prepared := statement.startswith("-- Prepared"):
        cursor.execute(statement, values, prepare=True)
    return bool(is_prepared)


def limit_idle_transactions(engine: Engine, seconds: float) -> Engine:
    """The same pool, but the server ends a transaction that a frozen or cut-off process leaves open, with its locks."""
    limited, values = engine.execution_options(), {"timeout": f"{seconds:f}s"}
    event.listen(limited, "begin", lambda connection: connection.execute(query("database/limit_idling"), values))
    return limited


def describe_database_error(error: DBAPIError) -> str:
    """The server's first line, without the statement or the data that follow it."""
    cause = str(error.orig).strip().partition("\n")[0]
    is_full = type(error.orig).__name__ == "DiskFull"  # Dagster's driver has a class of its own by that name.
    return f"{cause}. Free some space on the database's disk" if is_full else cause


def prepare_database(engine: Engine) -> None:
    try:
        with engine.connect() as connection:
            version, encoding = connection.execute(query("database/describe_server")).one()
        if version < OLDEST_POSTGRESQL or encoding != "UTF8":
            raise DatabaseError(
                f"The database is PostgreSQL {version} in {encoding}. "
                f"Point INGEST_DATABASE_URL at a UTF8 database on PostgreSQL {OLDEST_POSTGRESQL} or later."
            )
        return migrate(engine)
    except DBAPIError as error:
        cause = describe_database_error(error)
    raise DatabaseError(
        f"PostgreSQL cannot be used: {cause}. Check INGEST_DATABASE_URL, that the server is up, "
        "and that the user may create schemas in that database."
    )
