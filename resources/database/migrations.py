"""Applies `sql/migrations/NNNN_name.sql` in order, each at most once."""

from pathlib import Path

from sqlalchemy import Connection, Engine

from resources.database.queries import SQL_DIRECTORY, query
from resources.errors import DatabaseError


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
