"""The repairs and the pause, as jobs that an operator launches from the UI."""

import dagster as dg
from pydantic import Field

from ingestion_assets.runs.defs.helpers import PauseConfig, report_plainly, wrap_in_job
from ingestion_assets.runs.pauses import pause_source, unpause_source
from ingestion_assets.sweeps.defs.assets import Aftercare
from ingestion_assets.sweeps.repairing import Repair, choose_partitions, repair_each
from ingestion_assets.sweeps.repairs import approve_retirements, reset_sweep
from ingestion_assets.sweeps.storage.replay import replay_quarantine
from resources.config.loaded import Config
from resources.database.resource import IngestDatabase


class SourceConfig(dg.Config):
    source: str = Field(description="The source's name in the config.")


class SourcePauseConfig(SourceConfig, PauseConfig):
    pass


class PartitionConfig(SourceConfig):
    kind: str | None = Field(None, description="catalog or commerce. Without it the catalog, or for a replay both.")
    credential: str | None = Field(None, description="One credential. Without it, every one.")


def build_repair_jobs(loaded: Config, aftercare: Aftercare) -> list[dg.JobDefinition]:
    @dg.op(name="pause_source", description=pause_source.__doc__)
    def pause(context: dg.OpExecutionContext, config: SourcePauseConfig, ingest_database: IngestDatabase) -> None:
        name = report_plainly(lambda: loaded.get_source(config.source).name)
        author = config.name_author(context.run.run_id)
        context.log.info(pause_source(ingest_database.engine, name, author, config.reason))

    @dg.op(name="unpause_source", description=unpause_source.__doc__)
    def unpause(context: dg.OpExecutionContext, config: SourceConfig, ingest_database: IngestDatabase) -> None:
        name = report_plainly(lambda: loaded.get_source(config.source).name)
        context.log.info(unpause_source(ingest_database.engine, name))

    repairs = [_build_op(loaded, repair, aftercare) for repair in (reset_sweep, approve_retirements, replay_quarantine)]
    return [wrap_in_job(op) for op in (*repairs, pause, unpause)]


def _build_op(loaded: Config, repair: Repair, aftercare: Aftercare) -> dg.OpDefinition:
    @dg.op(name=repair.__name__, description=repair.__doc__)
    def run_repair(context: dg.OpExecutionContext, config: PartitionConfig, ingest_database: IngestDatabase) -> None:
        def work() -> None:
            source = loaded.get_source(config.source)
            partitions = choose_partitions(repair, source, config.kind, config.credential)
            repair_each(repair, source, partitions, ingest_database.engine, context.run.run_id, context.log.info)

        with aftercare(ingest_database.engine):
            report_plainly(work)

    return run_repair
