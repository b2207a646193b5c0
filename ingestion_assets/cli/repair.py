"""`ingest reset`, `approve`, `replay`, `pause` and `unpause`."""

import getpass
from collections.abc import Callable

from sqlalchemy import Engine

from ingestion_assets.cli.context import connect, find_environment, stdout
from ingestion_assets.offers.refresh import keep_offers_current
from ingestion_assets.sweeps.repairing import Repair, choose_partitions, repair_each
from resources.config.loader import load_config


def run_repair(repair: Repair, name: str, kind: str | None, credential: str | None) -> None:
    config = load_config(find_environment())
    source = config.get_source(name)
    partitions = choose_partitions(repair, source, kind, credential)
    with connect(config.environment) as engine, keep_offers_current(engine, config):
        repair_each(repair, source, partitions, engine, repair.__name__, stdout.print)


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
