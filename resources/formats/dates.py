"""A supplier's dates, read and written in its own spelling."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, tzinfo
from email.utils import parsedate_to_datetime

_UNIX_UNITS = {"unix": 1, "unix_ms": 1000}
_ISO_8601 = re.compile(r"(?P<clock>\d{4}-?\d\d-?\d\d(\D[\d:.,]+)?)(?P<zone>.*)")
_YEAR_FIRST = re.compile(r"(?P<year>\d{4})[-./](?P<month>\d\d?)[-./](?P<day>\d\d?)")
_DAY_FIRST = re.compile(r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})")


def parse_date(text: str, timezone: tzinfo) -> datetime:
    """An ISO 8601 date or time. One with no zone of its own is in `timezone`."""
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone)


def read_day(text: str | None) -> date | None:
    """The day of a date or a time, as written. None if it is unreadable."""
    if not text:
        return None
    try:
        if match := _YEAR_FIRST.match(text) or _DAY_FIRST.match(text):
            return date(int(match["year"]), int(match["month"]), int(match["day"]))
        return parsedate_to_datetime(text).date()
    except (ValueError, OverflowError):
        return None


def read_moment(text: str | None, timezone: tzinfo) -> datetime | None:
    """A date or a time in any usual spelling, in `timezone` unless it names its own. None if it is unreadable."""
    text = (text or "").strip()
    try:
        if match := _YEAR_FIRST.match(text) or _DAY_FIRST.match(text):
            rest = text[match.end() :].strip("T ").replace(" ", "")
            clock = rest if rest[:1].isdigit() else f"00:00{rest}"
            moment = parse_date(f"{read_day(text)}T{'0' * (clock[1:2] == ':')}{clock}", timezone)
        else:
            moment = parsedate_to_datetime(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def find_earliest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)


def find_newest(values: Iterable[object], timezone: tzinfo, date_format: str | None = None) -> str | None:
    """The latest date, in ISO 8601. Passing over an unreadable one can only make the next sweep ask more."""
    newest: tuple[datetime, str] | None = None
    for value in values:
        with suppress(ValueError, OverflowError, OSError):
            text = _to_iso(str(value), date_format) if date_format else value
            if isinstance(text, str):
                dated = (parse_date(text, timezone), text)
                if dated[0].year > 1900:  # 0001-01-01 is how some servers say "never".
                    newest = max(newest or dated, dated)
    return newest[1] if newest else None


def format_date_like(moment: datetime, example: str, timezone: tzinfo) -> str:
    """Write a time as the supplier wrote `example`, rounded down, since it may compare dates as text."""
    local = moment.astimezone(datetime.fromisoformat(example).tzinfo or timezone)
    parts = _ISO_8601.fullmatch(example)
    if parts is None:  # A week date.
        return local.isoformat(timespec="seconds")
    digits = iter(f"{local:%Y%m%d%H%M%S%f}".ljust(len(example), "0"))
    return re.sub(r"\d", lambda _: next(digits), parts["clock"]) + parts["zone"]


def format_date(moment: datetime, date_format: str) -> str | int:
    if date_format in _UNIX_UNITS:
        return int(moment.timestamp()) * _UNIX_UNITS[date_format]
    return (moment.astimezone(UTC) if _says_utc(date_format) else moment).strftime(date_format)


def _to_iso(text: str, date_format: str) -> str:
    """Records may have ISO 8601 dates although the filter takes another format."""
    with suppress(ValueError):
        if date_format in _UNIX_UNITS:
            return datetime.fromtimestamp(float(text) / _UNIX_UNITS[date_format], UTC).isoformat()
        moment = datetime.strptime(text, date_format)  # noqa: DTZ007 - without a zone it is in the config's
        return (moment.replace(tzinfo=UTC) if _says_utc(date_format) else moment).isoformat()
    return text


def _says_utc(date_format: str) -> bool:
    return bool(re.search(r"((?<!%)Z|GMT|UTC)$", date_format))
