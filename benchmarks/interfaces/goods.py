"""Wide goods with long names and many warehouses, in each format that a source can read."""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Iterable
from random import Random
from typing import Any

from tests.support.tables import make_workbook, make_xls

WAREHOUSES = 12

_WORDS = ("выключатель", "автоматический", "кабель", "силовой", "медный", "розетка", "щит", "светильник", "лоток")
_HEADER = [
    *("Код", "Артикул", "Бренд", "Наименование", "Ед. изм.", "Цена с НДС, руб", "Цена розничная с НДС, руб"),
    *(f"Остаток склад {chr(ord('А') + number)}" for number in range(WAREHOUSES)),
    *(f"Свойство {number}" for number in range(15)),
]

Goods = list[list[Any]]


def make_goods(source: str, count: int, *, factor: int = 1, every: int = 1) -> Goods:
    """Every source has the same articles. The price of one in `every` is multiplied by `factor`."""
    random, goods = Random(source), []
    for number in range(count):
        cents = random.randint(10_000, 99_999) * (1 if number % every else factor)
        name = f"{' '.join(random.choices(_WORDS, k=18))} {number}"
        stock = [random.randint(0, 500) for _ in range(WAREHOUSES)]
        identity = [f"{source}-{number}", name_article(number), f"Brand{number % 50}", name, "шт"]
        goods.append([*identity, cents / 100, cents * 2 / 100, *stock, *random.choices(_WORDS, k=15)])
    return goods


def name_article(number: int) -> str:
    return f"AB{number * 7}-X"


def write_csv(goods: Goods) -> bytes:
    csv.writer(text := io.StringIO()).writerows([_HEADER, *goods])
    return text.getvalue().encode()


def nest(row: list[Any]) -> dict[str, Any]:
    sku, article, brand, name, unit, price, retail, *rest = row
    stock = [{"warehouse": f"w{number}", "quantity": each} for number, each in enumerate(rest[:WAREHOUSES])]
    details = {"features": [{"name": f"f{number}", "value": each} for number, each in enumerate(rest[WAREHOUSES:])]}
    identity = {"sku": sku, "article": article, "brand": brand, "name": name, "unit": unit}
    return identity | {"price": price, "retail": retail, "stock": stock, "details": details}


def _tag(name: str, value: Any) -> str:
    if isinstance(value, list):
        return "".join(_tag(name, each) for each in value)
    inner = "".join(_tag(*member) for member in value.items()) if isinstance(value, dict) else value
    return f"<{name}>{inner}</{name.partition(' ')[0]}>"


def _tag_rows(goods: Goods, row_tag: str, write_cell: Callable[[Any], str]) -> str:
    return _tag(row_tag, ["".join(map(write_cell, row)) for row in [_HEADER, *goods]])


def _write_excel_xml(goods: Goods) -> bytes:
    def write_cell(value: Any) -> str:
        return _tag("Cell", _tag(f'Data ss:Type="{"String" if isinstance(value, str) else "Number"}"', value))

    space = '"urn:schemas-microsoft-com:office:spreadsheet"'
    sheet = {'Worksheet ss:Name="Прайс"': {"Table": _tag_rows(goods, "Row", write_cell)}}
    return f'<?xml version="1.0"?>{_tag(f"Workbook xmlns={space} xmlns:ss={space}", sheet)}'.encode()


def _write_ods(goods: Goods) -> bytes:
    def write_cell(value: Any) -> str:
        sort = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        return _tag(f"table:table-cell office:value-type={sort}", _tag("text:p", value))

    prefixes = ("office", "table", "text")
    spaces = " ".join(f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in prefixes)
    sheet = {'table:table table:name="Прайс"': _tag_rows(goods, "table:table-row", write_cell)}
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        body = {"office:body": {"office:spreadsheet": sheet}}
        archive.writestr("content.xml", _tag(f"office:document-content {spaces}", body), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _describe_for_bmecat(item: dict[str, Any]) -> dict[str, Any]:
    details = {"DESCRIPTION_SHORT": "name", "MANUFACTURER_PID": "article", "MANUFACTURER_NAME": "brand"}
    features = [{"FNAME": each["name"], "FVALUE": each["value"]} for each in item["details"]["features"]]
    return {
        "SUPPLIER_PID": item["sku"],
        "PRODUCT_DETAILS": {tag: item[key] for tag, key in details.items()},
        "PRODUCT_FEATURES": {"FEATURE": features},
        "PRODUCT_PRICE_DETAILS": {
            f'PRODUCT_PRICE price_type="{name}"': {"PRICE_AMOUNT": item[key], "PRICE_CURRENCY": "RUB"}
            for name, key in (("net_customer", "price"), ("nrp", "retail"))
        },
    }


def _describe_for_google(item: dict[str, Any]) -> dict[str, Any]:
    tags = {"g:id": "sku", "title": "name", "g:brand": "brand", "g:mpn": "article"}
    rest = {"g:price": f"{item['price']} RUB", "g:availability": "in stock"}
    return {tag: item[key] for tag, key in tags.items()} | rest | {"g:product_detail": item["details"]["features"]}


def _write_xml(path: str, records: Iterable[dict[str, Any]]) -> bytes:
    value: Any = list(records)
    for name in reversed(path.split(">")):
        value = _tag(name, value)
    return f'<?xml version="1.0"?>{value}'.encode()


FORMATS: dict[str, Callable[[Goods], bytes]] = {
    "list.csv": write_csv,
    "list.xlsx": lambda goods: make_workbook({"Прайс": [_HEADER, *goods]}),
    "list.xls": lambda goods: make_xls({"Прайс": [_HEADER, *goods]}),
    "list.ods": _write_ods,
    "list.html": lambda goods: _tag("html", {"table": _tag_rows(goods, "tr", lambda v: _tag("td", v))}).encode(),
    "excel.xml": _write_excel_xml,
    "list.json": lambda goods: json.dumps({"items": list(map(nest, goods))}, ensure_ascii=False).encode(),
    "list.jsonl": lambda goods: "\n".join(json.dumps(nest(row), ensure_ascii=False) for row in goods).encode(),
    "list.xml": lambda goods: _write_xml("list>item", map(nest, goods)),
    "bmecat.xml": lambda goods: _write_xml("BMECAT>T_NEW_CATALOG>PRODUCT", map(_describe_for_bmecat, map(nest, goods))),
    "google.xml": lambda goods: _write_xml(
        'rss xmlns:g="http://base.google.com/ns/1.0">channel>item', map(_describe_for_google, map(nest, goods))
    ),
}
