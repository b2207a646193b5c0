"""`ingest sources`."""

from typing import Annotated

import typer

app = typer.Typer(help="Rename or remove what is stored under a source's name.", no_args_is_help=True)


@app.command()
def rename(
    old: Annotated[str, typer.Argument(help="The name that its rows are stored under.")],
    new: Annotated[str, typer.Argument(help="Give it this name in the config too.")],
) -> None:
    """Move a source's rows, history and cursors to a new name."""
    from ingestion_assets.cli import sources

    sources.rename(old, new)


@app.command()
def remove(
    name: Annotated[str, typer.Argument(help="Take it out of the config too.")],
    purge: Annotated[bool, typer.Option("--purge", help="Delete its rows and history, after saying how many.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before deleting.")] = False,
) -> None:
    """Retire a source's products, prices and stock. Their history stays."""
    from ingestion_assets.cli import sources

    sources.purge(name, is_confirmed=yes) if purge else sources.retire(name)
