"""A job for each asset, and a schedule for each that has a cron."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from ingestion_assets.runs.defs.helpers import EXECUTOR
from ingestion_assets.sweeps.defs.names import KIND_TAG, Names
from ingestion_assets.sweeps.defs.runs import find_busy_partitions, request_run
from ingestion_assets.sweeps.status import read_statuses
from resources.config.loaded import Config
from resources.database.resource import IngestDatabase


def build_sweep_job(names: Names) -> Any:
    return dg.define_asset_job(
        names.job,
        selection=dg.AssetSelection.assets(names.asset),
        description=f"Starts or resumes the {names.kind} sweep of {names.source} for one credential.",
        executor_def=EXECUTOR,
        run_tags={KIND_TAG: names.kind},
    )


def build_sweep_schedule(config: Config, names: Names, cron: str) -> dg.ScheduleDefinition:
    source = config.sources[names.source]

    @dg.schedule(
        cron,
        name=names.schedule,
        job_name=names.job,
        execution_timezone=source.timezone.key,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Sweeps every credential, except any whose sweep is still running or has been told to wait.",
    )
    def schedule(
        context: dg.ScheduleEvaluationContext, ingest_database: IngestDatabase
    ) -> Iterator[dg.RunRequest | dg.SkipReason]:
        statuses = read_statuses(ingest_database.engine, config)
        busy = find_busy_partitions(context.instance, statuses)
        free = [s for s in source.list_partitions(names.kind) if s not in busy and not statuses[s].is_waiting]
        yield from (request_run(config, partition) for partition in free)
        if not free:
            yield dg.SkipReason("The last sweep is still running, is paused, or waits on the supplier or the catalog.")

    return schedule
