"""The words of the trade's tables: columns' titles, totals, units and currencies."""

import re
from collections.abc import Iterable

_LONGEST_TITLE = 60
_INVISIBLE = re.compile(r"[\s\u00ad\u200b\ufeff]|_x000[ad]_")

_NUMBER = r"(code|id|no|nr|num|number|nummer|ref)"
_OF_GOODS = r"(товара|товару|товаров|номенклатуры|номенклатури|позиции|позиції|продукта|продукции|изделия|детали)"
_OF_A_MAKER = r"(производителя|изготовителя|виробника|бренда)"
# For each field, from the surest to the least sure. They are matched against a title's letters and digits.
_USUAL_TITLES = {
    "barcode": (r".*(штри?хкод|barcode).*|шк|баркод|(код|kod|code)?(ean|gtin|upc)(1[234])?(code|nr|nummer|upc|gtin)?",),
    "sku": (
        rf"(variant|product|item|supplier)?sku{_NUMBER}?|референс.*|(код|id){_OF_GOODS}|код(этм|1с|поставщика)"
        rf"|номенклатурныйномер|(product|item|variant|order(ing)?|stock|material|supplier){_NUMBER}|bestell(nummer|nr)",
        rf"артикул{_OF_GOODS}?|арт|номер(детали|запчасти)|парт(номер|намбер)|pn|mpn|(art|article|artikel){_NUMBER}?"
        rf"|(part|cat|catalog|catalogue){_NUMBER}|(code|codice|c[oó]digo|kod)(article|articolo|produit|produktu|towaru)"
        r"|(ürün|urun|stok|malzeme)kodu|kode(barang|produk)|mã(hàng|sp|sảnphẩm)|codprodus|cikkszám|货号",
        r"(?!qr|hs)(\w\w)?код|code|kod|c[oó]d(igo|ice)?|id|ид|r[eé]f([eé]rence|erencia)?|k[oó]d[eu]?|inde(ks|x)|symbol|шифр|clave",
        rf".*артикул.*|каталож.*|(номер|код)(по|в)каталог.|код{_OF_A_MAKER}|vendorcode|модель|model{_NUMBER}?|part|oem"
        rf"|(manufacturer|mfr|mfg|vendor|hersteller)(part|artikel)?{_NUMBER}|обозначение|isbn",
    ),
    "article": (
        rf"артикул(поставщика|{_OF_A_MAKER})|код{_OF_A_MAKER}|mpn|vendorcode|partn(umber|o)|номердетали|каталожныйномер"
        rf"|(manufacturer|mfr|mfg|hersteller)(part|artikel)?{_NUMBER}",
        r"артикул|арт|article",
    ),
    "name": (
        rf"(?!.*({_OF_A_MAKER}|группы|групи|категории|раздела|склада|поставщика)$)"
        r"((полное|краткое|рабочее|повне|повна)?(наименовани|название|найменування|назва)|номенклатура).*"
        r"|(product|item|article|artikel|produkt|part|material|model)?(name|title|bezeichnung)1?|kurztext1?"
        r"|nazwa(towaru|produktu)?|n[aá]zev|d[eé]signation|libell[eé]|nom|nombre|nome"
        r"|(ürün|urun|stok|malzeme)(ad[ıi]|tan[ıi]m[ıi])|nama(barang|produk)?|tên(hàng|sảnphẩm).*|(artikel|product)?naam"
        r"|denumire.*|naziv.*|megnevezés|(商品|产品)?名称|品名",
        r"товары?|товари|продукт|продукция|тмц|(описание|опис).*|produ(ct|kt|it|cto)s?|items?|particulars|artikel"
        r"|(product|item|part|material|short|artikel)?(desc|description|beschreibung)|descri(pci[oó]n|zione|[cç][aã]o)"
        r"|(artikel)?omschrijving|a[cç][ıi]klama|opis|popis|môtả|produto|prodotto|art[ií]culo|towar",
    ),
    "brand": (
        r"бр[еэ]нд|производитель|виробник|изготовитель|(торговая|торгова)?марка|тм|фирма(производитель)?"
        rf"|(наименование|название|назва){_OF_A_MAKER}|(brand|producer|manufacturer|vendor|maker)(name)?|mf[rg]|make"
        r"|hersteller(name)?|mar(ke|ka|ca|que)|producent|fabri[ck]ante?|mere?k|výrobce",
    ),
    "unit": (
        r"ед|од|еи|(базовая)?ед(иница|иницы)?изм.*|(базовая)?единица|од(иниц[яі])?вим.*|одиниця"
        r"|units?|uo?m|unitofmeasure|(mengen)?einheit|me|je|jm|unit[eéà]|unidade?|baseunit|eenheid|birim|satuan|đơnvị(tính)?|đvt|单位",
    ),
    "currency": (r"вал|валюта.*|currency(code|id)?|curr?|währung|waluta|devise|moneda|moeda|valuta|döviz|parabirimi",),
    "order_multiple": (r"кратн(?!.*(транспорт|палл?ет)).*|(order)?multiple|order(step|increment)|bestellschritt",),
    "min_quantity": (
        r"м[иі]н(имальн..|імальн.)?(заказа?|парти[яи]|партія|замовлення|отгрузка|кол(во|ичество).*)(шт)?"
        r"|moq|min(imum)?(order)?(qty|quantity)|min(imum)?order|mindest(bestell|abnahme)?menge",
    ),
    "price": (
        r".*(цен[аы]|ціна|ціни|price|preis|тариф|cena|prix|precio|prezzo|pre[cç]o|prijs|fiyat|harga|价).*"
        r"|(đơn)?giá.*|pre[tțţ](unitar|lei|cu.*|f[aă]r[aă].*)?|pris|hinta|cijena|(nettó|bruttó)?ár|p[vu]p?(ht|ttc)|pvp",
        r"(мелк|крупн|средн|дрібн|спец|vip)?\w{0,2}(опт|гурт)(ов.*|\d.*|от.*|від.*|руб|грн)?|(розн|роздр|дилер|закуп).*"
        r"|.*(стоимость|вартість).*|прайс|(unit|net|dealer)?cost(each)?|ddp|net|netto|brutto|list|rate"
        r"|wholesale|retail|dealer|trade|[ev]k(netto|brutto|\d)?",
        r"рр|(ррц|мрц|миц|роц|m?srp|rrp|mrp|uvp).*|platinum|gold|silver|bronze",
    ),
    "quantity": (
        r".*(остат(ок|ки)|залиш(ок|ки)|наличие|наличии|наявн[іо]ст|наскладе|наскладі|складах|bestand|instock|onhand).*"
        r"|(free|total|available|variant|closing|current)?(stock|inventory).*|(qty|quantity)?availab(le|ility)(qty|quantity|stock)?"
        r"|verfügbar.*|lager|stan(magazynowy)?|ост|(дост|своб)[а-я]*(кол|ост).*|voorraad|stok(adedi|miktar[ıi])?|stoc"
        r"|existencias?|estoque|giacenza|disponib(le|ilit[aàé]|ilidad)|dostępność|skladem|tồnkho|库存",
        r"(кол(во|ичество)|кво|кількість|ксть|qty|quantity|menge|ilość|qté)(шт|pcs)?|склад.*|доступно.*|свободно|\d+days?"
        r"|кол|count|cantidad|quanti(t[aàé]|dade)|qt[eé]dispo.*|miktar|aantal",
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
    "RUB": ("RUR", "РУБ", "РУБЛЬ", "РУБЛЯ", "РУБЛЕЙ", "Р", "₽", "643", "810"),
    "UAH": ("ГРН", "₴", "980"),
    "KZT": ("ТГ", "ТЕНГЕ", "₸", "398"),
    "BYN": ("933",),
    "USD": ("840",),
    "EUR": ("ЕВРО", "€", "978"),
    "GBP": ("£",),
    "PLN": ("ZŁ",),
    "CZK": ("KČ",),
    "INR": ("₹",),
    "TRY": ("₺",),
    "VND": ("₫",),
    "UZS": ("СУМ", "СЎМ", "SO'M"),
    "CNY": (),
}
CURRENCY_BY_SPELLING = {word: code for code, words in _CURRENCY_SPELLINGS.items() for word in (code, *words)}
"""In capitals, with no full stop. `$` is not here, as several currencies have it."""
_CURRENCY_WORDS = "|".join(word for word in CURRENCY_BY_SPELLING if not word.isdigit())
CURRENCY = re.compile(rf"\$|(?:{_CURRENCY_WORDS})(?:(?<=[А-Я])\.)?", re.IGNORECASE)
"""As it is typed beside an amount."""

NOTIONAL_UNITS = "у.е."
_CURRENCIES_IN_PROSE = {
    "RUB": r"(?<![^\W\d])руб(л[ьияе][йх]?)?\b|[,(]\s*р\b\.?(?![\w/])|₽|\bRU[BR]\b|валюта.*\b643\b",
    "UAH": r"(?<![^\W\d])(грн|гривн\w+)\b|₴|\bUAH\b|валюта.*\b980\b",
    "KZT": r"\b(тенге|тг)\b|₸|\bKZT\b",
    "BYN": r"\bBYN\b|\bбел(\.|орусских)\s*руб",
    "USD": r"\$|\bUSD\b|\bдоллар(ах|ы|ов)?\b|валюта.*\b840\b",
    # The word alone is part of many firms' and goods' names.
    "EUR": r"€|(\bв|\b(цен|валют)\w*|ндс|[,(:])\s*евро(?![\w-])|\bEUR\b|валюта.*\b978\b"
    r"|(\b[ie]n |[,(] ?|(preise?|prices?|prix|prijs|prezzo|precio):? )euros?(?![\w-])",
    "GBP": r"£|\bGBP\b",
    "PLN": r"\bzł|\bPLN\b",
    "INR": r"₹|\bINR\b|\bRs\b",
    "TRY": r"₺|\(TL\)|fiyat\w* TL\b",
    "VND": r"₫|\bVN[DĐ]\b",
    **{code: rf"\b{code}\b" for code in ("CNY", "CHF", "CZK", "SEK", "NOK", "DKK", "AUD", "NZD", "ZAR", "AED", "UZS")},
    **{code: rf"\b{code}\b" for code in ("IDR", "MXN", "BRL", "HUF", "BGN", "JPY", "SGD", "MYR", "THB", "KGS", "MDL")},
    NOTIONAL_UNITS: r"\bу\.\s?е\b",
}

_TOTAL_WORDS = "итого|всего|разом|всього"
_OF_A_TOTAL = r"(?:amount|sum|price|cost|qty|quantity|items|lines|pcs|net|gross|with(?:out)?|(?:in|ex)cl\w*|vat|tax)\b"
TOTAL_LABEL = re.compile(
    rf"(?:{_TOTAL_WORDS})(?:\W*$|[:,\s])|total(?P<or_brand>[^\w:]*$)"
    rf"|(?:grand |sub)?total(?:\s+for\s|(?:\W+{_OF_A_TOTAL})*(?:\s*:|\W*$))",
    re.IGNORECASE,
)
_TOTAL_IN_TITLE = re.compile(
    rf"\b({_TOTAL_WORDS}|(sub)?total|общ(ий|ее)|суммарн\w+|вс[еі]х|загальн\w+|gesamt\w*)\b", re.IGNORECASE
)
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
