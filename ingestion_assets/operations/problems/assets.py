"""The assets that problems are shown on, by their keys as text."""

from resources.config.loaded import Config
from resources.settings.source import Partition

IMPORTED, NEW, REPEAT = "marking/imported", "marking/new", "marking/repeat"
PRICE_CHANGES = "price_changes"


def name_asset(partition: Partition) -> str:
    return f"{partition.source}/{partition.kind}"


def list_sweep_assets(config: Config) -> list[str]:
    return list(dict.fromkeys(map(name_asset, config.partitions)))


def list_scheduled_assets(config: Config) -> list[str]:
    return list(dict.fromkeys(name_asset(p) for p in config.partitions if config.get_policy(p).cron))


def if_marking(config: Config, *assets: str) -> list[str]:
    return list(assets) if config.marking else []
