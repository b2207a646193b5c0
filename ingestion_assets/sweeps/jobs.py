"""The repairs, as jobs that an operator launches from the UI."""

from collections.abc import Callable

import dagster as dg
from pydantic import Field

from ingestion_assets.runs import report_plainly
from ingestion_assets.sweeps.repairs import approve_retirements, reset_sweep
from resources.config.settings import Kind
from resources.config.source import Config, Scope, Source
from resources.cursors.store import CursorStore


class ScopeConfig(dg.Config):
    source: str = Field(description="The source's name in the config.")
    kind: Kind = Field("catalog", description="catalog or commerce.")
    credential: str | None = Field(None, description="One credential. Without it, every one.")


def build_repair_jobs(config: Config) -> list[dg.JobDefinition]:
    return [_build_job(config, repair) for repair in (reset_sweep, approve_retirements)]


def _build_job(loaded: Config, repair: Callable[[Source, Scope, CursorStore, str], str]) -> dg.JobDefinition:
    @dg.op(name=repair.__name__, description=repair.__doc__)
    def run_repair(context: dg.OpExecutionContext, config: ScopeConfig, cursors: dg.ResourceParam[CursorStore]) -> None:
        def work() -> None:
            source = loaded.get_source(config.source)
            for scope in source.list_scopes(config.kind, config.credential):
                context.log.info(repair(source, scope, cursors, context.run.run_id))

        report_plainly(work)

    graph = dg.GraphDefinition(f"{repair.__name__}_graph", node_defs=[run_repair])
    return graph.to_job(repair.__name__, description=repair.__doc__)
