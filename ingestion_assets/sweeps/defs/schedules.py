"""A job for each asset, and a schedule for each that has a cron."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from ingestion_assets.runs.defs import EXECUTOR
from ingestion_assets.runs.failures import NO_NEW_TRY, find_rejected
from ingestion_assets.sweeps.defs.runs import KIND_TAG, Names, find_busy_partitions, request_run
from ingestion_assets.sweeps.status import AWAITING_CATALOG, PartitionStatus, read_statuses
from resources.config.loader import Config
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
        description="Sweeps every credential, except any that was rejected, or whose sweep is running or waiting.",
    )
    def schedule(
        context: dg.ScheduleEvaluationContext, ingest_database: IngestDatabase
    ) -> Iterator[dg.RunRequest | dg.SkipReason]:
        statuses = read_statuses(ingest_database.engine, config)
        busy = find_busy_partitions(context.instance, ingest_database.engine, config, statuses)
        rejected = find_rejected(ingest_database.engine, config)
        obstacles = {
            partition: _find_obstacle(
                statuses[partition], is_busy=partition in busy, is_rejected=str(partition) in rejected
            )
            for partition in source.list_partitions(names.kind)
        }
        for partition, obstacle in obstacles.items():
            if not obstacle:
                # Dagster refuses a tick with several runs unless each has a key, which counts within that tick alone.
                yield request_run(config, partition, run_key=str(partition))
        if all(obstacles.values()):
            yield dg.SkipReason(" ".join(f"{partition}: {obstacle}" for partition, obstacle in obstacles.items()))

    return schedule


def _find_obstacle(status: PartitionStatus, *, is_busy: bool, is_rejected: bool) -> str | None:
    if status.pause:
        return str(status.pause)
    if is_busy:
        return "Its last sweep is still queued or running."
    if is_rejected:
        return f"Its credential was rejected. {NO_NEW_TRY}"
    if status.awaits_catalog:
        return AWAITING_CATALOG
    return "Its sweep waits for the supplier." if status.is_waiting else None
