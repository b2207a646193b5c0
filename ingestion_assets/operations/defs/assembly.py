"""Puts the work of sweeps and marking under watch: checks, freshness policies, alerts and retention."""

import dagster as dg

from ingestion_assets.operations.defs.checks import build_checks, build_failure_hook
from ingestion_assets.operations.defs.freshness import build_freshness_policies
from ingestion_assets.operations.defs.retention import build_retention
from ingestion_assets.operations.defs.sensor import build_watch_sensor
from resources.config.loaded import Config


def watch_assets(config: Config, assets: list[dg.AssetsDefinition]) -> list[dg.AssetsDefinition]:
    policies, hook = build_freshness_policies(config), build_failure_hook(config)
    status_url = config.operations.status_url
    link = {"status page": dg.MetadataValue.url(status_url)} if status_url else {}

    def adorn(spec: dg.AssetSpec) -> dg.AssetSpec:
        return spec.replace_attributes(freshness_policy=policies.get(spec.key)).merge_attributes(metadata=link)

    return [asset.map_asset_specs(adorn).with_hooks({hook}) for asset in assets]


def build_operations(config: Config, work: dg.Definitions) -> dg.Definitions:
    assets = {asset.key for asset in work.assets or () if isinstance(asset, dg.AssetsDefinition)}
    return dg.Definitions.merge(
        dg.Definitions(asset_checks=build_checks(config), sensors=[build_watch_sensor(config)]),
        build_retention(config, [job.name for job in work.jobs or ()], assets),
    )
