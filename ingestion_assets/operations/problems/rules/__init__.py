"""Every kind of problem. To add one, write a function with `@rule` in the module for its subject."""

from ingestion_assets.operations.problems.model import Check, ProblemRule
from ingestion_assets.operations.problems.rules import access, codes, freshness, holds, records
from resources.config.loader import Config

RULES = {
    value.kind: value
    for module in (freshness, access, holds, records, codes)
    for value in vars(module).values()
    if isinstance(value, ProblemRule)
}


def list_checks(config: Config) -> dict[str, list[Check]]:
    """By asset."""
    by_asset: dict[str, list[Check]] = {}
    for check in dict.fromkeys(check for rule in RULES.values() for check in rule.checks):
        for asset in check.list_assets(config):
            by_asset.setdefault(asset, []).append(check)
    return by_asset
