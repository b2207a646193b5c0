"""`ingest reset`, `approve`, `replay`, `pause` and `unpause`."""

from collections.abc import Callable

from sqlalchemy import Engine

from ingestion_assets.cli.context import connect, find_environment, stdout
from resources.config.loader import load_config
from resources.cursors.store import CursorStore
from resources.settings.common import Kind
from resources.settings.source import Scope, Source


def run_repair(
    repair: Callable[[Source, Scope, CursorStore, str], str], name: str, kind: Kind, credential: str | None
) -> None:
    config = load_config(find_environment())
    source = config.get_source(name)
    scopes = source.list_scopes(kind, credential)
    with connect(config.environment) as engine:
        for scope in scopes:
            stdout.print(repair(source, scope, CursorStore(engine), repair.__name__))


def run_switch(switch: Callable[[Engine, str], str], name: str) -> None:
    config = load_config(find_environment())
    source = config.get_source(name)
    with connect(config.environment) as engine:
        stdout.print(switch(engine, source.name))
