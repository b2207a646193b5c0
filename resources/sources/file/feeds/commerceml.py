"""CommerceML 2, the XML of 1C: `import.xml` with products, and `offers.xml` with their prices and stock.

Its records point to what the file declares once: price types, warehouses, units, groups and properties.
"""

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, ClassVar

from resources.sources.file.feeds.feed import (
    Feed,
    FeedError,
    Market,
    find_all,
    find_factor,
    find_flag,
    find_price,
    find_quantity,
    find_text,
    find_texts,
    name_apart,
)
from resources.sources.rows import Price, Product, Record, RowRules, Stock
from resources.sources.values import ParsedNumber, parse_currency, parse_identifier, parse_quantity

_ROOT = "КоммерческаяИнформация"
_HEADER_PATHS = {
    (_ROOT, section, *path)
    for section in ("Классификатор", "ПакетПредложений", "ИзмененияПакетаПредложений")
    for path in (
        ("ТипыЦен", "ТипЦены"),
        ("Склады", "Склад"),
        ("ЕдиницыИзмерения", "ЕдиницаИзмерения"),
        ("Группы", "Группа"),
        ("Свойства", "Свойство"),
        ("Свойства", "СвойствоНоменклатуры"),
    )
}

# Newer files give a unit by its code in OKEI, the Russian classifier of units, and may declare it in another file.
_USUAL_UNITS = {
    "796": "шт",
    "006": "м",
    "018": "пог. м",
    "055": "м2",
    "113": "м3",
    "112": "л",
    "166": "кг",
    "168": "т",
    "704": "набор",
    "715": "пара",
    "736": "рул",
    "778": "упак",
    "839": "компл",
}
_WAREHOUSE_IDS = (
    "Склад/@ИдСклада",
    "Склады/@ИдСклада",
    "Склады/Склад/@ИдСклада",
    "Остатки/Остаток/Склад/Ид",
    "КоличествоНаСкладах/КоличествоНаСкладе/ИдСклада",
)

_CATALOG, _OFFERS, _CHANGED_OFFERS = "Каталог", "ПакетПредложений", "ИзмененияПакетаПредложений"
_ONLY_CHANGES = "СодержитТолькоИзменения"


class _Classifier:
    def __init__(self, remember: Callable[[dict[str, Any], str | None, Any], None]) -> None:
        self._remember = remember
        self._price_types: dict[str, Record] = {}
        self._units: dict[str, str] = dict(_USUAL_UNITS)
        self._warehouses: dict[str, str | None] = {}
        self._groups: dict[str, str | None] = {}
        self._properties: dict[str, str | None] = {}
        self._choices: dict[str, str | None] = {}
        """The values of those properties that are chosen from a list."""

    def add(self, tag: str, element: Any) -> None:
        key, name = find_text(element, "Ид"), find_text(element, "Наименование")
        if tag == "ТипЦены":
            taxes = [tax for tax in find_all(element, "Налог") if not find_flag(tax, "Акциз")]
            vat_included = find_flag(taxes[0], "УчтеноВСумме") if taxes else None
            declared = {"name": name, "currency": find_text(element, "Валюта"), "vat_included": vat_included}
            self._remember(self._price_types, key, declared)
        elif tag == "Склад":
            self._remember(self._warehouses, key, name)
        elif tag == "ЕдиницаИзмерения":
            for written in (key, find_text(element, "Код")):
                self._remember(self._units, written, find_text(element, "НаименованиеКраткое", "НаименованиеПолное"))
        elif tag == "Группа":
            self._remember(self._groups, key, name)
            for group in find_all(element, "Группы/Группа"):
                self.add(tag, group)
        else:
            self._remember(self._properties, key, name)
            for choice in find_all(element, "ВариантыЗначений/Справочник"):
                self._remember(self._choices, find_text(choice, "ИдЗначения"), find_text(choice, "Значение"))

    def describe_product(self, product: Record) -> Record:
        properties = {}
        for given in find_all(product, "ЗначенияСвойств/ЗначенияСвойства"):
            key = find_text(given, "Ид") or ""
            if values := [self._choices.get(value) or value for value in find_texts(given, "Значение")]:
                properties[self._properties.get(key) or find_text(given, "Наименование") or key] = "; ".join(values)
        groups = [name for key in find_texts(product, "Группы/Ид") if (name := self._groups.get(key))]
        return {"unit": self._name_base_unit(product), "groups": groups, "properties": properties}

    def describe_offer(self, offer: Record) -> Record:
        unit = self._name_base_unit(offer)
        base_spellings = [find_text(offer, f"БазоваяЕдиница/{name}") for name in ("@Код", "@МеждународноеСокращение")]
        warehouses = [key for path in _WAREHOUSE_IDS for key in find_texts(offer, path)]
        return {
            "unit": unit,
            "units": {
                written: unit if written in base_spellings else self._units.get(written) or written
                for written in find_texts(offer, "Цены/Цена/Единица")
            },
            "price_types": {key: self._price_types.get(key, {}) for key in find_texts(offer, "Цены/Цена/ИдТипаЦены")},
            "warehouses": {key: self._warehouses.get(key) for key in warehouses},
        }

    def _name_base_unit(self, record: Record) -> str | None:
        written = find_text(record, "БазоваяЕдиница", "БазоваяЕдиница/@НаименованиеПолное", "БазоваяЕдиница/@Код")
        return written and (self._units.get(written) or written)


_PRODUCT_PATH = (_ROOT, _CATALOG, "Товары", "Товар")
_OFFER_PATHS = {(_ROOT, section, "Предложения", "Предложение") for section in (_OFFERS, _CHANGED_OFFERS)}
_FLAG_PATHS = {(_ROOT, section, _ONLY_CHANGES) for section in (_CATALOG, _OFFERS)}

_BARCODES = ("Штрихкод", "ШтрихКод", "Штрихкоды/Штрихкод")
_BRAND_PROPERTIES = ("бренд", "brand", "торговая марка")
_NOT_ATTRIBUTES = {
    *("Ид", "Наименование", "Артикул", "Штрихкод", "ШтрихКод", "БазоваяЕдиница", "ЗначенияСвойств", "header"),
    *("Цены", "Количество", "Склад", "Склады", "Остатки", "КоличествоНаСкладах"),
    *("НомерВерсии", "Статус", "@Статус", "ПометкаУдаления"),
}


class CommerceMlFeed(Feed):
    name = "commerceml"
    row_rules = RowRules()  # An offer may bring only its prices, or only its stock.
    usual_members: ClassVar = {"catalog": ["import*.xml"], "commerce": ["offers*.xml"]}

    def _read_records(self) -> Iterator[Record]:
        is_catalog = self._kind == "catalog"
        sections = {_OFFERS, _CHANGED_OFFERS, _CATALOG} if is_catalog else {_OFFERS, _CHANGED_OFFERS}
        records = {_PRODUCT_PATH, *_OFFER_PATHS} if is_catalog else _OFFER_PATHS
        header = _Classifier(self._remember)
        found = set()
        for path, element in self._read_elements({*records, *_HEADER_PATHS, *_FLAG_PATHS}):
            if path in records:
                # Beside a catalog, an offer is a product of its own only if it is a variant.
                if path != _PRODUCT_PATH and _CATALOG in found and "#" not in (self.read_sku(element) or ""):
                    continue
                if not (_is_deleted(element) and self._note_deleted(element)):
                    yield element | {
                        "header": header.describe_product(element) if is_catalog else header.describe_offer(element)
                    }
            elif path in _HEADER_PATHS:
                header.add(path[-1], element)
            elif len(path) > 1 and path[1] in sections and (len(path) == 2 or path in _FLAG_PATHS):
                found.add(path[1])
                if path[1] == _CHANGED_OFFERS or find_flag(element, f"@{_ONLY_CHANGES}" if len(path) == 2 else "#text"):
                    self._notes.has_only_changes = True
        if not found:
            lacking, usual = (f"{_CATALOG} and no {_OFFERS}", "import.xml") if is_catalog else (_OFFERS, "offers.xml")
            raise FeedError(
                f"The file has no {lacking}. Point `{self._kind}.url` at the one that has, usually {usual}."
            )

    @classmethod
    def read_sku(cls, record: Record) -> str | None:
        """Some versions give a variant's id apart from its product's."""
        key, variant = find_text(record, "Ид"), find_text(record, "ИдХарактеристики")
        return f"{key}#{variant}" if key and variant and "#" not in key else key

    @classmethod
    def _parse_product(cls, sku: str, record: Record) -> Product:
        header = record["header"]
        attributes = {name: value for name, value in record.items() if name not in _NOT_ATTRIBUTES}
        attributes |= {name: header[name] for name in ("groups", "properties") if header[name]}
        if "#" in sku:
            attributes["product_id"] = sku.partition("#")[0]
        brands = (value for name, value in header["properties"].items() if name.lower() in _BRAND_PROPERTIES)
        return Product(
            sku=sku,
            name=find_text(record, "Наименование"),
            brand=find_text(record, "ТорговаяМарка")
            or next(brands, None)
            or find_text(record, "Изготовитель/Наименование", "Производитель/Наименование", "Производитель"),
            article=find_text(record, "Артикул"),
            barcode=find_text(record, *_BARCODES),
            unit=header["unit"],
            attributes=attributes,
        )

    @classmethod
    def _parse_commerce(cls, sku: str, record: Record) -> Iterator[Price | Stock]:
        header = record["header"]
        yield from name_apart(_parse_price(sku, price, record) for price in find_all(record, "Цены/Цена"))
        for warehouse, (quantity, words) in _read_stock(record):
            yield Stock(
                sku=sku,
                warehouse=warehouse and parse_identifier(warehouse, "ИдСклада"),
                warehouse_name=header["warehouses"].get(warehouse),
                quantity=quantity,
                quantity_text=words,
                unit=header["unit"],
            )


def _is_deleted(record: Record) -> bool:
    return find_text(record, "@Статус", "Статус") in ("Удален", "Удалён") or bool(find_flag(record, "ПометкаУдаления"))


def _parse_price(sku: str, price: Any, record: Record) -> tuple[Price, Market]:
    header = record["header"]
    type_id = find_text(price, "ИдТипаЦены")
    declared = header["price_types"].get(type_id, {})
    currency = parse_currency(find_text(price, "Валюта") or declared.get("currency"))
    written_unit = find_text(price, "Единица")
    pack_size = find_factor(price, "Коэффициент")
    is_pack = pack_size not in (None, 1)
    unit = header["units"].get(written_unit) or (None if is_pack else header["unit"])
    vat_included = find_flag(price, "Налог/УчтеноВСумме")
    row = Price.read(
        sku,
        declared.get("name") or type_id or "base",
        find_price(price, "ЦенаЗаЕдиницу"),
        currency,
        unit=unit,
        vat_included=declared.get("vat_included") if vat_included is None else vat_included,
        vat_rate=_parse_vat_rate(record),
        min_quantity=find_factor(price, "МинКоличество"),
        pack_size=pack_size if is_pack else None,
    )
    return row, (type_id, currency, unit)


def _parse_vat_rate(record: Record) -> Decimal | None:
    for tax in find_all(record, "СтавкиНалогов/СтавкаНалога"):
        if (find_text(tax, "Наименование") or "").upper() in ("НДС", "ПДВ"):
            written = (find_texts(tax, "Ставка") or [""])[0].rstrip("% ")
            return Decimal(0) if written.lower().startswith("без") else parse_quantity(written, "Ставка").number
    return None


def _read_stock(record: Record) -> list[tuple[str, ParsedNumber]]:
    """By warehouse, or else the total. With both, the stock would be counted twice."""
    balances = [
        (find_text(balance, "@ИдСклада") or "", find_quantity(balance, "@КоличествоНаСкладе"))
        for path in ("Склад", "Склады", "Склады/Склад")
        for balance in find_all(record, path)
        if find_text(balance, "@КоличествоНаСкладе")
    ]
    for balance in find_all(record, "Остатки/Остаток") + find_all(record, "КоличествоНаСкладах/КоличествоНаСкладе"):
        counted = [place for place in find_all(balance, "Склад") if find_text(place, "Количество")] or [balance]
        balances += [
            (find_text(place, "Склад/Ид", "ИдСклада", "Ид") or "", find_quantity(place, "Количество"))
            for place in counted
        ]
    if by_warehouse := [(warehouse, quantity) for warehouse, quantity in balances if warehouse]:
        return by_warehouse
    return [("", find_quantity(record, "Количество"))] if "Количество" in record else balances
