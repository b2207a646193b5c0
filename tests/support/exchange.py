"""The files of a 1C exchange, in CommerceML."""

import os
from itertools import count

from tests.support.files import declare_file

TYPES = "<ТипыЦен><ТипЦены><Ид>t1</Ид><Наименование>Оптовая</Наименование><Валюта>RUB</Валюта></ТипЦены></ТипыЦен>"

_SECONDS = count(1_780_000_000)


def put(project, files):
    """Each is a second newer than the one before."""
    for name, content in files.items():
        path = project.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        os.utime(path, (0, next(_SECONDS)))


def declare_export(project, url, contents=None, **settings):
    put(project, contents or {})
    declare_file(project, url=url, **{"format": "commerceml", "catalog": None, "commerce": None} | settings)


def _write(section, inside, date, is_change):
    root = f'КоммерческаяИнформация ДатаФормирования="{date}"' if date else "КоммерческаяИнформация"
    flag = f'СодержитТолькоИзменения="{str(is_change).lower()}"'
    return f"<{root}><{section} {flag}>{inside}</{section}></КоммерческаяИнформация>"


def catalog(products, date=None, is_change=False):
    return _write("Каталог", f"<Товары>{''.join(products)}</Товары>", date, is_change)


def offers(listed, header="", date=None, is_change=False):
    return _write("ПакетПредложений", f"{header}<Предложения>{''.join(listed)}</Предложения>", date, is_change)


def changes(listed, date=None):
    return _write("ИзмененияПакетаПредложений", f"<Предложения>{''.join(listed)}</Предложения>", date, True)


def product(sku, inside="", vat=None):
    tax = f"<СтавкаНалога><Наименование>НДС</Наименование><Ставка>{vat}</Ставка></СтавкаНалога>"
    inside += f"<СтавкиНалогов>{tax}</СтавкиНалогов>" if vat else ""
    return f"<Товар><Ид>{sku}</Ид><Наименование>Лампа {sku}</Наименование>{inside}</Товар>"


def offer(sku, inside="", name=None):
    return f"<Предложение><Ид>{sku}</Ид>{f'<Наименование>{name}</Наименование>' if name else ''}{inside}</Предложение>"


def price(amount, more=""):
    return f"<Цены><Цена><ИдТипаЦены>t1</ИдТипаЦены><ЦенаЗаЕдиницу>{amount}</ЦенаЗаЕдиницу>{more}</Цена></Цены>"


def stock(quantity):
    return f"<Количество>{quantity}</Количество>"
