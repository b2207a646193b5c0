"""Puts sweeps and marking under watch: checks, freshness policies, alerts and retention.

Dagster's freshness badge is green if any partition is, so a check names the stale ones. The sensor that sends the
alerts launches no run, so a full queue cannot silence it.
"""

from datetime import timedelta

import dagster as dg

from ingestion_assets.marking.defs.assets import get_key
from ingestion_assets.operations import links
from ingestion_assets.operations.alerts import read_shared_outbox, review_and_alert
from ingestion_assets.operations.defs.checks import build_checks, build_failure_hook, refresh_checks
from ingestion_assets.operations.defs.digest import build_digest
from ingestion_assets.operations.defs.retention import build_retention
from ingestion_assets.runs.lateness import find_longest_gap
from ingestion_assets.sweeps.defs.runs import Names, watch_schedules
from ingestion_assets.sweeps.defs.sensors import stand_in_for_arrival_sensor
from resources.config.loader import Config, reload_config
from resources.database.queries import query
from resources.database.resource import IngestDatabase


def watch_assets(config: Config, assets: list[dg.AssetsDefinition]) -> list[dg.AssetsDefinition]:
    policies, hook = _build_freshness_policies(config), build_failure_hook(config)
    status_url = config.operations.status_url

    def adorn(spec: dg.AssetSpec) -> dg.AssetSpec:
        # After the first paragraph's text, since the catalog's list shows that with its markup unread.
        first, gap, rest = (spec.description or "").partition("\n\n")
        description = f"{first} See the [status page]({status_url}).{gap}{rest}" if status_url else spec.description
        watched = spec.replace_attributes(description=description, freshness_policy=policies.get(spec.key))
        pages = {"status page": "", "data": _find_page(spec.key)} if status_url else {}
        urls = {name: dg.MetadataValue.url(f"{status_url}{path}") for name, path in pages.items()}
        return watched.merge_attributes(metadata=urls)

    return [asset.map_asset_specs(adorn).with_hooks({hook}) for asset in assets]


def _find_page(asset: dg.AssetKey) -> str:
    match asset.path:
        case [source, "catalog" | "commerce"]:
            return links.to_source(source)
        case ["marking", step]:
            return links.DELIVERIES if step == "imported" else links.CODES
        case ["offers"]:
            return links.PRODUCTS
    return links.SOURCES


def build_operations(config: Config, work: dg.Definitions) -> dg.Definitions:
    assets = {asset.key for asset in work.assets or () if isinstance(asset, dg.AssetsDefinition)}
    digest = build_digest(config)
    return dg.Definitions.merge(
        digest,
        dg.Definitions(asset_checks=build_checks(config), sensors=[_build_watch_sensor(config)]),
        build_retention(config, [job.name for job in (*(work.jobs or ()), *(digest.jobs or ()))], assets),
    )


def _build_freshness_policies(config: Config) -> dict[dg.AssetKey, dg.FreshnessPolicy]:
    """For each asset that is meant to stay fresh. The window is the longest that a healthy one goes without news."""
    windows = {}
    for partition in config.partitions:
        policy = config.get_policy(partition)
        if policy.cron:
            gap = find_longest_gap(policy.cron, config.sources[partition.source].timezone)
            windows[Names.of(partition).asset] = gap + timedelta(seconds=policy.stale_threshold_seconds)
    if marking := config.marking and config.marking.settings:
        windows[get_key("repeat")] = timedelta(days=marking.recheck_days, seconds=marking.stale_threshold_seconds)
    return {key: dg.FreshnessPolicy.time_window(fail_window=window) for key, window in windows.items()}


def _build_watch_sensor(loaded: Config) -> dg.SensorDefinition:
    """Schedules and checks are as Dagster loaded them. The rest follows the file's last good version."""
    config = loaded

    @dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
    def watch_freshness(context: dg.SensorEvaluationContext, ingest_database: IngestDatabase) -> dg.SensorResult:
        """Keeps every check up to date, and sends an alert when a problem begins and when it ends."""
        nonlocal config
        config, engine = reload_config(config), ingest_database.engine
        watch_schedules(context.instance, engine, loaded)
        stand_in_for_arrival_sensor(context.instance, engine, config)
        review = review_and_alert(engine, config)
        evaluations = refresh_checks(context.instance, review, loaded)
        with engine.begin() as connection:
            connection.execute(query("operations/note_tick"))
        summary = "; ".join(problem.title for problem in review.open_problems if problem.is_fault)
        undelivered = read_shared_outbox(engine).describe_undelivered()
        skip_reason = f"Open problems: {summary or 'none'}. {undelivered or ''}".strip()
        return dg.SensorResult(skip_reason=skip_reason, asset_events=evaluations)

    return watch_freshness
