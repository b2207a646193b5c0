"""`ingest db backup` and `ingest db restore`: PostgreSQL's own programs, in a version that fits the server."""

import subprocess
import tempfile
from pathlib import Path

from ingestion_assets.cli.context import connect, find_environment, stdout
from ingestion_assets.cli.db import move_password_aside
from resources.database.binaries import find_binaries
from resources.database.engine import find_database_url
from resources.database.queries import query
from resources.errors import DatabaseError
from resources.settings.environment import Environment

_OPTIONS = ("--schema=ingest", "--schema=dagster", "--no-owner", "--no-privileges")


def back_up(file: Path) -> None:
    """It does not migrate, so it may be run after an upgrade of the package to save the data as it was."""
    try:
        # Only its owner can read the draft, as it holds tokens. A failure leaves an earlier backup as it was.
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder) / "draft"
            _run("pg_dump", find_environment(), "--format=custom", f"--file={draft}", *_OPTIONS)
            draft.chmod(0o600)
            draft.replace(file)
    except OSError as error:
        raise DatabaseError(f"{file} cannot be written: {error.strerror}. Choose another file.") from None
    stdout.print(f"Saved {file}. It holds the suppliers' tokens, so keep it private.")


def restore_backup(file: Path) -> None:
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
