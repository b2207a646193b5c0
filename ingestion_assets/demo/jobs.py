"""The demo's own jobs: short days, since a code is checked once a day, and suppliers to break."""

import time
from collections.abc import Callable

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.demo.outage import demo_break_supplier, demo_mend_supplier, demo_send_bad_prices
from ingestion_assets.demo.registry import make_code
from ingestion_assets.marking.queue import make_all_due
from ingestion_assets.runs.defs import QUIET_RUN_CONFIG, build_job_for, wrap_in_job
from resources.database.queries import query


def demo_new_day(engine: Engine) -> str:
    """Demo: pretends that a day has passed. Some codes arrive in the inbox, and all the others fall due."""
    first = int(time.time()) // 60 % 100_000 * 100
    with engine.begin() as connection:
        connection.execute(query("marking/add_to_inbox"), {"codes": [make_code(first + n) for n in range(100)]})
    return make_all_due(engine)


def build_demo_jobs() -> dg.Definitions:
    new_day = build_job_for(demo_new_day)
    schedule = dg.ScheduleDefinition(
        job_name=new_day.name,
        cron_schedule="*/2 * * * *",
        run_config=QUIET_RUN_CONFIG,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return dg.Definitions(
        jobs=[new_day, *map(_build_switch, (demo_break_supplier, demo_mend_supplier, demo_send_bad_prices))],
        schedules=[schedule],
    )


def _build_switch(switch: Callable[[], str]) -> dg.JobDefinition:
    @dg.op(name=switch.__name__, description=switch.__doc__)
    def flip(context: dg.OpExecutionContext) -> None:
        context.log.info(switch())

    return wrap_in_job(flip)
