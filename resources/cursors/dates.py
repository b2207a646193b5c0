"""A supplier's dates, read and written in its own spelling."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, tzinfo


def parse_date(text: str, timezone: tzinfo) -> datetime:
    """An ISO 8601 date or time. One with no zone of its own is in `timezone`."""
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone)


def find_newest(values: Iterable[object], timezone: tzinfo) -> str | None:
    """The latest date, as it was spelt. Passing over an unreadable one can only make the next sweep ask more."""
    newest: tuple[datetime, str] | None = None
    for value in values:
        if isinstance(value, str):
            with suppress(ValueError):
                dated = (parse_date(value, timezone), value)
                if dated[0].year > 1900:  # 0001-01-01 is how some servers say "never".
                    newest = max(newest or dated, dated)
    return newest[1] if newest else None


def spell_like(moment: datetime, example: str, timezone: tzinfo) -> str:
    """Write a time as the supplier wrote `example`, rounded down, since it may compare dates as text."""
    zone = datetime.fromisoformat(example).tzinfo
    local = moment.astimezone(zone or timezone)
    if len(example) <= len("2026-01-31"):
        return local.date().isoformat()
    separator = " " if example[10] == " " else "T"
    precision = "milliseconds" if "." in example else "seconds"
    text = local.replace(tzinfo=zone).isoformat(separator, precision)
    return text.replace("+00:00", "Z") if example.endswith("Z") else text
