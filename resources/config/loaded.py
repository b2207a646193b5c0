"""The loaded config, as the rest of the product sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from resources.config.celery import CelerySettings
from resources.config.offers import OffersSettings
from resources.config.operations import Operations
from resources.errors import ConfigError
from resources.registry.settings import Marking
from resources.settings.common import suggest
from resources.settings.environment import Environment
from resources.settings.source import Partition, Policy, Source


@dataclass(frozen=True)
class Config:
    environment: Environment
    timezone: ZoneInfo
    sources: Mapping[str, Source]
    offers: OffersSettings
    marking: Marking | None
    operations: Operations
    celery: CelerySettings | None
    owners: Sequence[str]
    definitions: Sequence[str]
    """The files and modules that hold the user's own Dagster definitions."""

    @property
    def partitions(self) -> list[Partition]:
        sources = self.sources.values()
        return [partition for source in sources for kind in source.kinds for partition in source.list_partitions(kind)]

    def get_source(self, name: str) -> Source:
        if name not in self.sources:
            raise ConfigError(f"{self.environment.config_path} has no source `{name}`. {suggest(name, self.sources)}")
        return self.sources[name]

    def list_twins(self, partition: Partition) -> list[Partition]:
        source = self.sources.get(partition.source)
        return source.list_twins(partition) if source else [partition]

    def get_policy(self, partition: Partition) -> Policy:
        return self.sources[partition.source].get_policy(partition.kind)
