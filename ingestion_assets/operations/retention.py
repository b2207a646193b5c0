"""Deletes our own old records, a stretch of each table at a time, so that no transaction is long."""

from sqlalchemy import Engine

from resources.config.settings import RetentionSettings
from resources.database.queries import query

PAGES_PER_BATCH = 500


def prune_tables(engine: Engine, retention: RetentionSettings) -> dict[str, int]:
    """Returns how many rows went, by what they were."""
    counts = {
        "quarantined records": _prune(
            engine, "operations/prune_quarantine", "quarantined_record", retention.quarantine_days
        ),
        "sweep records": _prune(engine, "operations/prune_sweeps", "sweep", retention.sweeps_days),
    }
    if days := retention.history_days:
        tables = ("product_version", "price_version", "stock_version")
        counts["history rows"] = sum(_prune(engine, "operations/prune_history", table, days) for table in tables)
        counts["history rows"] += _prune(engine, "operations/prune_marking_history", "marking_state", days)
    if changes := _prune_changes(engine, retention.changes_days):
        counts["changes"] = changes
    return counts


def _prune_changes(engine: Engine, days: float) -> int:
    """They leave the view all at once, so no reader finds a hole in the feed."""
    with engine.begin() as connection:
        expired = int(connection.scalar(query("operations/expire_changes"), {"days": days}))
    _prune(engine, "operations/prune_change_loads", "change_load", days)
    _prune(engine, "operations/prune_change_entries", "change_entry", days)
    return expired


def _prune(engine: Engine, name: str, table: str, days: float) -> int:
    with engine.connect() as connection:
        pages = connection.scalar(query("operations/count_pages", table=table))
    deleted = 0
    for first in range(0, pages, PAGES_PER_BATCH):
        with engine.begin() as connection:
            values = {"first": f"({first},0)", "end": f"({first + PAGES_PER_BATCH},0)", "days": days}
            deleted += connection.execute(query(name, table=table), values).rowcount
    return deleted
