"""Counts, times and quoted JSON, as people read them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal

_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")


def unescape_letters(text: str) -> str:
    """Many servers write every non-Latin letter as an escape. Those of ASCII and of invisible characters stay."""

    def unescape(match: re.Match[str]) -> str:
        character = chr(int(match[1], 16))
        return character if character.isprintable() and not character.isascii() else match[0]

    return _ESCAPE.sub(unescape, text)


def format_count(count: int, noun: str) -> str:
    """For a noun whose plural ends in a plain s."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_decimal(number: Decimal | int | None, places: int = 0) -> str:
    """With at least `places` decimals. It is rounded past the sixth, but never to 0. Unknown is a dash."""
    if number is None:
        return "—"
    exact = Decimal(number)
    whole, _, part = f"{exact:,.{max(6, 3 - exact.adjusted())}f}".partition(".")
    return f"{whole}.{part.rstrip('0').ljust(places, '0')}".removesuffix(".")


def format_first_few(items: Sequence[str], separator: str = "; ", limit: int = 4) -> str:
    """The first few, and how many more there are."""
    return separator.join([*items[:limit], f"{len(items) - limit:,} more"] if len(items) > limit else items)


def format_duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def format_age(moment: datetime) -> str:
    return f"{format_duration((datetime.now(UTC) - moment).total_seconds())} ago"


def format_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
