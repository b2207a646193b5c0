"""Each shape of API is swept twice: undisturbed, and killed after every page. Both must store the same."""

import json
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import pytest

from tests.support.supplier import Answer

pytestmark = pytest.mark.slow

GOODS = {"A": ("lamps", 1), "B": ("lamps", 2), "C": ("lamps", 1), "D": ("cables", 2), "E": ("cables", 9)}
PAGES = {"kind": "page_offset", "param": "page"}
NAMES = "SELECT sku, name FROM products WHERE source = 'calm' ORDER BY sku"
PRICES = "SELECT sku, amount FROM prices WHERE source = 'calm' ORDER BY sku"
STOCK = "SELECT sku, warehouse, quantity FROM stock WHERE source = 'calm' ORDER BY sku, warehouse"
PLAIN_CATALOG = {"path": "/products", "records": "items", "cursor": PAGES, "fields": {"sku": "art"}}


def take_page(request, items):
    return {"items": items[(request.page - 1) * 2 : request.page * 2], "total": len(items)}


def answer(request):
    parts = request.path.strip("/").split("/")
    body = json.loads(request.body or "{}")
    match parts:
        case ["products"]:
            return take_page(request, [{"art": sku, "brand_id": brand} for sku, (_, brand) in GOODS.items()])
        case ["products", sku]:
            return {"ean": f"46{ord(sku)}"}
        case ["products", sku, "variations"]:
            return take_page(request, [{"art": f"{sku}-{size}"} for size in "SML" if sku == "B"])
        case ["categories"]:
            return take_page(request, [{"id": name, "title": name.title()} for name in ("lamps", "empty", "cables")])
        case ["categories", name, "products"]:
            return take_page(request, [{"art": sku} for sku, (category, _) in GOODS.items() if category == name])
        case ["stock"]:
            return take_page(request, [{"art": sku, "n": len(request.params["wh"])} for sku in "ABC"])
        case ["prices"]:
            skus = body["codes"] if body else request.params["codes"].split(",")
            return [{"art": sku, "price": ord(sku)} for sku in skus]
        case ["brands"]:
            return take_page(request, [{"id": str(n), "name": f"Brand {n}"} for n in (1, 2, 3)])
        case ["tiers"]:
            tiers = [{"type": "net", "from": 10, "value": 900, "in": "rub"}, {"type": "net", "from": 1, "value": 1050}]
            return take_page(request, [{"art": sku, "prices": tiers} for sku in "ABC"])
        case ["keyed"]:
            return {
                "goods": {1: {"A": {"price": 5}, "007": {"price": 6}}, 2: {"C": {"price": 7}}}.get(request.page, {})
            }
        case ["graphql"]:
            start = int(body["variables"].get("after", 0))
            nodes = [{"sku": sku, "title": sku.lower()} for sku in list(GOODS)[start : start + 2]]
            page_info = {"hasNextPage": start + 2 < len(GOODS), "endCursor": str(start + 2)}
            return {"data": {"products": {"nodes": nodes, "pageInfo": page_info}}}
        case ["xml"]:
            rows = {
                1: '<row art="A"><qty>3</qty></row><row art="Я"><qty>4</qty></row>',
                2: '<row art="C"><qty>5</qty></row>',
            }
            text = f'<?xml version="1.0" encoding="windows-1251"?><stock>{rows.get(request.page, "")}</stock>'
            return Answer(text.encode("cp1251"))
        case ["cp1251"]:
            page = take_page(request, [{"art": sku, "title": f"Лампа {sku}"} for sku in "ABC"])
            return Answer(json.dumps(page, ensure_ascii=False).encode("cp1251"))
    return Answer(status=404)


@dataclass
class Shape:
    blocks: dict
    query: str
    expected: list


BY_SKU = {"for_each": {"skus": 2}, "path": "/prices", "records": "@", "fields": {"sku": "art", "price": "price"}}
BY_WAREHOUSE = {
    "for_each": {"values": ["msk", "ural"]},
    "path": "/stock",
    "params": {"wh": "{each}"},
    "records": "items",
    "cursor": PAGES,
    "fields": {"sku": "art", "warehouse": "each", "quantity": "n"},
}
EACH_PRICE = [(sku, ord(sku)) for sku in GOODS]
EACH_STOCK = [(sku, warehouse, len(warehouse)) for sku in "ABC" for warehouse in ("msk", "ural")]
TIERS = {"path": "/tiers", "records": "items", "cursor": PAGES, "price_records": "prices"}
TIER_FIELDS = {"sku": "art", "price": "value", "price_type": "type", "min_quantity": "from", "currency": "in"}
SHAPES = {
    "categories, then their products": Shape(
        {
            "catalog": PLAIN_CATALOG
            | {
                "for_each": {"path": "/categories", "records": "items", "cursor": PAGES | {"total": "total"}},
                "path": "/categories/{each.id}/products",
                "fields": {"sku": "art", "name": "each.title"},
            }
        },
        NAMES,
        [(sku, category.title()) for sku, (category, _) in GOODS.items()],
    ),
    "warehouses, then their stock": Shape({"commerce": BY_WAREHOUSE}, STOCK, EACH_STOCK),
    "prices by SKU in a query": Shape(
        {"catalog": PLAIN_CATALOG, "commerce": BY_SKU | {"params": {"codes": "{each}"}}}, PRICES, EACH_PRICE
    ),
    "prices by SKU in a body": Shape(
        {"catalog": PLAIN_CATALOG, "commerce": BY_SKU | {"method": "POST", "body": {"codes": "{each}"}}},
        PRICES,
        EACH_PRICE,
    ),
    "a card for each product": Shape(
        {
            "catalog": PLAIN_CATALOG
            | {"detail": {"path": "/products/{record.art}"}, "fields": {"sku": "art", "name": "detail.ean"}}
        },
        NAMES,
        [(sku, f"46{ord(sku)}") for sku in GOODS],
    ),
    "products, then their variations": Shape(
        {
            "catalog": {
                "steps": [
                    PLAIN_CATALOG,
                    PLAIN_CATALOG
                    | {
                        "for_each": {"path": "/products", "records": "items", "cursor": PAGES},
                        "path": "/products/{each.art}/variations",
                    },
                ]
            }
        },
        NAMES.replace("ORDER BY sku", 'ORDER BY sku COLLATE "C"'),
        [(sku, None) for sku in ("A", "B", "B-L", "B-M", "B-S", "C", "D", "E")],
    ),
    "a brand given as an id": Shape(
        {
            "catalog": PLAIN_CATALOG
            | {
                "lookups": {
                    "maker": {"path": "/brands", "records": "items", "cursor": PAGES, "key": "id", "from": "brand_id"}
                },
                "fields": {"sku": "art", "name": "maker.name"},
            }
        },
        NAMES,
        [(sku, f"Brand {brand}" if brand < 9 else None) for sku, (_, brand) in GOODS.items()],
    ),
    "prices and stock on two endpoints": Shape(
        {
            "catalog": PLAIN_CATALOG,
            "commerce": {"currency": "RUB", "steps": [BY_SKU | {"params": {"codes": "{each}"}}, BY_WAREHOUSE]},
        },
        "SELECT currency, count(*), (SELECT sum(quantity) FROM stock WHERE source = 'calm') "
        "FROM prices WHERE source = 'calm' GROUP BY currency",
        [("RUB", 5, 21)],
    ),
    "a list of prices in each record": Shape(
        {"commerce": TIERS | {"fields": TIER_FIELDS}},
        "SELECT min_quantity, amount FROM price_breaks WHERE (source, sku) = ('calm', 'C') ORDER BY 1",
        [(1, 1050), (10, 900)],
    ),
    "kopecks": Shape(
        {"commerce": TIERS | {"fields": TIER_FIELDS | {"price_per": {"value": 100}}}},
        PRICES,
        [(sku, Decimal("10.5")) for sku in "ABC"],
    ),
    "an object keyed by SKU": Shape(
        {
            "commerce": {
                "path": "/keyed",
                "records": "goods",
                "cursor": PAGES,
                "fields": {"sku": "key", "price": "value.price"},
            }
        },
        PRICES,
        [("007", 6), ("A", 5), ("C", 7)],
    ),
    "GraphQL": Shape(
        {
            "catalog": {
                "path": "/graphql",
                "method": "POST",
                "body": {
                    "query": "query($after: String) { products(after: $after) { nodes { sku title } } }",
                    "variables": {},
                },
                "records": "data.products.nodes",
                "cursor": {
                    "kind": "opaque",
                    "param": "variables.after",
                    "next": "data.products.pageInfo.endCursor",
                    "has_more": "data.products.pageInfo.hasNextPage",
                },
                "fields": {"sku": "sku", "name": "title"},
            }
        },
        NAMES,
        [(sku, sku.lower()) for sku in GOODS],
    ),
    "XML": Shape(
        {
            "commerce": {
                "path": "/xml",
                "format": "xml",
                "records": "stock.row",
                "cursor": PAGES,
                "fields": {"sku": '"@art"', "quantity": "qty"},
            }
        },
        STOCK,
        [("A", None, 3), ("C", None, 5), ("Я", None, 4)],
    ),
    "cp1251": Shape(
        {
            "catalog": PLAIN_CATALOG
            | {"path": "/cp1251", "encoding": "cp1251", "fields": {"sku": "art", "name": "title"}}
        },
        NAMES,
        [(sku, f"Лампа {sku}") for sku in "ABC"],
    ),
}


def die(sweep):
    raise SystemExit


@pytest.mark.parametrize("name", SHAPES)
def test_shape_gives_the_same_rows_however_often_it_is_killed(project, supplier, name):
    shape, supplier.answer = SHAPES[name], answer
    for source in ("calm", "killed"):
        project.declare_exactly(source, connector="rest", base_url=supplier.url, concurrency=3, **shape.blocks)

    for kind in shape.blocks:
        calm = project.sweep(kind, "calm")
        for _ in range(calm.pages):
            with suppress(SystemExit):
                project.sweep(kind, "killed", on_page=die)
        killed = project.sweep(kind, "killed")
        assert (killed.state, killed.pages, killed.resumed_from) == ("complete", calm.pages, calm.pages + 1)
        assert (calm.shortfall, killed.shortfall, killed.quarantined) == (None, None, 0)

    assert project.sql(shape.query) == shape.expected
    assert project.snapshot("killed") == project.snapshot("calm")
    assert project.column("SELECT count(*) FROM sweep_aside UNION ALL SELECT count(*) FROM detail") == [0, 0]
