"""The weekly job that tells the alert channels what each supplier changed."""

from datetime import datetime, timedelta

import dagster as dg

from ingestion_assets.offers.movements import Period
from ingestion_assets.operations.alerts import send_digest
from ingestion_assets.runs.defs import QUIET_RUN_CONFIG, report_plainly, wrap_in_job
from resources.config.loader import Config, reload_config
from resources.database.resource import IngestDatabase

JOB_NAME = "send_weekly_digest"


def build_digest(loaded: Config) -> dg.Definitions:
    if not loaded.operations.settings.weekly_digest:
        return dg.Definitions()

    @dg.op(name=JOB_NAME)
    def send(context: dg.OpExecutionContext, ingest_database: IngestDatabase) -> None:
        """Tell the alert channels what each supplier added, removed, raised and lowered last week."""
        config = reload_config(loaded)
        today = datetime.now(config.timezone).date()
        week = Period.of_week(today - timedelta(days=today.isoweekday()))  # The same, however late it runs.
        context.log.info(report_plainly(lambda: send_digest(ingest_database.engine, config, week)))

    schedule = dg.ScheduleDefinition(
        name="weekly_digest_schedule",
        job_name=JOB_NAME,
        cron_schedule="0 9 * * 1",
        execution_timezone=loaded.timezone.key,
        run_config=QUIET_RUN_CONFIG,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return dg.Definitions(jobs=[wrap_in_job(send)], schedules=[schedule])
