"""The registry is asked about a code once a day. So that there is something to watch, the demo's days are short."""

import time

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.demo.registry import make_code
from ingestion_assets.marking.assets import build_job_for
from ingestion_assets.marking.queue import make_all_due
from resources.database.queries import query


def demo_new_day(engine: Engine) -> str:
    """Demo: pretends that a day has passed. Some codes arrive in the inbox, and all the others fall due."""
    first = int(time.time()) // 60 % 100_000 * 100
    with engine.begin() as connection:
        connection.execute(query("marking/add_to_inbox"), {"codes": [make_code(first + n) for n in range(100)]})
    return make_all_due(engine)


def build_demo_days() -> dg.Definitions:
    job = build_job_for(demo_new_day)
    quiet = {"loggers": {"console": {"config": {"log_level": "INFO"}}}}
    status = dg.DefaultScheduleStatus.RUNNING
    schedule = dg.ScheduleDefinition(
        job_name=job.name, cron_schedule="*/2 * * * *", run_config=quiet, default_status=status
    )
    return dg.Definitions(jobs=[job], schedules=[schedule])
