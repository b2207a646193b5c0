"""The Dagster names and tags that belong to a source's sweeps."""

from dataclasses import dataclass

import dagster as dg

from resources.settings.common import Kind
from resources.settings.source import Partition, make_identifier

LIMIT_TAG = "ingest/scope"
"""Holds the whole partition, `source/kind/credential`. Users' dagster.yaml files limit runs by it."""
KIND_TAG = "ingest/kind"
PARTITION_TAG = "dagster/partition"


@dataclass(frozen=True)
class Names:
    source: str
    kind: Kind

    @classmethod
    def of(cls, partition: Partition) -> "Names":
        return cls(partition.source, partition.kind)

    @property
    def asset(self) -> dg.AssetKey:
        return dg.AssetKey([self.source, self.kind])

    @property
    def op(self) -> str:
        return f"{make_identifier(self.source)}__{self.kind}"

    @property
    def job(self) -> str:
        return f"{make_identifier(self.source)}_{self.kind}_sweep"

    @property
    def schedule(self) -> str:
        return f"{make_identifier(self.source)}_{self.kind}_schedule"
