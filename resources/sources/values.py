"""Reads identifiers, text, money and quantities as suppliers and buyers write them. Nothing is guessed.

A `parse_` function takes a value from JSON, XML or a cell, and raises `BadRecordError` for one that it cannot read.
A `read_` function comes before that for a table's cell, and undoes what a spreadsheet or a typist has done to it.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Context, Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from resources.errors import BadRecordError
from resources.formats.tables.vocabulary import CURRENCY, CURRENCY_BY_SPELLING, UNIT

MAX_IDENTIFIER_LENGTH = 200
MAX_WHOLE_DIGITS = 20
MAX_DECIMAL_PLACES = 18

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

_NOT_FINITE = re.compile(r"[+-]?(s?nan|inf(inity)?)", re.IGNORECASE)
_SCIENTIFIC = re.compile(r"[+-]?\d+([.,]\d+)?[eE][+-]?\d+", re.ASCII)
_DIGITS_AND_SEPARATORS = re.compile(r"[+-]?[.,' ]*\d[\d.,' ]*", re.ASCII)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_ON_REQUEST = re.compile(
    r"запрос|запит|договор|договір|уточн|звон|дзвон|anfrage|request|quot|call|\bpo[ar]\b", re.IGNORECASE
)
_NO_VAT = re.compile(r"без ндс|не облагается|no[ _]vat", re.IGNORECASE)
_MARKED_AS_TEXT = re.compile(r"'[+-]?\d[\d.,]*")
_IN_STOCK = r"auf lager|verfügbar|in stock|available|в наличии|на складе|в наявності"
_COUNT = re.compile(
    rf"(?P<number>-?\d(?:[\d\s.,]*\d)?)\s*(?:(?P<pieces>шт|штук[аи]?|pcs?|pieces?|ea|stk?|stück)|"
    rf"(?P<unit>{UNIT.pattern}|км|km|м²|пог\.? ?м|packs?))?\.?\s*(?:{_IN_STOCK})?",
    re.IGNORECASE,
)
_EXACT = Context(prec=99)
# Nearly every number in a file is one of these, which need none of the care that other spellings do.
_PLAINLY_SPELT = {
    separator: re.compile(rf"[0-9]{{1,15}}(?:[{separator or '.,'}][0-9][0-9]?)?") for separator in (None, ".", ",")
}
_SPELLINGS = {
    point: re.compile(
        rf"(?P<whole>[+-]?(\d*|[1-9]\d{{0,2}}(?P<gap>[ '{other}])\d{{3}}((?P=gap)\d{{3}})*))([{point}](?P<part>\d*))?"
    )
    for point, other in (".,", ",.")
}

_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_MAX_ORDER_QUANTITY = 10**12
_NUMBER_AND_UNIT = re.compile(r"(?:[xх×*]\s?|[-–—]\s)?(-?\d[\d\s.,']*?)\s?([^\W\d_]{1,10}[23]?\.?)?")
_TYPED_PRICE = re.compile(
    rf"(?P<before>{CURRENCY.pattern})?\s*"
    r"(?:(?P<whole>\d+|\d{1,3}(?:\s\d{3})+)[-=](?P<cents>\d\d)|(?P<number>\d[\d\s.,']*?))"
    rf"(?:[.,]-)?\s*(?P<after>{CURRENCY.pattern})?",
    re.IGNORECASE,
)
_PRICE_FOR_A_UNIT = re.compile(
    rf"(?P<price>\D{{0,4}}\d[\d\s.,']*+[^\d/]{{0,7}}?)\s*(?:/|\bза\s|\bper\s)\s*(?P<unit>{UNIT.pattern}|[мm][²³23])",
    re.IGNORECASE,
)
_EXCEL = Context(prec=15)
_NOISY = re.compile(r"[0-9]{1,12}[.,][0-9]{4,20}")
_ZERO = re.compile(r"0+(?:[.,]0*)?")
_ROUNDED = re.compile(r"[1-9][.,](\d+)E\+\d\d")
_DIVISION_ERRORS = ("#DIV/0!", "#ДЕЛ/0!")
_KEPT_AS_TEXT = re.compile(r'="(.*)"')


class BadValueError(BadRecordError):
    """Its message shows the value. `cause` is the same message without it."""

    def __init__(self, field: str, value: object, problem: str, *, wording: str = '{} "{}" {}') -> None:
        super().__init__(wording.format(field, value, problem))
        self.cause = f"{field} {problem}"


class ParsedNumber(NamedTuple):
    """A number, or the words that stood in its place, or neither."""

    number: Decimal | None = None
    words: str | None = None

    @property
    def is_on_request(self) -> bool:
        return bool(self.words and _ON_REQUEST.search(self.words))


def parse_text(value: Any, field: str) -> str | None:
    if isinstance(value, str):
        text = value.strip()
        # An apostrophe keeps a spreadsheet from making a number of a text.
        return (text[1:] if "'" in text and _MARKED_AS_TEXT.fullmatch(text) else text) or None
    if value is None:
        return None
    if isinstance(value, bool | dict | list):
        found = {bool: "true or false", dict: "an object", list: "an array"}[type(value)]
        raise BadRecordError(f"{field} is {found}, not text. Map it to a single value.")
    return re.sub(r"\.0+$", "", format(Decimal(str(value)), "f"))  # 7000101.0 is 7000101.


def parse_identifier(value: Any, field: str) -> str:
    text = parse_text(value, field)
    if text is None:
        raise BadRecordError(f"{field} is missing or empty.")
    if len(text) > MAX_IDENTIFIER_LENGTH:
        raise BadRecordError(f"{field} is longer than {MAX_IDENTIFIER_LENGTH} characters.")
    if UNSTORABLE.search(text):  # Cleaning it could merge two products.
        raise BadRecordError(f"{field} holds a NUL or a lone surrogate.")
    return text


def parse_quantity(value: Any, field: str, decimal_separator: str | None = None) -> ParsedNumber:
    """`7 шт.` and `7 in stock` are 7. Words such as `Много` or `>100` are kept as words."""
    if type(value) is str and _PLAINLY_SPELT[decimal_separator].fullmatch(value):
        return ParsedNumber(Decimal(value.replace(",", ".")))
    reading = _parse_number(value, field, decimal_separator)
    if reading.words and (count := _match_count(reading.words, decimal_separator)) and not count["unit"]:
        return _parse_number(count["number"], field, decimal_separator)
    return reading


def split_unit(value: Any, decimal_separator: str | None) -> tuple[Any, str | None]:
    """A quantity and the unit that is typed after it, as in `2,5 км`."""
    if isinstance(value, str) and not value[-1:].isdigit() and (count := _match_count(value, decimal_separator)):
        return count["number"], count["pieces"] or count["unit"]
    return value, None


def split_currency(value: Any) -> tuple[Any, str | None]:
    """An amount and the currency that is typed beside it, as in `6,85 €`."""
    if isinstance(value, str) and not value.replace(",", "").replace(".", "").isdigit():
        match = _match_short(_TYPED_PRICE, value.strip())
        if match and match["number"]:
            return match["number"], match["before"] or match["after"]
    return value, None


def parse_price(value: Any, field: str, decimal_separator: str | None = None) -> ParsedNumber:
    """Like a quantity, but `12 USD` or `-5` is refused: keeping the last good price is safer than losing it."""
    if type(value) is str and _PLAINLY_SPELT[decimal_separator].fullmatch(value):
        return ParsedNumber(Decimal(value.replace(",", ".")))
    reading = _parse_number(value, field, decimal_separator)
    if reading.number is not None and reading.number < 0:
        raise BadRecordError(f"{field} is negative.")
    if reading.words and not reading.is_on_request and re.search(r"\d", reading.words):
        raise BadRecordError(f"{field} mixes digits with other text. Map it to a plain number.")
    return reading


def parse_positive(value: Any, field: str, decimal_separator: str | None = None) -> Decimal | None:
    """A count such as a pack's size. Suppliers write 0 or a dash for one that they do not have."""
    return _parse_plain_number(value, field, decimal_separator) or None


def parse_vat_rate(value: Any, field: str, decimal_separator: str | None = None) -> Decimal | None:
    """A percentage, with or without its sign."""
    if isinstance(value, str):
        if _NO_VAT.fullmatch(value.strip()):
            return Decimal(0)
        value = value.strip().removesuffix("%")
    rate = _parse_plain_number(value, field, decimal_separator)
    if rate and not 1 <= rate <= 100:
        raise BadValueError(field, rate, "is not a percentage from 1 to 100, or 0. A rate of 20% is 20, not 0.2.")
    return rate


def parse_currency(text: str | None) -> str | None:
    """`₽` and `643` are RUB. A word that is not known is kept, in capitals."""
    spelling = (text or "").upper().rstrip(".*")
    return CURRENCY_BY_SPELLING.get(spelling, spelling) or None


def parse_order_quantity(text: str, *, is_typed: bool = True) -> tuple[Decimal, str]:
    """The number that a buyer wants, and its unit: `x5`, `0,5 км`. Only a typed `1.500` is ambiguous."""
    found = _NUMBER_AND_UNIT.fullmatch(text)
    if found and is_typed and _THOUSANDS_OR_DECIMALS.fullmatch(found[1]):
        raise BadRecordError(f'The quantity "{text}" may have thousands or decimals. Write it like 1500 or 1.5.')
    with suppress(BadRecordError):
        if found and (number := parse_quantity(found[1], "quantity").number) and 0 < number < _MAX_ORDER_QUANTITY:
            return number, found[2] or ""
    raise BadRecordError(f'The quantity "{text}" is not a number above 0 and under a trillion.')


def divide_price(amount: Decimal | None, per: Any, decimal_separator: str | None = None) -> Decimal | None:
    """The price of one unit, from that of `per` units. A price that names no count is for one."""
    count = _parse_plain_number(per, "price_per", decimal_separator)
    if amount is None or count is None:
        return amount
    if not count:
        raise BadRecordError("price_per is 0, so the price of one unit is unknown.")
    return _check_size(_EXACT.divide(amount, count), "price")


def read_identifier(cell: Any) -> Any:
    """`="007"` is how a CSV keeps a leading zero from Excel."""
    if isinstance(cell, str) and cell.startswith("=") and (match := _KEPT_AS_TEXT.fullmatch(cell)):
        return match[1]
    return cell


def read_code(cell: Any) -> Any:
    """An article or a barcode. One whose digits are lost is unknown."""
    return None if is_rounded_number(cell) else read_identifier(cell)


def is_rounded_number(cell: Any, max_decimals: int = 5) -> bool:
    """Excel saves a long number to CSV as it shows it: `4,60123E+12`."""
    match = isinstance(cell, str) and "E+" in cell and _ROUNDED.fullmatch(cell)
    return bool(match and len(match[1]) <= max_decimals)


def read_price(cell: Any, stated_currency: object = None) -> tuple[Any, str | None]:
    """The amount, and the currency if the cell names one. `2 376-15` is 2376.15, and 0 is no price.

    A number whose format shows a currency comes as `{amount, currency}`. A format is often left over from another
    list, so a currency that is stated for this very price overrules it.
    """
    if isinstance(cell, dict):
        return cell["amount"] or None, None if stated_currency else cell["currency"]
    if not isinstance(cell, str):
        return cell or None, None
    if len(cell) > _EXCEL.prec and _NOISY.fullmatch(cell):  # A program wrote a binary float out in full.
        return _EXCEL.create_decimal(cell.replace(",", ".")).normalize() + 0 or None, None
    if cell in _DIVISION_ERRORS:  # Other errors have no digit, so they are read as words.
        return None, None
    sign = None
    if not cell.replace(",", "").replace(".", "").isdigit() and (
        match := _match_short(_TYPED_PRICE, _split_price_unit(cell)[0])
    ):
        sign = match["before"] or match["after"]
        if match["cents"]:
            return Decimal(f"{''.join(match['whole'].split())}.{match['cents']}") or None, sign
        cell = match["number"]
    return None if cell.startswith("0") and _ZERO.fullmatch(cell) else cell, sign


def read_price_unit(cell: Any) -> str | None:
    """The one that is typed after a price, as in `4.50 €/kg`."""
    return _split_price_unit(cell)[1] if type(cell) is str and not cell[-2:].isdigit() else None


def _split_price_unit(cell: str) -> tuple[str, str | None]:
    match = _match_short(_PRICE_FOR_A_UNIT, cell)
    return (match["price"], match["unit"]) if match else (cell, None)


@lru_cache(maxsize=256)
def read_currency(cell: Any, configured: str | None) -> str | None:
    """`$` is the configured currency if that is a dollar."""
    if cell == "$":
        return configured if configured and configured.endswith("D") else "USD"
    return parse_currency(str(cell or configured or ""))


def read_percentage(cell: Any) -> Any:
    """A cell that shows 20% stores 0.2."""
    return cell * 100 if not isinstance(cell, str) and 0 < cell < 1 else cell


def omit(record: dict[str, Any], paths: Iterable[Sequence[str]]) -> dict[str, Any]:
    """A copy of the record without the values at `paths`, or the objects that this leaves empty."""
    rest = record.copy()
    for path in paths:
        if len(path) == 1:
            rest.pop(path[0], None)
        elif path and isinstance(inner := rest.get(path[0]), dict) and path[1] in inner:
            rest[path[0]] = omit(inner, [path[1:]])
            if not rest[path[0]]:
                del rest[path[0]]
    return rest


def _match_short(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """No number is that long, and these patterns take quadratic time over a run of spaces."""
    return pattern.fullmatch(text) if len(text) <= 100 else None


def _match_count(text: str, decimal_separator: str | None) -> re.Match[str] | None:
    """`1.000 Stück` may be one or a thousand, so it stays words."""
    count = _match_short(_COUNT, text.strip())
    return count if count and (decimal_separator or not _THOUSANDS_OR_DECIMALS.fullmatch(count["number"])) else None


def _parse_number(value: Any, field: str, decimal_separator: str | None) -> ParsedNumber:
    if value is None:
        return ParsedNumber()
    if isinstance(value, bool | dict | list):
        raise BadRecordError(f"{field} is neither a number nor text. Map it to a single value.")
    if not isinstance(value, str):
        return ParsedNumber(_check_size(Decimal(str(value)), field))
    text = " ".join(value.replace("\u2212", "-").split())
    text = text[1:] if _MARKED_AS_TEXT.fullmatch(text) else text
    if _NOT_FINITE.fullmatch(text):
        raise _refuse_infinite(field, text)
    if _SCIENTIFIC.fullmatch(text) and len(text.lower().partition("e")[2]) > 4:
        raise BadRecordError(f"{field} is out of range.")
    if _SCIENTIFIC.fullmatch(text):
        return ParsedNumber(_check_size(Decimal(text.replace(",", ".")), field))
    if _DIGITS_AND_SEPARATORS.fullmatch(text):
        return ParsedNumber(_check_size(_parse_spelt_number(text, field, decimal_separator), field))
    return ParsedNumber(words=text or None)


def _parse_plain_number(value: Any, field: str, decimal_separator: str | None) -> Decimal | None:
    number, words = parse_quantity(value, field, decimal_separator)
    if words and any(character.isalnum() for character in words):
        raise BadValueError(field, words, "is not a number.")
    if number is not None and number < 0:
        raise BadRecordError(f"{field} is negative.")
    return number


def _parse_spelt_number(text: str, field: str, decimal_separator: str | None) -> Decimal:
    if len(text) > 100:
        raise BadRecordError(f"{field} is out of range.")
    if decimal_separator is None and _AMBIGUOUS.fullmatch(text):
        raise BadValueError(
            field,
            text,
            'is ambiguous: the comma may mark decimals or thousands. Set commerce.decimal_separator to "," or ".".',
        )
    for point in decimal_separator or ".,":
        if match := _SPELLINGS[point].fullmatch(text):
            return Decimal(f"{re.sub(r'[^0-9-]', '', match['whole'])}.{match['part'] or ''}")
    hint = f' with decimal_separator "{decimal_separator}"' if decimal_separator else ""
    raise BadValueError(field, text, f"is not a number{hint}.")


def _refuse_infinite(field: str, value: object) -> BadValueError:
    return BadValueError(field, value, "is not a number.", wording="{} is {}, which {}")


def _check_size(number: Decimal, field: str) -> Decimal:
    if not number.is_finite():
        raise _refuse_infinite(field, number)
    if number.adjusted() >= MAX_WHOLE_DIGITS:
        raise BadRecordError(f"{field} is out of range: the limit is {MAX_WHOLE_DIGITS} digits.")
    if int(number.as_tuple().exponent) < -MAX_DECIMAL_PLACES:  # Binary noise, such as 5.55e-17 for nothing left.
        return number.quantize(Decimal(1).scaleb(-MAX_DECIMAL_PLACES), context=_EXACT)
    return number
