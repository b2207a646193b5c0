"""Assembles the Dagster definitions. What they do belongs in the packages beside this file."""

from pathlib import Path

import dagster as dg

from ingestion_assets.marking.assets import (
    build_marking_assets,
    build_marking_checks,
    build_marking_jobs,
    build_operator_jobs,
)
from ingestion_assets.marking.sensors import build_marking_sensors
from ingestion_assets.offers.assets import (
    build_comparison_sensor,
    build_offers_asset,
    build_price_changes_asset,
    build_price_check,
)
from ingestion_assets.operations.freshness import build_freshness_check, build_freshness_policies
from ingestion_assets.operations.retention import build_retention
from ingestion_assets.operations.sensor import build_freshness_sensor
from ingestion_assets.sweeps.assets import build_sweep_asset
from ingestion_assets.sweeps.checks import build_sweep_checks
from ingestion_assets.sweeps.jobs import build_repair_jobs
from ingestion_assets.sweeps.names import Names
from ingestion_assets.sweeps.schedules import build_sweep_job, build_sweep_schedule
from ingestion_assets.sweeps.sensor import build_resume_sensor
from resources.config.environment import Environment
from resources.config.loader import load_config
from resources.config.marking import Marking
from resources.config.source import Config
from resources.cursors.resource import CursorResource


def build_definitions(config: str | Path | None = None) -> dg.Definitions:
    """The assets, checks, jobs, schedules and sensors for a config file: by default, `INGEST_CONFIG`.

    It needs no secret, no database and no network.
    """
    loaded = load_config(Environment.load(config))
    shared = dg.Definitions(
        resources={"cursors": CursorResource(config_path=str(loaded.environment.config_path))},
        # With a process per step, a step outlives its killed run and keeps the scope's lock.
        executor=dg.in_process_executor,
    )
    sweeps = _build_sweeps(loaded) if loaded.sources else dg.Definitions()
    marking = _build_marking(loaded.marking) if loaded.marking else dg.Definitions()
    return _add_operations(loaded, dg.Definitions.merge(shared, sweeps, marking))


def _add_operations(loaded: Config, work: dg.Definitions) -> dg.Definitions:
    policies = build_freshness_policies(loaded)
    assets = {asset.key for asset in work.assets or () if isinstance(asset, dg.AssetsDefinition)}
    return dg.Definitions.merge(
        work.map_asset_specs(func=lambda spec: spec.replace_attributes(freshness_policy=policies.get(spec.key))),
        dg.Definitions(
            asset_checks=[build_freshness_check(loaded, key) for key in policies],
            sensors=[build_freshness_sensor(loaded, policies)],
        ),
        build_retention(loaded, [job.name for job in work.jobs or ()], assets),
    )


def _build_marking(marking: Marking) -> dg.Definitions:
    return dg.Definitions(
        assets=build_marking_assets(marking),
        asset_checks=build_marking_checks(),
        jobs=[*build_marking_jobs(), *build_operator_jobs()],
        sensors=build_marking_sensors(marking),
    )


def _build_sweeps(loaded: Config) -> dg.Definitions:
    sweeps = [(source, Names(source.name, kind)) for source in loaded.sources.values() for kind in source.kinds]
    jobs = [build_sweep_job(names) for _, names in sweeps]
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
    )
