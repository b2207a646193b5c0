"""The repairs and the pause, as jobs that an operator launches from the UI."""

from collections.abc import Callable

import dagster as dg
from pydantic import Field
from sqlalchemy import Engine

from ingestion_assets.runs.defs.helpers import report_plainly, wrap_in_job
from ingestion_assets.runs.pauses import pause_source, unpause_source
from ingestion_assets.sweeps.repairs import approve_retirements, reset_sweep
from ingestion_assets.sweeps.storage.replay import replay_quarantine
from resources.config.loaded import Config
from resources.cursors.store import CursorStore
from resources.settings.common import Kind
from resources.settings.source import Scope, Source


class ScopeConfig(dg.Config):
    source: str = Field(description="The source's name in the config.")
    kind: Kind = Field("catalog", description="catalog or commerce.")
    credential: str | None = Field(None, description="One credential. Without it, every one.")


class SourceConfig(dg.Config):
    source: str = Field(description="The source's name in the config.")


def build_repair_jobs(config: Config) -> list[dg.JobDefinition]:
    return [
        *(_build_job(config, repair) for repair in (reset_sweep, approve_retirements, replay_quarantine)),
        *(_build_switch(config, switch) for switch in (pause_source, unpause_source)),
    ]


def _build_switch(loaded: Config, switch: Callable[[Engine, str], str]) -> dg.JobDefinition:
    @dg.op(name=switch.__name__, description=switch.__doc__)
    def run_switch(
        context: dg.OpExecutionContext, config: SourceConfig, cursors: dg.ResourceParam[CursorStore]
    ) -> None:
        context.log.info(report_plainly(lambda: switch(cursors.engine, loaded.get_source(config.source).name)))

    return wrap_in_job(run_switch)


def _build_job(loaded: Config, repair: Callable[[Source, Scope, CursorStore, str], str]) -> dg.JobDefinition:
    @dg.op(name=repair.__name__, description=repair.__doc__)
    def run_repair(context: dg.OpExecutionContext, config: ScopeConfig, cursors: dg.ResourceParam[CursorStore]) -> None:
        def work() -> None:
            source = loaded.get_source(config.source)
            for scope in source.list_scopes(config.kind, config.credential):
                context.log.info(repair(source, scope, cursors, context.run.run_id))

        report_plainly(work)

    return wrap_in_job(run_repair)
