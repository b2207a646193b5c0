"""Dagster's own freshness badge. It is green if any partition is, so a check names the stale ones."""

from datetime import timedelta

import dagster as dg

from ingestion_assets.marking.defs.assets import get_key
from ingestion_assets.runs.lateness import find_longest_gap
from ingestion_assets.sweeps.defs.names import Names
from resources.config.loaded import Config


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
