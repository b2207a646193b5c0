"""`ingest reset`, `replay`, `approve`, `reject`, `undo`, `pause` and `unpause`."""

import getpass
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import Engine

from ingestion_assets.cli.console import ask, connect, find_environment, stdout
from ingestion_assets.offers.refresh import keep_offers_current
from ingestion_assets.sweeps.repairs import Repair, choose_partitions, repair_each
from ingestion_assets.sweeps.undo import undo_sweeps
from resources.config.loader import load_config
from resources.errors import ConfigError
from resources.settings.source import Source


def run_repair(repair: Repair, name: str, kind: str | None, credential: str | None) -> None:
    with _open_source(name) as (source, engine):
        repair_each(repair, source, kind, credential, engine, repair.__name__, stdout.print)


def decide_hold(
    decide: Callable[..., str], name: str, kind: str | None, credential: str | None, hold: int | None
) -> None:
    with _open_source(name) as (source, engine):
        stdout.print(decide(source, choose_partitions(source, kind, credential), engine, decide.__name__, hold))


def run_undo(name: str, kind: str | None, credential: str | None, since: int | None, *, is_confirmed: bool) -> None:
    def confirm(plan: str) -> bool:
        stdout.print(plan)
        return is_confirmed or ask("The states that are undone leave history for good. Go on?")

    with _open_source(name) as (source, engine):
        done = undo_sweeps(source, choose_partitions(source, kind, credential), engine, "ingest undo", since, confirm)
    if not done:
        raise ConfigError("Nothing was changed. To go on, answer y, or add --yes.")
    stdout.print(done)


@contextmanager
def _open_source(name: str) -> Iterator[tuple[Source, Engine]]:
    config = load_config(find_environment())
    source = config.get_source(name)
    with connect(config.environment) as engine, keep_offers_current(engine, config):
        yield source, engine


def run_switch(switch: Callable[[Engine, str], str], name: str) -> None:
    config = load_config(find_environment())
    source = config.get_source(name)
    with connect(config.environment) as engine:
        stdout.print(switch(engine, source.name))


def find_user_name() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return None
