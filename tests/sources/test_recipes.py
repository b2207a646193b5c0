"""The manual's recipes, against stand-ins that answer as the vendors' documentation says."""

import json
import re
from decimal import Decimal
from urllib.parse import unquote

import pytest

from resources.packaged import PACKAGED_FILES
from tests.support.supplier import Answer

RECIPES = re.findall(
    r"(?s)```yaml\n(sources:\n  (\w+):.*?)```", (PACKAGED_FILES / "docs/how-to/recipes.md").read_text()
)


def woo(request, url):
    shirt = {"id": 2, "name": "Shirt", "sku": "SH", "price": "10", "stock_quantity": None}
    listed = [{"id": 1, "name": "Lamp", "sku": "L-1", "price": "19.90", "stock_quantity": 4}, shirt]
    if request.path == "/products/2/variations":
        listed = [{"id": 3, "sku": "SH-M", "price": "12.50", "stock_quantity": 7}]
    elif request.params.get("type") == "variable":
        listed = [shirt]
    link = {"Link": f'<{url}{request.path}?page=2>; rel="next"'} if request.page < len(listed) else {}
    return Answer([listed[request.page - 1]], headers={"X-WP-Total": len(listed), **link})


def moysklad(request, url):
    if (
        request.headers["Accept"] != "application/json;charset=utf-8"
        or "gzip" not in request.headers["Accept-Encoding"]
    ):
        return Answer({"errors": [{"code": 1062}]}, 400)
    price = {"value": 1990.0, "currency": {"meta": {"href": "c/1"}}, "priceType": {"name": "Цена продажи"}}
    lamp = {"id": "a1", "name": "Лампа", "article": "L-1", "uom": {"meta": {"href": "u/1"}}, "quantity": 4.0}
    rows = {
        "/entity/uom": [{"meta": {"href": "u/1"}, "name": "шт"}],
        "/entity/currency": [{"meta": {"href": "c/1"}, "isoCode": "RUB"}],
        "/entity/assortment": [lamp | {"salePrices": [price]}, {"id": "a2", "name": "Доставка"}],
    }[request.path]
    offset = int(request.params.get("offset", 0))
    following = {"nextHref": f"{url}{request.path}?offset={offset + 1}"} if offset + 1 < len(rows) else {}
    return {"meta": {"size": len(rows), **following}, "rows": rows[offset : offset + 1]}


def erp(request, url):
    nobody = "00000000-0000-0000-0000-000000000000"
    lamp = {"Ref_Key": "g1", "Description": "Лампа", "Артикул": "L-1", "ЕдиницаИзмерения_Key": "u1"}
    rows = {
        "/Catalog_Номенклатура": [lamp | {"Производитель_Key": nobody}],
        "/Catalog_Производители": [{"Ref_Key": "m1", "Description": "Светолит"}],
        "/Catalog_УпаковкиЕдиницыИзмерения": [{"Ref_Key": "u1", "Description": "шт"}],
        "/Catalog_ВидыЦен": [{"Ref_Key": "t1", "Description": "Оптовая"}],
        "/InformationRegister_ЦеныНоменклатуры_RecordType/SliceLast()": [
            {"Номенклатура_Key": "g1", "ВидЦены_Key": "t1", "Цена": 19.9}
        ],
    }[unquote(request.path)]
    assert request.params["$format"] == "json"
    return {"odata.metadata": f"{url}/$metadata", "value": rows[int(request.params.get("$skip", 0)) :]}


def shopify(request, url):
    if not hasattr(shopify, "has_throttled"):
        shopify.has_throttled = True
        return {"errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}]}
    number = int(json.loads(request.body).get("variables", {}).get("after", 0)) + 1
    node = {"id": f"v{number}", "sku": f"L-{number}", "displayName": "Lamp", "price": "19.90", "inventoryQuantity": 4}
    page_info = {"hasNextPage": number < 2, "endCursor": str(number)}
    return {"data": {"productVariants": {"nodes": [node], "pageInfo": page_info}}}


def shop(request, url):
    assert request.headers["Authorization"] == "Token hunter22"
    prices = [{"type": "list", "amount": "19.90", "currency": "RUB", "min_quantity": 1}]
    record = {"article": f"L-{request.page}", "name": "Lamp", "unit": "шт", "prices": prices}
    return {"count": 2, "next": f"{url}/products/?page=2" if request.page == 1 else None, "results": [record]}


PRICE = Decimal("19.9")
EXPECTED = {
    "woo": [
        ("Lamp", "L-1", None, "base", PRICE, "RUB", 4),
        ("Shirt", "SH", None, "base", 10, "RUB", None),
        ("Shirt", "SH-M", None, "base", Decimal("12.5"), "RUB", 7),
    ],
    "moysklad": [("Лампа", "L-1", "шт", "Цена продажи", PRICE, "RUB", 4), ("Доставка", *[None] * 6)],
    "erp": [("Лампа", "L-1", "шт", "Оптовая", PRICE, "RUB", None)],
    "shopify": [("Lamp", f"L-{number}", None, "base", PRICE, "USD", 4) for number in (1, 2)],
    "shop": [("Lamp", f"L-{number}", "шт", "list", PRICE, "RUB", None) for number in (1, 2)],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_recipe(project, supplier, monkeypatch, name):
    text = {source: text for text, source in RECIPES}[name]
    project.config_path.write_text(re.sub(r"base_url: .*", f"base_url: {supplier.url}", text))
    for variable in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(variable, "hunter22")
    monkeypatch.setenv(f"SUPPLIER_{name.upper()}_RATE_RPS", "1000")
    supplier.answer = lambda request: globals()[name](request, supplier.url)

    sweeps = [project.sweep(kind, name) for kind in ("catalog", "commerce")]

    assert [(sweep.shortfall, sweep.quarantined) for sweep in sweeps] == [(None, 0)] * 2
    assert (
        project.sql(
            "SELECT name, article, p.unit, price_type, amount, currency, quantity "
            "FROM products p LEFT JOIN prices USING (sku) LEFT JOIN stock USING (sku) ORDER BY sku"
        )
        == EXPECTED[name]
    )
