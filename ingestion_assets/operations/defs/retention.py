"""The nightly job that deletes old records, ours and Dagster's. Dagster purges ticks itself, as `dagster.yaml` says."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.operations.retention import prune_tables
from ingestion_assets.runs.defs import FINISHED, QUIET_RUN_CONFIG, wrap_in_job
from resources.config.loader import Config
from resources.database.queries import query
from resources.database.resource import IngestDatabase
from resources.runtime.private_api import delete_run_logs, delete_runless_events, list_last_materializing_runs

JOB_NAME = "prune_old_records"


def build_retention(config: Config, jobs: Collection[str], assets: set[dg.AssetKey]) -> dg.Definitions:
    """Only runs of these jobs and assets are deleted, as the instance may be shared with other projects."""
    retention = config.operations.settings.retention

    @dg.op(name=JOB_NAME)
    def prune(context: dg.OpExecutionContext, ingest_database: IngestDatabase) -> str:
        """Delete the records, runs, events and history that are older than `retention` allows."""
        counts = prune_tables(ingest_database.engine, retention)
        before = datetime.now(UTC) - timedelta(days=retention.runs_days)
        counts["runs"] = _prune_runs(context.instance, ingest_database.engine, {*jobs, JOB_NAME}, assets, before)
        if events := delete_runless_events(context.instance, assets, before):
            counts["check and freshness events"] = events
        summary = f"Deleted {', '.join(f'{count:,} {name}' for name, count in counts.items())}."
        context.log.info(summary)
        return summary

    schedule = dg.ScheduleDefinition(
        name="retention_schedule",
        job_name=JOB_NAME,
        cron_schedule="40 4 * * *",
        execution_timezone=config.timezone.key,
        run_config=QUIET_RUN_CONFIG,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return dg.Definitions(jobs=[wrap_in_job(prune)], schedules=[schedule])


def _prune_runs(
    instance: dg.DagsterInstance, engine: Engine, jobs: set[str], assets: set[dg.AssetKey], before: datetime
) -> int:
    with engine.connect() as connection:
        kept = set(connection.scalars(query("operations/list_kept_runs")))
    kept |= list_last_materializing_runs(instance, assets)
    old = dg.RunsFilter(statuses=FINISHED, created_before=before)
    deleted, last_kept = 0, None
    # The cursor must be a run that still exists.
    while records := instance.get_run_records(old, cursor=last_kept, limit=100, ascending=True):
        for run in (record.dagster_run for record in records):
            is_ours = run.job_name in jobs or (run.asset_selection and run.asset_selection <= assets)
            if run.run_id in kept or not is_ours:
                last_kept = run.run_id
                continue
            delete_run_logs(instance, run)
            instance.delete_run(run.run_id)
            deleted += 1
    return deleted
