"""Cron schedules: which are accepted, and when they tick.

Dagster's scheduler launches the runs, so its reading of a cron is the right one. Importing Dagster would add a second
to every command, so this uses croniter, as Dagster does, and Dagster's rules for the days when clocks change.
A property test holds the two together.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from enum import Enum, auto
from functools import cache

from croniter import CroniterBadDateError, croniter

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_RANDOM_FIELD = re.compile(r"\br\b", re.IGNORECASE)  # Each process would draw a time of its own.
_USUAL_HOURS_OF_CHANGE = (1, 2, 3)
_LARGEST_CHANGE = timedelta(hours=1)


class _Rhythm(Enum):
    """What Dagster tells apart when the clocks change."""

    EVERY_HOUR = auto()
    ONE_TIME_OF_DAY = auto()
    """Daily, on some weekdays, or on one day of every month."""
    OTHER = auto()


@cache
def check_cron(text: str) -> str:
    """The cron as Dagster is given it."""
    cron = _ALIASES.get(text.strip().lower(), " ".join(text.split()))
    if len(cron.split()) != 5 or _RANDOM_FIELD.search(cron) or not croniter.is_valid(cron):
        raise ValueError(
            'is not a cron schedule. Give minute, hour, day, month and weekday, as in "0 2 * * *". '
            "The last day of the month is L, and its last Friday is L5"
        )
    try:
        times = croniter(cron, datetime.now(UTC).replace(tzinfo=None))
        times.get_prev(), times.get_next()  # Dagster looks both ways.
    except CroniterBadDateError:
        raise ValueError("is not a cron schedule that ever ticks. Give a day that its month has") from None
    # Under this very spelling, Dagster misses the leap day if it looks in the 24 hours before.
    return re.sub(r" 29 2 \*$", " 29 feb *", cron)


def list_ticks(cron: str, after: datetime) -> Iterator[datetime]:
    """The cron's times in the zone of `after` that are later than it, given in UTC."""
    latest = after.astimezone(UTC)
    for tick in _list_instants(cron, after.replace(tzinfo=None) - _LARGEST_CHANGE, after.tzinfo or UTC):
        if tick > latest:
            yield (latest := tick)


def _list_instants(cron: str, start: datetime, zone: tzinfo) -> Iterator[datetime]:
    rhythm, wall_times = _find_rhythm(cron), croniter(cron, start)
    second_passes: list[datetime] = []
    while True:
        wall = wall_times.get_next(datetime).replace(tzinfo=zone)
        by_old_clock, by_new_clock = (wall.replace(fold=fold).astimezone(UTC) for fold in (0, 1))
        is_usual = wall.hour in _USUAL_HOURS_OF_CHANGE
        if by_old_clock == by_new_clock:
            yield from second_passes
            second_passes.clear()
            yield by_old_clock
        elif by_old_clock > by_new_clock:  # The clocks jump over this time.
            if rhythm is not _Rhythm.EVERY_HOUR:
                yield wall.replace(minute=0).astimezone(UTC) if is_usual else by_old_clock
        elif rhythm is _Rhythm.EVERY_HOUR:  # From here on, the time comes twice.
            yield by_old_clock
            second_passes.append(by_new_clock)
        else:
            yield by_old_clock if rhythm is _Rhythm.ONE_TIME_OF_DAY and not is_usual else by_new_clock


def _find_rhythm(cron: str) -> _Rhythm:
    fields, nth_weekdays = croniter.expand(cron)
    match fields:
        case [_, ["*"], *_]:
            return _Rhythm.EVERY_HOUR
        case [[int()], [int()], ["*"], ["*"], _] if not nth_weekdays:
            return _Rhythm.ONE_TIME_OF_DAY
        case [[int()], [int()], [int(day)], ["*"], ["*"]] if day <= 28:
            return _Rhythm.ONE_TIME_OF_DAY
    return _Rhythm.OTHER
