"""Freshness in the UI. Dagster's policy is green if any partition is, so a check names the stale ones."""

from datetime import timedelta
from typing import Any, NamedTuple

import dagster as dg

from ingestion_assets.marking.defs.assets import get_key
from ingestion_assets.operations.problems.overview import Overview, read_overview
from ingestion_assets.runs.lateness import Lateness, find_longest_gap
from ingestion_assets.sweeps.defs.names import Names
from resources.config.loaded import Config
from resources.database.resource import IngestDatabase

CHECK_NAME = "freshness"


class Verdict(NamedTuple):
    passed: bool
    description: str
    metadata: dict[str, Any]


def build_freshness_policies(config: Config) -> dict[dg.AssetKey, dg.FreshnessPolicy]:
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


def build_freshness_check(config: Config, key: dg.AssetKey) -> dg.AssetChecksDefinition:
    @dg.asset_check(asset=key, name=CHECK_NAME)
    def freshness(ingest_database: IngestDatabase) -> dg.AssetCheckResult:
        """Nothing is later than its `stale_threshold_seconds`. The `watch_freshness` sensor keeps this up to date."""
        return dg.AssetCheckResult(**judge_freshness(read_overview(ingest_database.engine, config), key)._asdict())

    return freshness


def judge_freshness(overview: Overview, key: dg.AssetKey) -> Verdict:
    judged: dict[str, Lateness | None] = {
        status.partition.credential: status.lateness
        for status in overview.partitions
        if Names.of(status.partition).asset == key
    }
    if key == get_key("repeat"):
        judged = {"codes": overview.codes.lateness}
    stale = {name: lateness for name, lateness in judged.items() if lateness and lateness.is_stale}
    described = "; ".join(f"`{name}` is {lateness}" for name, lateness in stale.items())
    metadata = {
        "stale": dg.MetadataValue.text(", ".join(stale) or "none"),
        "late_seconds": round(max((lateness.seconds for lateness in stale.values()), default=0)),
    }
    return Verdict(not stale, f"Stale: {described}." if stale else "Nothing is stale.", metadata)
