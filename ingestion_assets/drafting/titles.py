"""What a column's title says: its role, whose price it is, on what terms, and which stock can be had."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from resources.formats.tables.vocabulary import find_currencies, rank_title

_Key = TypeVar("_Key")


def _compile(patterns: Mapping[_Key, str]) -> dict[_Key, re.Pattern[str]]:
    """Each matches from the start of a word."""
    return {key: re.compile(rf"(?<![^\W_])(?:{words})", re.IGNORECASE) for key, words in patterns.items()}


_FIELDS = ("barcode", "brand", "min_quantity", "order_multiple", "unit", "currency", "sku", "name", "quantity", "price")
"""A title that suits two is the first's."""
_PACK = r"уп\b|упак|короб|ящ|пачк|блок|палл?ет|pack|box|case|carton|karton|pallet|ctn|vpe|gebinde"
_SIGNS = _compile(
    {
        "not a price": r"(?<!от )сумм|сума|итого\b|всего|дата|(тип|вид)( цен\w*)?$|(груп|категор)(?!\w* ?\d)|валюта"
        r"|изменени|наценк"
        r"|маржа|доставк[аи]|заказа$|код\b|коэф|разниц|(?<!со )(?<!зі )(?<!без )(?<!до )(?<!учетом )(скидк|знижк)"
        r"|%(?<!\d%)(?<!\d %)|sum\b|total|extended|date|type|group|categor|code|id\b|currency$|change|margin|markup"
        r"|shipping|factor|(?<!after )(?<!with )(?<!before )discount\b(?! price)|preisgruppe|gesamt|rabatt|weight"
        r"|wt\b|вес\b|вага|\w*gewicht",
        "code": r"(код|code|номер|number|no|nr|id|ref|sku|арт\w*)\b",
        "sum": r"(сумма|сума|итого|total|amount|summe|gesamt)\W*(\w{1,3}\W*)?$",
        "bare quantity": r"(кол|кіл|к-|qty|quan|menge)",
        "may be a sum": r"стоимость|вартість",
        "lot": r"price ?(unit|per|qty|quantity)$|preis(einheit|basis|menge)|pe$|^per$|цена за$",
        "not stock": r"в пути|в дороз|ожида|очіку|транзит|приход|расход|поступ|(?<!без )резерв|программ|начальн|початк"
        r"|(?<!к )(?<!для )(заказ|замов)|(мин|мін|макс)(\b|[иі]мальн)|дата|срок|термін|сумм|сума|мест\b|transit"
        r"|incoming|expected|due|eta\b|(?<!to )order|reorder|reserv|allocated|(min|max)(\b|im)|date|value|code"
        r"|(no|id|number)\b|location|zulauf|bestellt|mindest|melde|lager(ort|platz)"
        rf"|(в|у|на|in|per|pro|je) ?({_PACK})|({_PACK})\w*[ /]?(qty|quantity|size)",
        "free stock": r"свободн|вільн|доступн|free|available|verfügbar",
        "flag": r"is\b|has\b|.*\?|in ?stock$|availab\w+$|.*status",
        "warehouse": r"(склад|warehouse|lager)$",
        "pack": _PACK,
        "pack size": rf"(кол|кіл|к-|шт\b|штук|qty|quantity|pcs|units|menge|stück).*({_PACK})|в ({_PACK})"
        rf"|({_PACK})\w*[ /]?(qty|size)"
        r"|vpe$|case pack$",
        "variant": r"размер|розмір|цвет|колір|характеристика|фасовк|объ[её]м|об.єм|size|colou?r|variant|option|größe"
        r"|farbe|(вес|вага|масса|weight|качество|якість|сорт|quality|grade|qualität)\b",
        "vat rate": r"((ставка|rate of) )?(ндс|пдв|vat|tax|gst|mwst|ust)\W*(rate|satz)?\W*$",
        "other": r"длина|ширина|высота|стран|країн|год\b|рік|фото|ссылка|примеч|приміт|коммент"
        r"|груп|категор|раздел|заказ|замов|скидк|знижк|сумм|сума|резерв|гарант|тн ?вэд|length|width|height"
        r"|country|year|image|photo|url|link|note|comment|categor|group|discount|total|date|дата|page|hs|\w*gewicht"
        r"|\w*gruppe",
    }
)
# From the one that decides, where a title has two: a recommended retail price is no retail price.
_MEANINGS = _compile(
    {
        "old": r"стар(ая|а|ые)\b|прежн|предыдущ|попередн|было\b|до (акци|скидк)|old|previous|was\b|compare at|alter?\b",
        "minimum_retail": r"мрц|миц|мин\w*\.? ?(розн|интернет|цена)|map\b",
        "recommended": r"рек(оменд|\.|\b)|ррц?\b|роц|риц\b|recommended|suggested|m?srp|rrp|mrp|uvp|empf",
        "personal": r"ваша|для вас|персональн|индивидуальн|со скидк|учетом скидк|зі знижк|your|personal|customer"
        r"|discounted|(after|with) discount|ihr\b|kunden",
        "sale": r"акци|акці|распрод|спеццен|promo|special|sale\b|aktion",
        "purchase": r"закуп|вход|cost|purchase|buy|ek\b|einkauf",
        "dealer": r"дил(ер|\b)|партн[её]р|дистриб|dealer|trade|reseller|partner|distrib|händler",
        "wholesale": r"\w{0,7}опт(?!ималь)|гурт|wholesale|bulk|hurt",
        "retail": r"роз(н|др|\b)|retail|vk\b|verkauf|detal",
        "tariff": r"list(en\w+)?\b|прайсов",
    }
)
_WITH = r"(с|з|вкл\w*\.?|в т\.? ?ч\.?|включая)\s*(уч[её]том\s+|урахуванням\s+)?"
_TAX = r"(vat|gst|tax|mwst|ust|iva|btw)\b"
_THEN_TAX = rf"(\b|(?=vat|gst))\.? ?(\d+ ?% )?{_TAX}"
_VAT_BASES = _compile(
    {
        True: rf"(?<!\bне ){_WITH}(ндс|пдв)|ндс( \d+ ?%)? включ|(inc|in[ck]l\w*|with|mit|con|z){_THEN_TAX}"
        rf"|{_TAX} included|ttc\b",
        False: rf"(без|не включает|не включая)\s+(уч[её]та\s+|урахування\s+)?(ндс|пдв)|б/ндс|ндс не включ"
        rf"|(exc?|ex[ck]l\w*|without|plus|zzgl|ohne|sin|bez){_THEN_TAX}|{_TAX} (excluded|not included)"
        r"|netto(preis)?\b(?! ?gewicht)|ht\b",
    }
)
_UNITS = _compile(
    {
        "шт": r"шт(ук[уи]?)?\b",
        "м2": r"м[2²]|кв\.? ?м\b|м\.? ?кв\b",
        "м3": r"м[3³]|куб",
        "м": r"(п(ог)?\.? ?)?м(етр)?\b",
        "км": r"км\b",
        "кг": r"кг\b",
        "т": r"т(н|онну)?\b",
        "л": r"л(итр)?\b",
        "рул": r"рул\w*",
        "упак": r"уп\b|упак\w*|короб\w*|ящ\w*|пачк\w*|блок",
        "pcs": r"(pcs?|pieces?|each|stk|stück)\b",
        "m2": r"m[2²]|sqm",
        "m": r"m(et(er|re))?\b",
        "kg": r"kg\b",
        "pack": r"pack\w*|box|case|carton|karton|ctn|vpe|gebinde",
    }
)
_COUNT = r"\d{1,3}(?:\s\d{3})+|\d+"
_PER = re.compile(rf"(?:\b(?:за|per|pro|je)\b|/)\s*(?P<count>{_COUNT})?\s*(?P<rest>.*)", re.IGNORECASE)
_FOR_A_UNIT = re.compile(r"^(за|per|pro|je)\b|^р?\.?\s*/", re.IGNORECASE)
_RANGE = re.compile(
    rf"(?:(?:\b(?:от|від|from|ab|od|min\.?)|>=|≥|(?P<above>>|\bсвыше|\bболее|\bover))\s*(?P<from>{_COUNT})"
    rf"|(?<![\d.,/-])(?P<start>{_COUNT})\s*(?:\+|[-–]\s*(?P<end>{_COUNT})(?![\d./-]))"
    rf"|(?:\b(?:до|up to|bis)|<)\s*\d+)(?:\s*(?:до|to|bis)\s*(?P<to>{_COUNT}))?"
    r"(?:-?[хти]{{1,2}}\b)?\s*(?P<rest>.*)",
    re.IGNORECASE,
)
_MONEY = re.compile(r"\d|[.,]\d|тыс|тис|млн|т\.? ?р|[kкр]\b|руб|грн|у\.е|[$€£₽]|usd|eur", re.IGNORECASE)
_LARGEST_BARE_COUNT = 1000
_THOUSANDTHS = {"т": "кг", "км": "м"}


class PriceTitle(NamedTuple):
    meaning: str | None
    """Such as `retail`. None for a plain price."""
    currencies: list[str]
    vat_included: bool | None
    unit: str | None
    per: int
    """How many units the price buys."""
    min_quantity: int | None
    has_condition: bool
    """It applies from some size of the whole order."""


def shows(title: str, sign: str) -> bool:
    return bool(_SIGNS[sign].search(_split_words(title)))


def read_claim(titles: Sequence[str], heading: str = "") -> tuple[str | None, int]:
    """The role that these titles propose, and how surely: 0 is the surest. The lowest title speaks first."""
    whole = " ".join(titles)
    for title in dict.fromkeys([*[whole] * shows(whole, "pack size"), *reversed(titles), whole, heading]):
        if title and (claim := _read_title(title))[0]:
            is_denied = {"price": "not a price", "quantity": "not stock"}.get(str(claim[0]))
            return ("other", 0) if is_denied and any(shows(each, is_denied) for each in titles) else claim
    terms = read_price_title(" ".join([heading, *titles]))
    is_priced = terms.currencies or terms.vat_included is not None or terms.min_quantity or terms.has_condition
    is_priced = is_priced or terms.meaning in ("wholesale", "retail", "dealer", "recommended", "minimum_retail")
    is_for_a_unit = terms.unit and _FOR_A_UNIT.search(whole)  # `кг/шт` is a weight.
    return ("price", 3) if (is_priced or is_for_a_unit) and not shows(whole, "not a price") else (None, 0)


def list_forms(title: str) -> list[str]:
    """1C writes `Номенклатура.Код` and `Ценовая группа/ Номенклатура`, and others `Part #` or `Code (internal)`."""
    title = re.sub(r"^(номенклатура|товар)\.(?=\w)", "", title[:200], flags=re.IGNORECASE)
    return list(dict.fromkeys([re.sub(r"(?<=\w) ?#", " no", title), re.split(r"[(,]", title)[0], *title.split("/")]))


@lru_cache(maxsize=4096)
def _read_title(title: str) -> tuple[str | None, int]:
    for sign in ("lot", "pack size", "vat rate"):
        if shows(title, sign) and (sign == "lot" or rank_title(title, "price") is None):
            return (sign, 0) if sign != "vat rate" or len(title.split()) < 3 else (None, 0)
    for form in list_forms(title):
        for role in _FIELDS:
            if (rank := rank_title(form, role)) is not None and not (role == "price" and shows(form, "not a price")):
                return role, rank
    if shows(title, "variant"):
        return "variant", 0
    return "other" if shows(title, "other") or shows(title, "not a price") else None, 0


def find_vat_basis(text: str) -> bool | None:
    stated = [basis for basis, words in _VAT_BASES.items() if words.search(_split_words(text))]
    return stated[0] if len(stated) == 1 else None


def find_unit(text: str) -> str | None:
    """The one that the text starts with."""
    return next((unit for unit, words in _UNITS.items() if words.match(text)), None)


def find_break_unit(title: str) -> str | None:
    """The one that its quantity break is counted in, as in `от 3 т`."""
    span = _RANGE.search(_split_words(title))
    return find_unit(span["rest"]) if span and not _MONEY.match(span["rest"]) else None


def read_price_title(title: str, units: Collection[str | None] = ()) -> PriceTitle:
    """`units` are those that the table counts in. Beside kilograms, a break in tonnes is given in kilograms."""
    title = _split_words(title)
    meaning = next((meaning for meaning, words in _MEANINGS.items() if words.search(title)), None)
    unit, per = None, 1
    if (lot := _PER.search(title)) and (unit := find_unit(lot["rest"])):
        per = _read_count(lot["count"] or "1") or 1
        if find_unit(lot["rest"].partition("/")[2].strip()):  # `за кг/шт` leaves it to each row.
            unit = None
    elif re.search(r"(pack|box|case|carton) price|цена (упаковки|коробки)", title, re.IGNORECASE):
        unit = "pack" if title.isascii() else "упак"
    least, has_condition = None, False
    if span := _RANGE.search(title):
        start, end, counted_in = span["from"] or span["start"], span["end"] or span["to"], find_break_unit(title)
        least = _read_count(start or "1")
        if smaller := _THOUSANDTHS.get(counted_in or ""):
            if start and end and least > _read_count(end):  # `500-1 т` starts in kilograms.
                counted_in = smaller
            elif smaller in ([unit] if unit else units):
                least, counted_in = 1000 * least if start else 1, smaller
        least += bool(span["above"])
        is_bare = not (_MONEY.match(span["rest"]) or counted_in) and least <= _LARGEST_BARE_COUNT
        if not is_bare and (not counted_in or counted_in != (unit or counted_in) or shows(counted_in, "pack")):
            least, has_condition = (None, True) if start else (1, False)
    currencies = find_currencies(re.sub(r"(?i)\b(евро|euro)$", "EUR", title) if meaning else title)
    return PriceTitle(meaning, currencies, find_vat_basis(title), unit, per, least or None, has_condition)


def _read_count(text: str) -> int:
    return int("".join(text.split())[:15])


def _split_words(title: str) -> str:
    """`unitPrice` and `unit_price` are `unit Price`."""
    return " ".join(
        re.sub(r"(?<=[a-zа-я]{2})(?=[A-ZА-Я](?![t]\b)(?!St\b))|_", " ", title).replace("Mw St", "MwSt").split()
    )
