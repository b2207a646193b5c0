"""Assembles the Dagster definitions. What they do belongs in the packages beside this file."""

from functools import partial
from pathlib import Path

import dagster as dg

from ingestion_assets.asset_details import add_details
from ingestion_assets.marking.defs.assets import build_marking_assets, build_marking_jobs
from ingestion_assets.marking.defs.jobs import build_operator_jobs
from ingestion_assets.marking.defs.sensors import build_marking_sensors
from ingestion_assets.offers.defs.assets import (
    build_comparison_sensor,
    build_offers_asset,
    build_price_changes_asset,
)
from ingestion_assets.offers.refresh import keep_offers_current
from ingestion_assets.operations.defs.assembly import build_operations, watch_assets
from ingestion_assets.sweeps.defs.arrivals import build_arrival_sensors
from ingestion_assets.sweeps.defs.assets import build_sweep_asset
from ingestion_assets.sweeps.defs.jobs import build_repair_jobs
from ingestion_assets.sweeps.defs.names import Names
from ingestion_assets.sweeps.defs.schedules import build_sweep_job, build_sweep_schedule
from ingestion_assets.sweeps.defs.sensor import build_resume_sensor
from ingestion_assets.user_definitions import load_user_definitions
from resources.config.loaded import Config
from resources.config.loader import load_config
from resources.cursors.resource import CursorResource
from resources.database.resource import IngestDatabase
from resources.registry.settings import Marking
from resources.settings.environment import Environment


def build_definitions(config: str | Path | None = None) -> dg.Definitions:
    """The assets, checks, jobs, schedules and sensors for a config file: by default, `INGEST_CONFIG`.

    It needs no secret, no database and no network. It sets no default executor, so merging it leaves yours alone.
    """
    loaded = load_config(Environment.load(config))
    work = dg.Definitions.merge(
        _build_sweeps(loaded) if loaded.sources else dg.Definitions(),
        _build_marking(loaded, loaded.marking) if loaded.marking else dg.Definitions(),
    )
    database = IngestDatabase(config_path=str(loaded.environment.config_path))
    resources = dg.Definitions(resources={"ingest_database": database, "cursors": CursorResource(database=database)})
    ours = dg.Definitions.merge(work, build_operations(loaded, work), resources)
    return dg.Definitions.merge(add_details(ours, loaded), *load_user_definitions(loaded))


def _build_marking(loaded: Config, marking: Marking) -> dg.Definitions:
    return dg.Definitions(
        assets=watch_assets(loaded, build_marking_assets(marking)),
        jobs=[*build_marking_jobs(), *build_operator_jobs(marking)],
        sensors=build_marking_sensors(loaded, marking),
    )


def _build_sweeps(loaded: Config) -> dg.Definitions:
    sweeps = [(source, Names(source.name, kind)) for source in loaded.sources.values() for kind in source.kinds]
    aftercare = partial(keep_offers_current, config=loaded)
    jobs = [build_sweep_job(names) for _, names in sweeps]
    assets = [build_sweep_asset(source, names.kind, aftercare) for source, names in sweeps]
    return dg.Definitions(
        assets=watch_assets(loaded, [*assets, build_offers_asset(loaded), build_price_changes_asset(loaded)]),
        jobs=[*jobs, *build_repair_jobs(loaded, aftercare)],
        schedules=[
            build_sweep_schedule(loaded, names, cron)
            for source, names in sweeps
            if (cron := source.get_policy(names.kind).cron)
        ],
        sensors=[build_resume_sensor(loaded, jobs), *build_arrival_sensors(loaded, jobs), build_comparison_sensor()],
    )
