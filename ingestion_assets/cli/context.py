"""What every command starts from: its environment, its config and the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich.console import Console
from sqlalchemy import Engine
from sqlalchemy.exc import OperationalError

from ingestion_assets.demo.hosting import host_demo
from ingestion_assets.offers.matching.store import finish_upgrade
from resources.config.loaded import Config
from resources.config.loader import load_config
from resources.database.engine import describe_database_error, open_database
from resources.errors import DatabaseError
from resources.settings.environment import Environment

# Without markup, a supplier's text cannot restyle the terminal. `printable` deals with its control characters.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def ask(question: str) -> bool:
    try:
        return typer.confirm(question)
    except typer.Abort:  # Nobody is there to answer.
        return False


def find_environment() -> Environment:
    """The user's. If they have only ever run the demo, the demo's."""
    environment = Environment.load()
    if environment.is_unconfigured and environment.for_demo().config_path.exists():
        stderr.print("There is no ingest.yaml here, so this is the demo's data.", style="dim")
        return environment.for_demo()
    return environment


def load_config_to_fetch() -> Config:
    """The config, with the simulators up if it is the demo's."""
    environment = find_environment()
    return load_config(host_demo(environment) if environment.is_demo else environment)


@contextmanager
def connect(environment: Environment, *, prepare: bool = True) -> Iterator[Engine]:
    with open_database(environment, prepare=prepare) as engine:
        try:
            if prepare:
                finish_upgrade(engine)
            yield engine
        except OperationalError as error:
            cause = describe_database_error(error)
            raise DatabaseError(f"PostgreSQL failed: {cause}. Nothing is lost: run this again to go on.") from None
