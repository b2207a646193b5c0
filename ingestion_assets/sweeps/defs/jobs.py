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
from resources.database.resource import IngestDatabase
from resources.settings.common import Kind
from resources.settings.source import Partition, Source


class PartitionConfig(dg.Config):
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
    def run_switch(context: dg.OpExecutionContext, config: SourceConfig, ingest_database: IngestDatabase) -> None:
        context.log.info(report_plainly(lambda: switch(ingest_database.engine, loaded.get_source(config.source).name)))

    return wrap_in_job(run_switch)


def _build_job(loaded: Config, repair: Callable[[Source, Partition, Engine, str], str]) -> dg.JobDefinition:
    @dg.op(name=repair.__name__, description=repair.__doc__)
    def run_repair(context: dg.OpExecutionContext, config: PartitionConfig, ingest_database: IngestDatabase) -> None:
        def work() -> None:
            source = loaded.get_source(config.source)
            for partition in source.list_partitions(config.kind, config.credential):
                context.log.info(repair(source, partition, ingest_database.engine, context.run.run_id))

        report_plainly(work)

    return wrap_in_job(run_repair)
