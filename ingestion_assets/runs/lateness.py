"""When a scheduled partition is late. Cron times are computed, so a dead daemon goes stale too."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from itertools import islice, pairwise

from resources.settings.cron import list_ticks
from resources.text import format_duration


@dataclass(frozen=True)
class Lateness:
    due_at: datetime
    seconds: float
    """Negative until it is due."""
    threshold_seconds: int

    @classmethod
    def measure(cls, due_at: datetime, threshold_seconds: int) -> "Lateness":
        return cls(due_at, (datetime.now(UTC) - due_at).total_seconds(), threshold_seconds)

    @property
    def is_stale(self) -> bool:
        return self.seconds > self.threshold_seconds

    @property
    def stale_since(self) -> datetime:
        return self.due_at + timedelta(seconds=self.threshold_seconds)

    def __str__(self) -> str:
        return f"{format_duration(self.seconds)} late (the threshold is {format_duration(self.threshold_seconds)})"


def find_due_time(cron: str, timezone: tzinfo, watched_since: datetime, completed_at: datetime | None) -> datetime:
    """The earliest cron time that no completed sweep has answered."""
    since = max(watched_since, completed_at or watched_since)
    ticks = list_ticks(cron, since.astimezone(timezone))
    # In the hour that autumn repeats, the next time on the wall clock may already be past.
    return next(tick for tick in ticks if tick > since)


@cache
def find_longest_gap(cron: str, timezone: tzinfo) -> timedelta:
    """Between two ticks. The sample starts just before a weekend, a month's end and Europe's change of clocks."""
    start = datetime(2027, 10, 29, 12, tzinfo=timezone)
    # Every run loads the definitions, and so comes here. The sample ends once the cron can only repeat itself.
    _, hours, *days = cron.split()
    span = timedelta(days=5 * 366)
    if set(days) == {"*"}:
        span = timedelta(hours=2) if hours == "*" else timedelta(days=366)
    longest = timedelta(0)
    for earlier, later in pairwise(islice(list_ticks(cron, start), 1000)):
        longest = max(longest, later - earlier)
        if later > start + span:
            break
    return longest
