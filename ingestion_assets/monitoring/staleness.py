"""When a scheduled partition is late. Cron times are computed, so a dead daemon goes stale too."""

from datetime import UTC, datetime, tzinfo

from cronsim import CronSim


def find_due_time(cron: str, timezone: tzinfo, watched_since: datetime, completed_at: datetime | None) -> datetime:
    """The earliest cron time that no completed sweep has answered."""
    since = max(watched_since, completed_at or watched_since)
    return next(CronSim(cron, since.astimezone(timezone))).astimezone(UTC)
