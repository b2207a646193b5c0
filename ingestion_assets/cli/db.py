"""`ingest db`, but for backups."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL, Engine
from sqlalchemy.exc import DBAPIError

from ingestion_assets.cli.context import connect, find_environment, stderr, stdout
from resources.database.binaries import find_binaries
from resources.database.embedded import EmbeddedServer
from resources.database.engine import describe_database_error, find_database_url, parse_url
from resources.database.reader import READER, admit_reader, check_schema, drop_reader
from resources.errors import ConfigError, DatabaseError
from resources.settings.environment import Environment


def print_url() -> None:
    print(_prepare_url())


def open_shell(arguments: list[str]) -> None:
    url, variables = move_password_aside(_prepare_url())
    variables["PGOPTIONS"] = f"-csearch_path=ingest,public {variables.get('PGOPTIONS', '')}"
    psql = shutil.which("psql") or str(find_binaries() / "psql")
    os.execve(psql, [psql, "--dbname", url, *arguments], variables)


def move_password_aside(url: str) -> tuple[str, dict[str, str]]:
    """A URL and variables for PostgreSQL's programs. A password in an argument shows in every user's process list."""
    parsed = parse_url(url, "psycopg")
    if parsed.password:
        account, _, address = url.rpartition("@")
        url = f"{':'.join(account.split(':')[:2])}@{address}"
    url = re.sub("(?<=[?&])password=[^&]*&?", "", url).rstrip("?&")
    password = parsed.query.get("password") or parsed.password
    return url, {**os.environ, **({"PGPASSWORD": str(password)} if password else {})}


def share_with_reader(port: int | None, schemas: list[str]) -> None:
    environment = find_environment()
    if schemas:  # Before the port is opened.
        with connect(environment) as engine, engine.connect() as connection:
            for schema in schemas:
                check_schema(connection, schema)
    server = EmbeddedServer(environment.home)
    url = parse_url(find_database_url(environment), "psycopg").set(drivername="postgresql")
    if environment.database_url and port:
        raise ConfigError("--port is for the embedded server, and INGEST_DATABASE_URL names another. Leave it out.")
    if not environment.database_url:
        if not (port := port or server.reader_port):
            raise ConfigError("The embedded server has no port. Choose one, as in: ingest db reader --port 5433")
        server.set_reader_port(port)
        url = URL.create("postgresql", host="127.0.0.1", port=port, database=url.database)
    with _manage_roles(environment) as engine:
        password = admit_reader(engine, schemas)
    url = url.set(username=READER, password=password).difference_update_query(["user", "password"])
    print(url.render_as_string(hide_password=False))
    stderr.print("The password is shown only this once, and any earlier one no longer works.", style="dim")


def remove_reader() -> None:
    environment = find_environment()
    with _manage_roles(environment) as engine:
        schemas = drop_reader(engine)
    if not environment.database_url:
        EmbeddedServer(environment.home).set_reader_port(None)
    fate = "It is dropped, unless another on this server uses it."
    if schemas:
        fate = f"It stays as the owner of {', '.join(schemas)}. To be rid of it, drop what it owns and run this again."
    stdout.print(f"{READER} can no longer read this database. {fate}")


def stop_server() -> None:
    was_running = EmbeddedServer(Environment.load().home).stop()
    stdout.print("The embedded database has stopped." if was_running else "The embedded database is not running.")


@contextmanager
def _manage_roles(environment: Environment) -> Iterator[Engine]:
    with connect(environment) as engine:
        try:
            yield engine
        except DBAPIError as error:
            raise DatabaseError(
                f"{READER} was not changed: {describe_database_error(error)}. "
                "Run this as a user who may create roles and schemas."
            ) from None


def _prepare_url() -> str:
    environment = find_environment()
    with connect(environment):
        return find_database_url(environment)
