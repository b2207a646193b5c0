"""Reads the values of a record, where any element may be missing, empty or repeated, or have attributes."""

import re
from datetime import date
from decimal import Decimal
from email.utils import parsedate_to_datetime
from typing import Any

from resources.errors import BadRecordError
from resources.formats.xml import as_list
from resources.sources.values import BadValueError, ParsedNumber, parse_price, parse_quantity

_FLAGS = {"true": True, "1": True, "истина": True, "да": True, "false": False, "0": False, "ложь": False, "нет": False}
_YEAR_FIRST = re.compile(r"(?P<year>\d{4})[-./](?P<month>\d\d?)[-./](?P<day>\d\d?)")
_DAY_FIRST = re.compile(r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})")


def find_all(element: Any, path: str) -> list[Any]:
    """Everything at a path such as `Цены/Цена`."""
    found = [element]
    for name in path.split("/"):
        found = [child for parent in found if isinstance(parent, dict) for child in as_list(parent.get(name))]
    return found


def get_text(element: Any) -> str | None:
    text = element.get("#text") if isinstance(element, dict) else element
    return (text.strip() or None) if isinstance(text, str) else None


def find_texts(element: Any, path: str) -> list[str]:
    return [text for found in find_all(element, path) if (text := get_text(found))]


def find_text(element: Any, *paths: str) -> str | None:
    """The first text at any of the paths."""
    if not isinstance(element, dict):
        return None
    for path in paths:
        found = element.get(path)
        if isinstance(found, str):  # As nearly all are.
            if text := found.strip():
                return text
        elif (found or "/" in path) and (texts := find_texts(element, path)):
            return texts[0]
    return None


def find_only_text(element: Any, path: str) -> str | None:
    """For a value where picking one of several would be a guess."""
    found = element.get(path) if isinstance(element, dict) else None
    if isinstance(found, str):
        return found.strip() or None
    if any(isinstance(one, dict) and "#text" not in one and _has_children(one) for one in as_list(found)):
        raise BadRecordError(f"{path} holds elements, not a value. Use `format: xml` to map them.")
    texts = set(find_texts(element, path)) if found else set()
    if len(texts) > 1:
        raise BadRecordError(f"{path} is given more than once, with different values. Use `format: xml` to choose.")
    return texts.pop() if texts else None


def find_flag(element: Any, *paths: str) -> bool | None:
    return _FLAGS.get((find_text(element, *paths) or "").lower())


def find_price(element: Any, path: str) -> ParsedNumber:
    text = find_only_text(element, path)
    return parse_price(text, path, _choose_separator(text))


def find_quantity(element: Any, path: str) -> ParsedNumber:
    text = find_only_text(element, path)
    return parse_quantity(text, path, _choose_separator(text))


def find_factor(element: Any, path: str) -> Decimal | None:
    """A pack size, a least order or the like. Exports write 0 where they have none."""
    number, words = find_quantity(element, path)
    if words or (number and number < 0):
        raise BadValueError(path, words or number, "is not a positive number.")
    return number or None


def parse_date(text: str | None) -> date | None:
    """The day of a date or a time, as written. None if it is unreadable."""
    if not text:
        return None
    try:
        if match := _YEAR_FIRST.match(text) or _DAY_FIRST.match(text):
            return date(int(match["year"]), int(match["month"]), int(match["day"]))
        return parsedate_to_datetime(text).date()
    except (ValueError, OverflowError):
        return None


def _has_children(element: dict[str, Any]) -> bool:
    return any(not name.startswith("@") for name in element)


def _choose_separator(text: str | None) -> str | None:
    """These formats never group thousands by commas alone, so `2,500` is two and a half."""
    return "," if text and "," in text and "." not in text else None
