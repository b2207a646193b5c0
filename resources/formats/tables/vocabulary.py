"""Compares columns' titles, and knows the usual ones."""

import re

from resources.formats.tables.cells import Cell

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
_PATTERNS = {field: [re.compile(pattern) for pattern in patterns] for field, patterns in _USUAL_TITLES.items()}
_ROW_NUMBER = re.compile(r"(?:№|#|n|no\.?|номер)(?:п[/\\.]?п\.?)?|п/п")


def simplify(title: Cell) -> str:
    """Titles that differ only in case, spacing or line breaks come out the same."""
    return _INVISIBLE.sub("", str(title).casefold()).replace("ё", "е")


def rank_title(title: str, field: str) -> int | None:
    """How usual the title is for the field: 0 is the surest. None if it is not."""
    letters = re.sub(r"[\W_]", "", simplify(title[:200]))
    return next((rank for rank, pattern in enumerate(_PATTERNS[field]) if pattern.fullmatch(letters)), None)


def is_row_number(title: str) -> bool:
    return bool(_ROW_NUMBER.fullmatch(simplify(title)))


def count_usual_titles(titles: list[str]) -> int:
    """The fields for which some column has a usual title. A long text is a name or a note, whatever its words."""
    short = [title for title in titles if 0 < len(title) <= _LONGEST_TITLE]
    columns = {next((t for t in short if rank_title(t, field) is not None), None) for field in _PATTERNS}
    return len(columns - {None})
