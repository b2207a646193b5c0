"""`ingest db`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Connect to the database, share it, back it up, or stop the embedded one.", no_args_is_help=True)


@app.command()
def url() -> None:
    """Print the database's URL."""
    from ingestion_assets.cli.db import print_url

    print_url()


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def shell(context: typer.Context) -> None:
    """Open psql. Other arguments go to it, as in: ingest db shell -c 'TABLE sweeps'."""
    from ingestion_assets.cli.db import open_shell

    open_shell(context.args)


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
    from ingestion_assets.cli.db import remove_reader, share_with_reader

    remove_reader() if remove else share_with_reader(port, schema or [])


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="It is replaced if it exists.")]) -> None:
    """Save the data and Dagster's runs with pg_dump. Sweeps may go on meanwhile."""
    from ingestion_assets.cli.db import back_up

    back_up(file)


@app.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Load a backup with pg_restore, into a database that has never been used."""
    from ingestion_assets.cli.db import restore_backup

    restore_backup(file)


@app.command()
def stop() -> None:
    """Stop the embedded server. The next command starts it again."""
    from ingestion_assets.cli.db import stop_server

    stop_server()
