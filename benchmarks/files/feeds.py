"""Writes invented XML feeds, shaped as shops and 1C write them. It too runs as a process of its own."""

import sys
from collections.abc import Callable, Iterable
from decimal import Decimal
from pathlib import Path
from uuid import UUID

from benchmarks.files.price_list import make_name, make_price

WAREHOUSES = 3
PRICE_FACTORS = (Decimal(1), Decimal(2), Decimal(3))

_GROUPS = range(300)
_PICTURES = range(3)
_PROPERTIES = ("Цвет", "Материал", "Серия", "Страна", "Степень защиты", "Ток", "Напряжение", "Гарантия")
_CHOICES = 20


def _describe(number: int) -> str:
    sentence = "Служит для защиты цепей от перегрузки и короткого замыкания, ставится на рейку. "
    return f"{sentence * (number % 5 + 1)}Партия {number}."


def _list_prices(number: int, day: int) -> list[Decimal]:
    return [make_price(number, day) * factor for factor in PRICE_FACTORS]


def _repeat(make: Callable[[int], str], numbers: Iterable[int]) -> str:
    return "".join(map(make, numbers))


def _make_id(sort: int, number: int) -> UUID:
    return UUID(int=(number * 2654435761 % 2**32 << 96) + (sort << 64) + 0x9819E0CB4ED5EED4)


def _make_yml_offer(number: int, day: int) -> str:
    tier, price, old = _list_prices(number, day)
    pictures = (f"<picture>https://shop.example/upload/{number}-{each}.jpg</picture>\n" for each in _PICTURES)
    params = (f'<param name="{name}">Вариант {number % _CHOICES}</param>\n' for name in _PROPERTIES)
    outlets = (f'<outlet id="{each}" instock="{(number + each) % 500}"/>' for each in range(WAREHOUSES))
    return f"""<offer id="{number}" available="true">
<url>https://shop.example/index.php?t=product&amp;id={number}</url>
<price>{price}</price>
<oldprice>{old}</oldprice>
<prices><price><value>{tier}</value><quantity>10</quantity></price></prices>
<currencyId>RUR</currencyId>
<vat>VAT_20</vat>
<categoryId>{number % len(_GROUPS)}</categoryId>
{"".join(pictures)}<name>{make_name(number)}</name>
<vendor>Бренд {number % 50}</vendor>
<vendorCode>BA-{number:07}</vendorCode>
<description><![CDATA[<p>{_describe(number)}</p>]]></description>
{"".join(params)}<outlets>{"".join(outlets)}</outlets>
</offer>
"""


def _write_yml(folder: Path, count: int, day: int) -> None:
    categories = _repeat(lambda n: f'<category id="{n}" parentId="{n // 10}">Раздел {n}</category>\n', _GROUPS)
    head = f"""<!DOCTYPE yml_catalog SYSTEM "shops.dtd">
<yml_catalog><shop><currencies><currency id="RUR" rate="1"/></currencies>
<categories>{categories}</categories><offers>"""
    offers = (_make_yml_offer(number, day) for number in range(count))
    _write(folder / "offers.xml", head, offers, "</offers></shop></yml_catalog>")


def _name_goods(number: int) -> str:
    return f"""
    <Ид>{_make_id(0, number)}</Ид>
    <Артикул>BA-{number:07}</Артикул>
    <Наименование>{make_name(number)}</Наименование>
    <БазоваяЕдиница Код="796" НаименованиеПолное="Штука" МеждународноеСокращение="PCE">шт</БазоваяЕдиница>"""


def _make_1c_product(number: int) -> str:
    properties = (
        f"""
      <ЗначенияСвойства>
        <Ид>{_make_id(2, each)}</Ид>
        <Значение>{_make_id(3, each * _CHOICES + number % _CHOICES)}</Значение>
      </ЗначенияСвойства>"""
        for each in range(len(_PROPERTIES))
    )
    return f"""
  <Товар>{_name_goods(number)}
    <Группы><Ид>{_make_id(1, number % len(_GROUPS))}</Ид></Группы>
    <Описание>{_describe(number)}</Описание>
    {_repeat(lambda each: f"<Картинка>import_files/{_make_id(each, number).hex}.jpg</Картинка>", _PICTURES)}
    <Изготовитель><Наименование>Бренд {number % 50}</Наименование></Изготовитель>
    <ЗначенияСвойств>{"".join(properties)}
    </ЗначенияСвойств>
    <СтавкиНалогов><СтавкаНалога><Наименование>НДС</Наименование><Ставка>20</Ставка></СтавкаНалога></СтавкиНалогов>
  </Товар>"""


def _make_1c_offer(number: int, day: int) -> str:
    prices = (
        f"""
      <Цена>
        <Представление>{amount} RUB за шт</Представление>
        <ИдТипаЦены>{_make_id(4, each)}</ИдТипаЦены>
        <ЦенаЗаЕдиницу>{amount}</ЦенаЗаЕдиницу>
        <Валюта>RUB</Валюта>
        <Единица>шт</Единица>
        <Коэффициент>1</Коэффициент>
      </Цена>"""
        for each, amount in enumerate(_list_prices(number, day))
    )
    stock = (f'<Склад ИдСклада="{_make_id(5, n)}" КоличествоНаСкладе="{number % 500}"/>' for n in range(WAREHOUSES))
    return f"""
  <Предложение>{_name_goods(number)}
    <Цены>{"".join(prices)}
    </Цены>
    <Количество>{number % 500 * WAREHOUSES}</Количество>
    {"".join(stock)}
  </Предложение>"""


def _declare(tag: str, sort: int, number: int, name: str, rest: str = "") -> str:
    return f"<{tag}><Ид>{_make_id(sort, number)}</Ид><Наименование>{name}</Наименование>{rest}</{tag}>\n"


def _declare_property(number: int) -> str:
    choices = _repeat(
        lambda n: f"<Справочник><ИдЗначения>{_make_id(3, n)}</ИдЗначения><Значение>Вид {n}</Значение></Справочник>",
        range(number * _CHOICES, (number + 1) * _CHOICES),
    )
    return _declare("Свойство", 2, number, _PROPERTIES[number], f"<ВариантыЗначений>{choices}</ВариантыЗначений>")


def _write_commerceml(folder: Path, count: int, day: int) -> None:
    root, end = '<КоммерческаяИнформация ВерсияСхемы="2.07">', "</КоммерческаяИнформация>"
    head = f"""{root}<Классификатор>
<Группы>{_repeat(lambda n: _declare("Группа", 1, n, f"Раздел {n}"), _GROUPS)}</Группы>
<Свойства>{_repeat(_declare_property, range(len(_PROPERTIES)))}</Свойства>
</Классификатор><Каталог СодержитТолькоИзменения="false"><Товары>"""
    _write(folder / "import.xml", head, map(_make_1c_product, range(count)), f"</Товары></Каталог>{end}")
    head = f"""{root}<ПакетПредложений СодержитТолькоИзменения="false">
<ТипыЦен>{_repeat(lambda n: _declare("ТипЦены", 4, n, f"Цена {n}"), range(len(PRICE_FACTORS)))}</ТипыЦен>
<Склады>{_repeat(lambda n: _declare("Склад", 5, n, f"Склад {n}"), range(WAREHOUSES))}</Склады><Предложения>"""
    offers = (_make_1c_offer(number, day) for number in range(count))
    _write(folder / "offers.xml", head, offers, f"</Предложения></ПакетПредложений>{end}")


def _write(path: Path, head: str, records: Iterable[str], end: str) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{head}')
        file.writelines(records)
        file.write(end)


if __name__ == "__main__":
    write = {"shop": _write_yml, "commerceml": _write_commerceml}[sys.argv[1]]
    write(Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
