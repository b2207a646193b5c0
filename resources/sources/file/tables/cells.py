"""Reads what people type in a price list's cells, as far as other suppliers' records never hold it."""

import re
from decimal import Context, Decimal
from functools import lru_cache
from typing import Any

from resources.sources.file.feeds.prices import parse_currency

_SIGN = r"[$€₽₴₸]|руб\.?|р\.?|грн\.?|тг\.?|евро|RU[BR]|USD|EUR|UAH|KZT|BYN|CNY"
_TYPED_PRICE = re.compile(
    rf"(?P<before>{_SIGN})?\s*(?:(?P<whole>\d+|\d{{1,3}}(?:\s\d{{3}})+)[-=](?P<cents>\d\d)|(?P<number>\d[\d\s.,']*?))"
    rf"(?:[.,]-)?\s*(?P<after>{_SIGN})?",
    re.IGNORECASE,
)
_EXCEL = Context(prec=15)
_NOISY = re.compile(r"[0-9]{1,12}[.,][0-9]{4,20}")
_ZERO = re.compile(r"0+(?:[.,]0*)?")
_ROUNDED = re.compile(r"[1-9][.,]\d{1,5}E\+\d\d")
_DIVISION_ERRORS = ("#DIV/0!", "#ДЕЛ/0!")
_KEPT_AS_TEXT = re.compile(r'="(.*)"')


def read_identifier(cell: Any) -> Any:
    """`="007"` is how a CSV keeps a leading zero from Excel."""
    if isinstance(cell, str) and cell.startswith("=") and (match := _KEPT_AS_TEXT.fullmatch(cell)):
        return match[1]
    return cell


def read_code(cell: Any) -> Any:
    """An article or a barcode. One whose digits are lost is unknown."""
    return None if has_lost_digits(cell) else read_identifier(cell)


def has_lost_digits(cell: Any) -> bool:
    """Excel saves a long number to CSV as it shows it: `4,60123E+12`."""
    return isinstance(cell, str) and "E+" in cell and bool(_ROUNDED.fullmatch(cell))


def read_price(cell: Any) -> tuple[Any, str | None]:
    """The amount, and the currency if the cell names one. `2 376-15` is 2376.15, and 0 is no price."""
    if not isinstance(cell, str):
        return cell or None, None
    if len(cell) > _EXCEL.prec and _NOISY.fullmatch(cell):  # A program wrote a binary float out in full.
        return _EXCEL.create_decimal(cell.replace(",", ".")).normalize() + 0 or None, None
    if cell in _DIVISION_ERRORS:  # Other errors have no digit, so they are read as words.
        return None, None
    sign = None
    if not cell.replace(",", "").replace(".", "").isdigit() and (match := _TYPED_PRICE.fullmatch(cell)):
        sign = match["before"] or match["after"]
        if match["cents"]:
            return Decimal(f"{''.join(match['whole'].split())}.{match['cents']}") or None, sign
        cell = match["number"]
    return None if cell.startswith("0") and _ZERO.fullmatch(cell) else cell, sign


@lru_cache(maxsize=256)
def read_currency(cell: Any, configured: str | None) -> str | None:
    """`$` is the configured currency if that is a dollar."""
    if cell == "$":
        return configured if configured and configured.endswith("D") else "USD"
    return parse_currency(str(cell or configured or ""))


def read_percentage(cell: Any) -> Any:
    """A cell that shows 20% stores 0.2."""
    return cell * 100 if not isinstance(cell, str) and 0 < cell < 1 else cell
