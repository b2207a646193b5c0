"""Assembles the Dagster definitions, with what the UI shows beside each asset. The work is in the packages."""

import json
import warnings
from functools import cache, partial
from pathlib import Path
from typing import cast

import dagster as dg

from ingestion_assets.marking.defs.assets import build_marking_assets, build_marking_jobs
from ingestion_assets.marking.defs.jobs import build_operator_jobs
from ingestion_assets.marking.defs.sensors import build_marking_sensors
from ingestion_assets.offers.defs import (
    build_comparison_sensor,
    build_offers_asset,
    build_price_changes_asset,
)
from ingestion_assets.offers.refresh import keep_offers_current
from ingestion_assets.operations.defs.monitors import build_operations, watch_assets
from ingestion_assets.sweeps.defs.assets import build_sweep_asset
from ingestion_assets.sweeps.defs.jobs import build_repair_jobs
from ingestion_assets.sweeps.defs.runs import Names
from ingestion_assets.sweeps.defs.schedules import build_sweep_job, build_sweep_schedule
from ingestion_assets.sweeps.defs.sensors import build_arrival_sensors, build_resume_sensor
from ingestion_assets.user_definitions import load_user_definitions
from resources.config.document import ConfigDocument
from resources.config.loader import Config, load_config
from resources.cursors.resource import CursorResource
from resources.database.queries import SQL_DIRECTORY
from resources.database.resource import IngestDatabase
from resources.registry.settings import Marking
from resources.settings.environment import Environment

_SCHEMA = "dagster/column_schema"
_TABLE = "dagster/table_name"
_VIEWS_OF_MARKING = {
    dg.AssetKey(["marking", "imported"]): "ingest.marking_codes",
    dg.AssetKey(["marking", "new"]): "ingest.marking_codes",
    dg.AssetKey(["marking", "repeat"]): "ingest.marking_code_history",
}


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
    return dg.Definitions.merge(_add_details(ours, loaded), *load_user_definitions(loaded))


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
    assets = [build_sweep_asset(loaded, names, aftercare) for _, names in sweeps]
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


def _add_details(definitions: dg.Definitions, config: Config) -> dg.Definitions:
    lines = ConfigDocument(config.environment.config_path).lines

    def describe(spec: dg.AssetSpec) -> dg.AssetSpec:
        line = lines.get(_find_block(spec.key), 1)
        declared = dg.LocalFileCodeReference(
            file_path=str(config.environment.config_path), line_number=line, label="Config"
        )
        return spec.merge_attributes(
            owners=config.owners,
            # The comparisons are views. The rest is fetched and stored by Python.
            kinds={"postgres", "sql" if len(spec.key.path) == 1 else "python"},
            metadata={
                "dagster/code_references": dg.CodeReferencesMetadataValue(code_references=[declared]),
                **_describe_view(spec),
            },
        )

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.BetaWarning)  # Code references are in beta, which is no news to a user.
        described = dg.map_asset_specs(describe, cast(list[dg.AssetsDefinition], definitions.assets or []))
        assets = dg.with_source_code_references(described)
    return dg.Definitions(
        assets=assets,
        asset_checks=definitions.asset_checks,
        jobs=definitions.jobs,
        schedules=definitions.schedules,
        sensors=definitions.sensors,
        resources=definitions.resources,
    )


def _find_block(key: dg.AssetKey) -> tuple[str, ...]:
    """The part of the config that an asset comes from."""
    if key in _VIEWS_OF_MARKING:
        return ("marking",)
    return ("offers",) if len(key.path) == 1 else ("sources", key.path[0])


def _describe_view(spec: dg.AssetSpec) -> dict[str, object]:
    view = spec.metadata.get(_TABLE) or _VIEWS_OF_MARKING.get(spec.key)
    if _SCHEMA in spec.metadata or view not in _read_views():
        return {}
    return {_TABLE: view, _SCHEMA: dg.TableSchema([dg.TableColumn(*column) for column in _read_views()[view]])}


@cache
def _read_views() -> dict[str, list[tuple[str, str, str]]]:
    """Each column's name, type and comment. Definitions load with no database, so `make schema` writes them down."""
    views: dict[str, list[tuple[str, str, str]]] = json.loads((SQL_DIRECTORY / "views.json").read_bytes())
    return views
