"""`ingest reset`, `approve`, `replay`, `pause` and `unpause`."""

from collections.abc import Callable

from sqlalchemy import Engine

from ingestion_assets.cli.context import connect, find_environment, stdout
from resources.config.loader import load_config
from resources.settings.common import Kind
from resources.settings.source import Partition, Source


def run_repair(
    repair: Callable[[Source, Partition, Engine, str], str], name: str, kind: Kind, credential: str | None
) -> None:
    config = load_config(find_environment())
    source = config.get_source(name)
    partitions = source.list_partitions(kind, credential)
    with connect(config.environment) as engine:
        for partition in partitions:
            stdout.print(repair(source, partition, engine, repair.__name__))


def run_switch(switch: Callable[[Engine, str], str], name: str) -> None:
    config = load_config(find_environment())
    source = config.get_source(name)
    with connect(config.environment) as engine:
        stdout.print(switch(engine, source.name))
