"""The manual's recipes, against stand-ins that answer as the vendors' documentation says."""

import json
import re
from decimal import Decimal
from urllib.parse import unquote, urlencode

import pytest

from resources.packaged import PACKAGED_FILES
from tests.support.supplier import Answer

RECIPES = re.findall(
    r"(?s)```yaml\n(sources:\n  (\w+):.*?)```", (PACKAGED_FILES / "docs/how-to/recipes.md").read_text()
)


def woo(request, url):
    def make(number, sku, price, managed, quantity, stock_status="instock", **more):
        stock = {"manage_stock": managed, "stock_quantity": quantity, "stock_status": stock_status}
        return {"id": number, "sku": sku, "price": price, "status": "publish", **stock, **more}

    shirt = make(2, "SH", "10", True, 6, name="Shirt")
    listed = [make(1, "L-1", "19.90", False, None, "outofstock", name="Lamp"), shirt]
    if request.path == "/products/2/variations":
        listed = [make(3, "SH-M", "12.50", True, 0), make(4, "SH-L", "10", "parent", 6)]
        listed.append(make(5, "SH-XL", "1", "parent", 6, status="private"))
    elif request.params.get("type") == "variable":
        listed = [shirt]
    listed = [each for each in listed if request.params.get("status") in (None, each["status"])]
    following = urlencode(request.params | {"page": request.page + 1})
    link = {"Link": f'<{url}{request.path}?{following}>; rel="next"'} if request.page < len(listed) else {}
    return Answer([listed[request.page - 1]], headers={"X-WP-Total": len(listed), **link})


def moysklad(request, url):
    if (
        request.headers["Accept"] != "application/json;charset=utf-8"
        or "gzip" not in request.headers["Accept-Encoding"]
    ):
        return Answer({"errors": [{"code": 1062}]}, 400)
    if request.path == "/report/stock/all/current":
        kind = request.params.get("stockType", "stock")
        lines = [{"assortmentId": "a1", kind: {"stock": 5, "freeStock": 4, "quantity": 104}[kind]}]
        return lines + [{"assortmentId": "a3", kind: 0}] * (request.params.get("include") == "zeroLines")
    price = {"value": 1990.0, "currency": {"meta": {"href": "c/1"}}, "priceType": {"name": "Цена продажи"}}
    lamp = {"id": "a1", "name": "Лампа", "article": "L-1", "uom": {"meta": {"href": "u/1"}}, "salePrices": [price]}
    rows = {
        "/entity/uom": [{"meta": {"href": "u/1"}, "name": "шт"}],
        "/entity/currency": [{"meta": {"href": "c/1"}, "isoCode": "RUB"}],
        "/entity/assortment": [lamp, {"id": "a2", "name": "Доставка"}, {"id": "a3", "name": "Патрон"}],
    }[request.path]
    offset = int(request.params.get("offset", 0))
    following = {"nextHref": f"{url}{request.path}?offset={offset + 1}"} if offset + 1 < len(rows) else {}
    return {"meta": {"size": len(rows), **following}, "rows": rows[offset : offset + 1]}


def erp(request, url):
    def name(**names):
        return [{"Ref_Key": key, "Description": text} for key, text in names.items()]

    def price(variant, kind, amount, money, pack):
        keys = {"Характеристика_Key": variant, "ВидЦены_Key": kind, "Валюта_Key": money, "Упаковка_Key": pack}
        return {"Номенклатура_Key": "g1", "Цена": amount, **keys}

    nil = "00000000-0000-0000-0000-000000000000"
    lamp = {"Ref_Key": "g1", "Description": "Лампа", "Артикул": "L-1", "ЕдиницаИзмерения_Key": "u1"}
    box = {
        "Ref_Key": "u2",
        "Description": "кор",
        "ТипИзмеряемойВеличины": "Упаковка",
        "Числитель": 12,
        "Знаменатель": 1,
    }
    prices = [price("v0", "t1", 8, "c1", nil), price("v1", "t1", 12, "c2", nil), price("v1", "t2", 240, "c1", "u2")]
    rows = {
        "/Catalog_Номенклатура": [lamp | {"Производитель_Key": nil}],
        "/Catalog_Производители": name(m1="Светолит"),
        "/Catalog_ХарактеристикиНоменклатуры": name(v0="синяя", v1="матовая"),
        "/Catalog_УпаковкиЕдиницыИзмерения": [*name(u1="шт"), box],
        "/Catalog_ВидыЦен": name(t1="Оптовая", t2="Розничная"),
        "/Catalog_Валюты": name(c1="RUB", c2="EUR"),
        "/InformationRegister_ЦеныНоменклатуры_RecordType/SliceLast()": (
            prices if "$filter" in request.params else [price(nil, "t1", 19.9, "c1", nil), *prices]
        ),
    }[unquote(request.path)]
    assert request.params["$format"] == "json"
    skip = int(request.params.get("$skip", 0))
    return {"odata.metadata": f"{url}/$metadata", "value": rows[skip : skip + 2]}


def shopify(request, url):
    if request.path == "/oauth/access_token":
        assert request.body == b"grant_type=client_credentials&client_id=hunter22&client_secret=hunter22"
        return {"access_token": "for-a-day", "scope": "read_products", "expires_in": 86399}
    assert request.headers["X-Shopify-Access-Token"] == "for-a-day"
    if not hasattr(shopify, "has_throttled"):
        shopify.has_throttled = True
        return {"errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}]}
    number = int(json.loads(request.body).get("variables", {}).get("after", 0)) + 1
    node = {"id": f"v{number}", "sku": f"L-{number}", "displayName": "Lamp", "price": "19.90"}
    node |= {"inventoryQuantity": 0, "inventoryItem": {"tracked": number == 1}}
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
        ("Lamp", "L-1", None, "base", PRICE, "RUB", "outofstock"),
        ("Shirt", "SH", None, "base", 10, "RUB", "6"),
        ("Shirt", "SH-M", None, "base", Decimal("12.5"), "RUB", "0"),
        ("Shirt", "SH-L", None, "base", 10, "RUB", "instock"),
    ],
    "moysklad": [
        ("Лампа", "L-1", "шт", "Цена продажи", PRICE, "RUB", "4"),
        ("Доставка", *[None] * 6),
        ("Патрон", *[None] * 5, "0"),
    ],
    "erp": [
        ("Лампа", "L-1", "шт", "Оптовая", PRICE, "RUB", None),
        ("Лампа, синяя", None, "шт", "Оптовая", 8, "RUB", None),
        ("Лампа, матовая", None, "шт", "Оптовая", 12, "EUR", None),
        ("Лампа, матовая", None, "кор of 12", "Розничная", 240, "RUB", None),
    ],
    "shopify": [("Lamp", "L-1", None, "base", PRICE, "USD", "0"), ("Lamp", "L-2", None, "base", PRICE, "USD", None)],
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
            "SELECT name, article, coalesce(r.unit || ' of ' || r.pack_size, p.unit), price_type, amount, currency, "
            "coalesce(CAST(quantity AS text), quantity_text) "
            "FROM products p LEFT JOIN prices r USING (sku) LEFT JOIN stock USING (sku) ORDER BY sku, price_type"
        )
        == EXPECTED[name]
    )
