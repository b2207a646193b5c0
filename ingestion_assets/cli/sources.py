"""`ingest sources`. Neither command edits the config, and each works before or after the user does."""

import shutil
from contextlib import suppress
from typing import Annotated

import typer

from ingestion_assets.cli.console import Yes, ask, connect, find_environment, stdout
from ingestion_assets.offers.refresh import refresh_offers
from ingestion_assets.operations.stored_sources import (
    count_stored,
    format_counts,
    purge_source,
    rename_source,
    retire_source,
)
from resources.config.loader import BAD_SOURCE_NAME, SOURCE_NAME, Config, load_config
from resources.errors import ConfigError
from resources.redaction import shorten
from resources.sources.file.connector import list_copies

app = typer.Typer(no_args_is_help=True)


@app.command()
def rename(
    old: Annotated[str, typer.Argument(help="The name that its rows are stored under.")],
    new: Annotated[str, typer.Argument(help="Give it this name in the config too.")],
) -> None:
    """Move a source's rows, history and cursors to a new name."""
    if not SOURCE_NAME.fullmatch(new):
        raise ConfigError(f"`{shorten(new)}` {BAD_SOURCE_NAME}")
    config = load_config(find_environment())
    with connect(config.environment) as engine:
        rename_source(engine, old, new)
        refresh_offers(engine, config)
    for folder in list_copies(config.environment.home, old):
        with suppress(OSError):  # A copy that cannot be found is downloaded again.
            folder.rename(folder.with_name(new + folder.name.removeprefix(old)))
    stdout.print(f"Renamed {old} to {new}, with its history and cursors.")
    _remind(config, old, f"Rename it to {new} there")


@app.command()
def remove(
    name: Annotated[str, typer.Argument(help="Take it out of the config too.")],
    purge: Annotated[bool, typer.Option("--purge", help="Delete its rows and history, after saying how many.")] = False,
    is_confirmed: Yes = False,
) -> None:
    """Retire a source's products, prices and stock. Their history stays."""
    _purge(name, is_confirmed=is_confirmed) if purge else _retire(name)


def _retire(name: str) -> None:
    config = load_config(find_environment())
    with connect(config.environment) as engine:
        counts = retire_source(engine, name)
        refresh_offers(engine, config)
    stdout.print(f"Retired {format_counts(counts)} of {name}. Its history stays.")
    _remind(config, name, "Take it out")


def _purge(name: str, *, is_confirmed: bool) -> None:
    config = load_config(find_environment())
    with connect(config.environment) as engine:
        stdout.print(f"This deletes {name} for good: {format_counts(count_stored(engine, name))}.")
        stdout.print("Its cursors, tokens and downloaded files go too.")
        if not (is_confirmed or ask("Delete it?")):
            raise ConfigError("Nothing was deleted. To go on, answer y, or add --yes.")
        purge_source(engine, name)
        refresh_offers(engine, config)
    for folder in list_copies(config.environment.home, name):
        shutil.rmtree(folder, ignore_errors=True)
    stdout.print(f"Deleted {name}.")
    _remind(config, name, "Take it out")


def _remind(config: Config, name: str, advice: str) -> None:
    if name in config.sources:
        path = config.environment.config_path
        stdout.print(f"{path} still has {name}. {advice}, or its next sweep will load it anew.")
