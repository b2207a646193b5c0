"""The words of the trade's tables: columns' titles, totals, units and currencies."""

import re
from collections.abc import Iterable

_LONGEST_TITLE = 60
_INVISIBLE = re.compile(r"[\s\u00ad\u200b\ufeff]|_x000[ad]_")

# For each field, from the surest to the least sure. They are matched against a title's letters and digits.
_USUAL_TITLES = {
    "barcode": (r"штри?хкод.*|barcode|ean(13)?|gtin|upc",),
    "sku": (
        r"sku|референс.*|код(товара|товару|номенклатуры|позиции|этм)|(product|item)(code|id|no|number)",
        r"артикул|арт|article|articleno|art|partn(umber|o)|pn|artikel(nummer|nr)",
        r"код|code|id|ид|ref(erence)?",
        r"артикул.*|каталожный.*|номерпокаталогу|vendorcode|mpn|модель|model",
    ),
    "article": (
        r"артикул(производителя|поставщика|виробника)|кодпроизводителя|mpn|vendorcode|partn(umber|o)",
        r"артикул|арт|article",
    ),
    "name": (
        r"(полное)?(наименование|название|найменування|назва).*|номенклатура.*|(product|item)?name|title|bezeichnung",
        r"товар|описание.*|description|product|item",
    ),
    "brand": (
        r"бр[еэ]нд|производитель|виробник|изготовитель|(торговая)?марка|brand|producer|manufacturer|vendor|maker",
    ),
    "unit": (r"ед|ед(иница|иницы)?изм.*|единица|од(иниця)?вим.*|units?|uom|unitofmeasure",),
    "currency": (r"вал|валюта.*|currency|cur",),
    "order_multiple": (r"кратность(заказа|отгрузки)?",),
    "price": (
        r"(?!.*(групп|сумма|скидк|дата|тип|вид|group|date|type|валют|currency|изменен|старая|old)).*(цена|ціна|price|preis|тариф).*",
        r"опт|оптов[аы].*|розн|рознич.*|розница|дилер.*|стоимость|cost|ddp|netto",
        r"рр|ррц|мрц|m?srp.*|rrp",
    ),
    "quantity": (
        r".*(остат(ок|ки)|залишок|наличие|наличии|наявність).*|(in)?stock.*|qty|quantity|available|availability",
        r"кол(во|ичество)(шт|наскладе)?|кількість|склад.*|доступно|\d+days?",
    ),
}
# In a buyer's list the quantity is what is wanted, and in a price list it is what is in stock.
_ORDER_TITLES = (
    r"(кол(ичество|во)?)?(к|для|в)?заказ[уае]?(ать)?(шт)?|order(ed)?(qty|quantity)|(qty|quantity)toorder",
    r"(кол(ичество|во)?|кво|кількість|qty|quantity|qnty|menge|anzahl)(шт|штук|ед|pcs|needed|required)?",
    r"(количество|колво|qty|quantity)(?!.*(упак|склад|мест|pack|stock|box)).*|потребность.*|нужно|count",
)
# The registry's export has both of the first two.
_CODE_TITLES = (
    *("requestedcis", "cis", "кодмаркировки", "кодымаркировки", "кодидентификации"),
    *("ки", "киз", "км", "markingcode"),
)
_PATTERNS = {
    field: [re.compile(pattern) for pattern in patterns]
    for field, patterns in (_USUAL_TITLES | {"order_quantity": _ORDER_TITLES, "marking_code": _CODE_TITLES}).items()
}
_ROW_NUMBER = re.compile(r"(?:№|#|n|no\.?|номер)(?:п[/\\.]?п\.?)?|п/п")

UNIT = re.compile(r"(шт|штук[аи]?|м|кг|г|л|т|уп|упак|компл|комп|пар|рул|м2|м3|pcs?|ea|kg|m|set)\.?", re.IGNORECASE)

_CURRENCY_SPELLINGS = {
    "RUB": ("RUR", "РУБ", "РУБЛЬ", "Р", "₽", "643", "810"),
    "UAH": ("ГРН", "₴", "980"),
    "KZT": ("ТГ", "ТЕНГЕ", "₸", "398"),
    "BYN": ("933",),
    "USD": ("840",),
    "EUR": ("ЕВРО", "€", "978"),
    "CNY": (),
}
CURRENCY_BY_SPELLING = {word: code for code, words in _CURRENCY_SPELLINGS.items() for word in (code, *words)}
"""In capitals, with no full stop. `$` is not here, as several currencies have it."""
_CURRENCY_WORDS = "|".join(word for word in CURRENCY_BY_SPELLING if not word.isdigit())
CURRENCY = re.compile(rf"\$|(?:{_CURRENCY_WORDS})(?:(?<=[А-Я])\.)?", re.IGNORECASE)
"""As it is typed beside an amount."""

NOTIONAL_UNITS = "у.е."
_CURRENCIES_IN_PROSE = {
    "RUB": r"(?<![^\W\d])руб(л[ьияе][йх]?)?\b|₽|\bRU[BR]\b|валюта.*\b643\b",
    "UAH": r"(?<![^\W\d])грн\b|₴|\bUAH\b|валюта.*\b980\b",
    "KZT": r"\bтенге\b|₸|\bKZT\b",
    "BYN": r"\bBYN\b|\bбел(\.|орусских)\s*руб",
    "USD": r"\$|\bUSD\b|\bдоллар(ах|ы|ов)?\b|валюта.*\b840\b",
    # The word alone is part of many firms' and goods' names.
    "EUR": r"€|(\bв|\b(цен|валют)\w*|ндс|[,(:])\s*евро(?![\w-])|\bEUR\b|валюта.*\b978\b",
    NOTIONAL_UNITS: r"\bу\.\s?е\b",
}

_TOTAL_WORDS = "итого|всего|разом|всього"
_OF_A_TOTAL = r"(?:amount|sum|price|cost|qty|quantity|items|lines|pcs|net|gross|with(?:out)?|(?:in|ex)cl\w*|vat|tax)\b"
TOTAL_LABEL = re.compile(
    rf"(?:{_TOTAL_WORDS})(?:\W*$|[:,\s])|total(?P<or_brand>[^\w:]*$)"
    rf"|(?:grand |sub)?total(?:\s+for\s|(?:\W+{_OF_A_TOTAL})*(?:\s*:|\W*$))",
    re.IGNORECASE,
)
_TOTAL_IN_TITLE = re.compile(rf"\b({_TOTAL_WORDS}|(sub)?total|общ(ий|ее)|суммарн\w+)\b", re.IGNORECASE)
_BESIDE_A_TOTAL = re.compile(
    rf"(?:{CURRENCY.pattern})?[\W\d]*+(?:{UNIT.pattern}|{CURRENCY.pattern}|[mм][23]|"
    rf"(?<=\d\s)[^\W\d]+\.?|(?:{_OF_A_TOTAL}\W*)+)?",
    re.IGNORECASE,
)
"""An amount, perhaps with its unit, or words such as `incl. VAT`."""


def simplify(title: object) -> str:
    """Titles that differ only in case, spacing or line breaks come out the same."""
    return _INVISIBLE.sub("", str(title).casefold()).replace("ё", "е")


def keep_letters(title: str) -> str:
    """Its letters and digits: `Кол-во, шт.` is `колвошт`."""
    return re.sub(r"[\W_]", "", simplify(title[:200]))


def rank_title(title: str, field: str) -> int | None:
    """How usual the title is for the field: 0 is the surest. None if it is not."""
    letters = keep_letters(title)
    return next((rank for rank, pattern in enumerate(_PATTERNS[field]) if pattern.fullmatch(letters)), None)


def is_row_number(title: str) -> bool:
    return bool(_ROW_NUMBER.fullmatch(simplify(title)))


def count_usual_titles(titles: list[str]) -> int:
    """How many of a price list's fields have a usual title here. A long text is a name or a note, and no title."""
    short = [title for title in titles if 0 < len(title) <= _LONGEST_TITLE]
    columns = {next((t for t in short if rank_title(t, field) is not None), None) for field in _USUAL_TITLES}
    return len(columns - {None})


def names_total(title: str) -> bool:
    """Whether a column sums others, as `Остаток всего` does."""
    return bool(_TOTAL_IN_TITLE.search(title))


def is_total(cells: Iterable[object]) -> bool:
    """Whether the cells are those of a row that sums others.

    TOTAL is also a brand, so that word alone makes a total only beside amounts: `Total;12 pcs`, and not `TOTAL;5W30`.
    """
    texts = [text for cell in cells if (text := str(cell).strip())]
    labels = [label for label in map(TOTAL_LABEL.match, texts) if label]
    if any(label["or_brand"] is None for label in labels):
        return True
    others = [text for text in texts if not TOTAL_LABEL.match(text)] if labels else []
    return bool(labels) and all(map(_BESIDE_A_TOTAL.fullmatch, others))


def find_currencies(prose: str) -> list[str]:
    """Those that a title or a note names: `Цены в рублях` names RUB."""
    return [code for code, words in _CURRENCIES_IN_PROSE.items() if re.search(words, prose, re.IGNORECASE)]
