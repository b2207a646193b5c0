"""Assembles the Dagster definitions. What they do belongs in `sweeps/` and `offers/`."""

from pathlib import Path

import dagster as dg

from ingestion_assets.offers.assets import (
    build_comparison_sensor,
    build_offers_asset,
    build_price_changes_asset,
    build_price_check,
)
from ingestion_assets.sweeps.assets import build_sweep_asset
from ingestion_assets.sweeps.checks import build_sweep_checks
from ingestion_assets.sweeps.jobs import build_repair_jobs
from ingestion_assets.sweeps.names import Names
from ingestion_assets.sweeps.schedules import build_sweep_job, build_sweep_schedule
from ingestion_assets.sweeps.sensor import build_resume_sensor
from resources.config.environment import Environment
from resources.config.loader import load_config
from resources.cursors.resource import CursorResource


def build_definitions(config: str | Path | None = None) -> dg.Definitions:
    """The assets, checks, jobs, schedules and sensor for a config file: by default, `INGEST_CONFIG`.

    It needs no secret, no database and no network.
    """
    loaded = load_config(Environment.load(config))
    sweeps = [(source, Names(source.name, kind)) for source in loaded.sources.values() for kind in source.kinds]
    jobs = [build_sweep_job(names) for _, names in sweeps]
    if not sweeps:
        return dg.Definitions()
    return dg.Definitions(
        assets=[
            *(build_sweep_asset(source, names.kind) for source, names in sweeps),
            build_offers_asset(loaded),
            build_price_changes_asset(loaded),
        ],
        asset_checks=[*(build_sweep_checks(loaded, names) for _, names in sweeps), build_price_check(loaded)],
        jobs=[*jobs, *build_repair_jobs(loaded)],
        schedules=[
            build_sweep_schedule(loaded, names, cron)
            for source, names in sweeps
            if (cron := source.get_policy(names.kind).cron)
        ],
        sensors=[build_resume_sensor(loaded, jobs), build_comparison_sensor()],
        resources={"cursors": CursorResource(config_path=str(loaded.environment.config_path))},
        # With a process per step, a step outlives its killed run and keeps the scope's lock.
        executor=dg.in_process_executor,
    )
