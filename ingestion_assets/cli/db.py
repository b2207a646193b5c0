"""`ingest db`. It runs PostgreSQL's own programs, in a version that fits the server."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy import URL, Engine
from sqlalchemy.exc import DBAPIError

from ingestion_assets.cli.console import connect, find_environment, stderr, stdout
from resources.database.embedded import EmbeddedServer, find_binaries
from resources.database.engine import describe_database_error, find_database_url, parse_url
from resources.database.queries import query
from resources.database.reader import READER, admit_reader, check_schema, drop_reader
from resources.errors import ConfigError, DatabaseError
from resources.files.local import replacing
from resources.settings.environment import Environment

_OPTIONS = ("--schema=ingest", "--schema=dagster", "--no-owner", "--no-privileges")
_NO_TOKENS = "--exclude-table-data=ingest.token"

app = typer.Typer(no_args_is_help=True)


@app.command("url")
def print_url() -> None:
    """Print the database's URL."""
    print(_prepare_url())


@app.command("shell", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def open_shell(context: typer.Context) -> None:
    """Open psql. Other arguments go to it, as in: ingest db shell -c 'TABLE sweeps'."""
    url, variables = move_password_aside(_prepare_url())
    variables["PGOPTIONS"] = f"-csearch_path=ingest,public {variables.get('PGOPTIONS', '')}"
    psql = shutil.which("psql") or str(find_binaries() / "psql")
    os.execve(psql, [psql, "--dbname", url, *context.args], variables)


def move_password_aside(url: str) -> tuple[str, dict[str, str]]:
    """A URL and variables for PostgreSQL's programs. A password in an argument shows in every user's process list."""
    parsed = parse_url(url, "psycopg")
    if parsed.password:
        account, _, address = url.rpartition("@")
        url = f"{':'.join(account.split(':')[:2])}@{address}"
    url = re.sub("(?<=[?&])password=[^&]*&?", "", url).rstrip("?&")
    password = parsed.query.get("password") or parsed.password
    return url, {**os.environ, **({"PGPASSWORD": str(password)} if password else {})}


@app.command()
def reader(
    port: Annotated[int | None, typer.Option(min=1024, max=65535, help="Embedded only: on 127.0.0.1.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Drop the role, and close the port.")] = False,
    schema: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A schema for it to own, as for dbt.")
    ] = None,
) -> None:
    """Print the URL of a role that can read our views and none of our tables. Each call gives it a new password."""
    if remove and schema:
        raise typer.BadParameter("--remove leaves every schema as it is. Leave out --schema.")
    _remove_reader() if remove else _share_with_reader(port, schema or [])


def _share_with_reader(port: int | None, schemas: list[str]) -> None:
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


def _remove_reader() -> None:
    environment = find_environment()
    with _manage_roles(environment) as engine:
        schemas = drop_reader(engine)
    if not environment.database_url:
        EmbeddedServer(environment.home).set_reader_port(None)
    fate = "It is dropped, unless another on this server uses it."
    if schemas:
        fate = f"It stays as the owner of {', '.join(schemas)}. To be rid of it, drop what it owns and run this again."
    stdout.print(f"{READER} can no longer read this database. {fate}")


@app.command("stop")
def stop_server() -> None:
    """Stop the embedded server. The next command starts it again."""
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


@app.command("backup")
def back_up(file: Annotated[Path, typer.Argument(help="It is replaced if it exists.")]) -> None:
    """Save the data and Dagster's runs with pg_dump. Sweeps may go on meanwhile."""
    # It does not migrate, so it may be run after an upgrade of the package to save the data as it was.
    with replacing(file, "Choose another file.") as draft:
        _run("pg_dump", find_environment(), "--format=custom", f"--file={draft}", _NO_TOKENS, *_OPTIONS)
        draft.chmod(0o600)
    stdout.print(f"Saved {file}.")


@app.command("restore")
def restore_backup(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Load a backup with pg_restore, into a database that has never been used."""
    environment = Environment.load()
    with connect(environment, prepare=False) as engine, engine.begin() as connection:
        if connection.scalar(query("database/is_used")):
            raise DatabaseError(
                "This database is already in use, and was left as it is. Point INGEST_HOME at a new folder, or "
                "INGEST_DATABASE_URL at a new database, and restore before any other command."
            )
        connection.execute(query("database/create_schemas"))
    _run("pg_restore", environment, "--single-transaction", *_OPTIONS, str(file.absolute()))
    with connect(environment) as engine, engine.begin() as connection:
        connection.execute(query("changes/note_restore"))
        stdout.print(f"Restored {file}. `ingest up` resumes what was under way.")


def _run(program: str, environment: Environment, *arguments: str) -> None:
    with connect(environment, prepare=False) as engine, engine.connect() as connection:
        major = connection.scalar(query("database/describe_server"))
    try:
        path = find_binaries(major) / program
    except DatabaseError:
        raise DatabaseError(f"The server is PostgreSQL {major}. Install that version, which has {program}.") from None
    url, variables = move_password_aside(find_database_url(environment))
    result = subprocess.run([path, "--dbname", url, *arguments], env=variables, capture_output=True, text=True)
    if result.returncode:
        raise DatabaseError(f"{result.stderr.strip()}\nNothing was changed.")
