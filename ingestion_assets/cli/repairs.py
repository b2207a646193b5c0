"""`ingest reset`, `replay`, `approve`, `reject`, `undo`, `pause` and `unpause`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from sqlalchemy import Engine

from ingestion_assets.cli.console import (
    CredentialOption,
    PausedBy,
    PauseReason,
    SourceName,
    Yes,
    ask,
    connect,
    find_environment,
    find_user_name,
    stdout,
)
from ingestion_assets.offers.refresh import keep_few_offers, keep_offers_current
from ingestion_assets.runs.pauses import pause_source, unpause_source
from ingestion_assets.sweeps.repairs import (
    approve_changes,
    choose_partitions,
    reject_changes,
    repair_each,
    replay_quarantine,
    reset_sweep,
)
from ingestion_assets.sweeps.undo import undo_sweeps
from resources.config.loader import load_config
from resources.errors import ConfigError, DatabaseError, LockLostError
from resources.settings.common import Kind
from resources.settings.source import Source

_Kind = Annotated[Kind | None, typer.Option(case_sensitive=False, help="By default both; for `reset`, the catalog.")]
_Hold = Annotated[
    int | None, typer.Option(metavar="N", help="The number in the alert. A hold that has grown since is refused.")
]


def reset(name: SourceName, kind: _Kind = None, credential: CredentialOption = None) -> None:
    with _open_source(name) as (source, engine):
        repair_each(reset_sweep, source, kind, credential, engine, "reset_sweep", stdout.print)


def replay(name: SourceName, kind: _Kind = None, credential: CredentialOption = None) -> None:
    with _open_source(name) as (source, engine):
        repair_each(replay_quarantine, source, kind, credential, engine, "replay_quarantine", stdout.print)


def approve(name: SourceName, kind: _Kind = None, credential: CredentialOption = None, hold: _Hold = None) -> None:
    with _open_source(name) as (source, engine):
        stdout.print(
            approve_changes(source, choose_partitions(source, kind, credential), engine, "approve_changes", hold)
        )


def reject(name: SourceName, kind: _Kind = None, credential: CredentialOption = None, hold: _Hold = None) -> None:
    with _open_source(name) as (source, engine):
        stdout.print(
            reject_changes(source, choose_partitions(source, kind, credential), engine, "reject_changes", hold)
        )


def undo(
    name: SourceName,
    kind: _Kind = None,
    credential: CredentialOption = None,
    since: Annotated[int | None, typer.Option(metavar="SWEEP_ID", help="That sweep and all later ones.")] = None,
    is_confirmed: Yes = False,
) -> None:
    has_begun = False

    def confirm(plan: str) -> bool:
        nonlocal has_begun
        stdout.print(plan)
        has_begun = is_confirmed or ask("The states that are undone leave history for good. Go on?")
        return has_begun

    try:
        with _open_source(name) as (source, engine):
            partitions = choose_partitions(source, kind, credential)
            done = undo_sweeps(source, partitions, engine, "ingest undo", since, confirm)
    except (DatabaseError, LockLostError):
        if not has_begun:
            raise
        raise DatabaseError(
            "PostgreSQL failed, perhaps after the undo was saved, and a plain `ingest undo` would then take back one "
            "more sweep. Run it again with --since and the first sweep's number above, which is safe to repeat."
        ) from None
    if not done:
        raise ConfigError("Nothing was changed. To go on, answer y, or add --yes.")
    stdout.print(done)


def pause(name: SourceName, reason: PauseReason = None, by: PausedBy = None) -> None:
    config = load_config(find_environment())
    with connect(config.environment) as engine:
        stdout.print(pause_source(engine, config.get_source(name).name, by or find_user_name(), reason))


def unpause(name: SourceName) -> None:
    config = load_config(find_environment())
    with connect(config.environment) as engine:
        stdout.print(unpause_source(engine, config.get_source(name).name))


@contextmanager
def _open_source(name: str) -> Iterator[tuple[Source, Engine]]:
    config = load_config(find_environment())
    source = config.get_source(name)
    with connect(config.environment) as engine:
        with keep_offers_current(engine, config):
            yield source, engine
        keep_few_offers(engine)
