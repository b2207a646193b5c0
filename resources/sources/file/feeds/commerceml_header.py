"""What a CommerceML file declares once and its records point to: price types, warehouses, units, groups, properties."""

from collections.abc import Callable
from typing import Any

from resources.sources.file.feeds.elements import find_all, find_flag, find_text, find_texts
from resources.sources.file.feeds.feed import Record

ROOT = "КоммерческаяИнформация"
HEADER_PATHS = {
    (ROOT, section, *path)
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


class Classifier:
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
