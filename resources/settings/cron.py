"""Cron schedules: which are accepted, and when they tick."""

from collections.abc import Iterator
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

_CRON_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}


def check_cron(text: str) -> str:
    cron = _CRON_ALIASES.get(text.lower(), " ".join(text.split()))
    try:
        if len(cron.split()) == 5 and next(CronSim(cron, datetime.now(UTC)), None):
            return cron
    except CronSimError:
        pass
    raise ValueError('is not a cron schedule. Give minute, hour, day, month and weekday, as in "0 2 * * *"')


def list_ticks(cron: str, after: datetime) -> Iterator[datetime]:
    """The cron's times in the zone of `after`, given in UTC."""
    return (tick.astimezone(UTC) for tick in CronSim(cron, after))
