"""Applies a repair to the partitions that an operator means."""

from collections.abc import Callable

from sqlalchemy import Engine

from ingestion_assets.sweeps.storage.replay import replay_quarantine
from resources.errors import ConfigError, SweepError
from resources.settings.common import suggest
from resources.settings.source import Partition, Source

Repair = Callable[[Source, Partition, Engine, str], str]


def choose_partitions(repair: Repair, source: Source, kind: str | None, credential: str | None) -> list[Partition]:
    """With no kind, a replay covers them all. The other repairs discard something, so they take the first alone."""
    if kind is None:
        kinds = source.kinds if repair is replay_quarantine else source.kinds[:1]
    elif not (kinds := [each for each in source.kinds if each == kind.lower()]):
        raise ConfigError(f"{source.name} has no `{kind}` block. {suggest(kind, source.kinds)}")
    return [partition for each in kinds for partition in source.list_partitions(each, credential)]


def repair_each(
    repair: Repair, source: Source, partitions: list[Partition], engine: Engine, holder: str, say: Callable[[str], None]
) -> None:
    """A partition that is busy does not keep the others from being repaired. It is reported at the end."""
    refusals = []
    for partition in partitions:
        try:
            say(repair(source, partition, engine, holder))
        except SweepError as error:
            refusals.append(str(error))
    if refusals:
        raise SweepError(" ".join(refusals))
