"""The Dagster names and tags that belong to a source's sweeps."""

from dataclasses import dataclass

import dagster as dg

from resources.settings.common import Kind
from resources.settings.source import Scope, make_identifier

SCOPE_TAG = "ingest/scope"
KIND_TAG = "ingest/kind"
PARTITION_TAG = "dagster/partition"


@dataclass(frozen=True)
class Names:
    source: str
    kind: Kind

    @classmethod
    def of(cls, scope: Scope) -> "Names":
        return cls(scope.source, scope.kind)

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
