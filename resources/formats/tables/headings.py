"""What a table says of itself above its header."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date

from resources.formats.tables.workbooks import Row, format_cell

_MONTHS = (
    *("янв|січ|jan", "фев|лют|feb", "мар|бер|mar|mär", "апр|кві|apr", "ма[яй]|тра|ma[yi]", "июн|чер|jun"),
    *("июл|лип|jul", "авг|сер|aug", "сен|вер|sep", "окт|жов|o[ck]t", "ноя|лис|nov", "дек|гру|de[cz]"),
)
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})[^\W\d]{{0,6}})\.?"
_DATES = [
    re.compile(rf"(?<![\w./-]){spelling}(?![./-]?\d)")
    for spelling in (
        r"(?P<day>\d\d?)\.(?P<month>\d\d)\.(?P<year>20\d\d|\d\d)",
        r"(?P<day>1[3-9]|[23]\d)[/-](?P<month>\d\d?)[/-](?P<year>20\d\d)",
        r"(?P<month>\d\d?)/(?P<day>1[3-9]|[23]\d)/(?P<year>20\d\d)",
        r"(?P<year>20\d\d)-(?P<month>\d\d)-(?P<day>\d\d)",
        rf"(?P<day>\d\d?)[\"».]? {_MONTH},? (?P<year>20\d\d)",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>20\d\d)",
    )
]
_OF_THE_LIST = re.compile(
    r"прайс|\bцен|\bцін|тариф|остат|залиш|\bдата|состоянию|станом|актуал|обновл|сформир|действ|"
    r"price|preis|stock|\bdate|\bstand\b|as of|updated|effective|valid|gültig|^\W*((на|от|від)\W+)?$"
)
_OF_SOMETHING_ELSE = re.compile(
    r"договор|договір|лиценз|свидет|приказ|закон|курс|акци|акці|поставк|поступл|приход|повыш|следующ|предыдущ|оконч|"
    r"contract|\brate\b|promo|deliver|expir|next|previous|(\b(до|по|to|until|till|through|bis)|\d ?[-–—])\W*$"
)


def find_stated_days(rows: Iterable[Row]) -> Iterator[date]:
    """The dates that these rows give to the list, and not to a contract, a rate of exchange or the end of a period."""
    for row in rows:
        text = " ".join(" ".join(format_cell(cell)[:500] for cell in row[:100]).casefold().split())
        for found in (found for spelling in _DATES for found in spelling.finditer(text)):
            before, year, month = text[: found.start()], int(found["year"]), found["month"]
            if _OF_THE_LIST.search(before) and not _OF_SOMETHING_ELSE.search(before):
                named = (number for number, start in enumerate(_MONTHS, 1) if re.match(start, month))
                with suppress(ValueError):
                    yield date(2000 + year % 100, next(named, 0) or int(month), int(found["day"]))
