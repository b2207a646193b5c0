"""`ingest db`."""

import os
import shutil

from ingestion_assets.cli.context import connect, find_environment, stdout
from resources.config.environment import Environment
from resources.database.binaries import find_binaries
from resources.database.embedded import EmbeddedServer
from resources.database.engine import find_database_url, parse_url


def print_url() -> None:
    print(_prepare_url())


def open_shell(arguments: list[str]) -> None:
    url = _prepare_url()
    variables = {**os.environ, "PGOPTIONS": f"-csearch_path=ingest,public {os.environ.get('PGOPTIONS', '')}"}
    # A password on the command line would show in every user's process list.
    if password := parse_url(url, "psycopg").password:
        variables["PGPASSWORD"] = password
        account, _, address = url.rpartition("@")
        url = f"{':'.join(account.split(':')[:2])}@{address}"
    psql = shutil.which("psql") or str(find_binaries() / "psql")
    os.execve(psql, [psql, "--dbname", url, *arguments], variables)


def stop_server() -> None:
    was_running = EmbeddedServer(Environment.load().home).stop()
    stdout.print("The embedded database has stopped." if was_running else "The embedded database is not running.")


def _prepare_url() -> str:
    environment = find_environment()
    with connect(environment):
        return find_database_url(environment)
