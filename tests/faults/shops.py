"""Suppliers that the demo lacks: an API whose listings are nested, and price lists in one file or in several."""

from dataclasses import replace
from functools import cache
from io import BytesIO
from zipfile import ZipFile, ZipInfo

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from ingestion_assets.demo.goods import WAREHOUSES, Shop
from ingestion_assets.demo.simulator import reply
from ingestion_assets.demo.suppliers import write_workbook
from tests.support import exchange

PAGES = {"records": "items", "cursor": {"kind": "page_offset", "param": "page", "total": "total"}}
NESTED = {
    "connector": "rest",
    "catalog": {
        "for_each": {"path": "/brands", **PAGES},
        "path": "/brands/{each.name}/goods",
        **PAGES,
        "detail": {"path": "/goods/{record.art}", "when_changed": True},
        "lookups": {"measure": {"path": "/units", **PAGES, "key": "id", "from": "unit_id"}},
        "fields": {
            "sku": "art",
            "name": "title",
            "brand": "each.name",
            "barcode": "detail.ean",
            "unit": "measure.name",
        },
    },
    "commerce": {
        "steps": [
            {
                "for_each": {"skus": 15},
                "method": "POST",
                "path": "/prices",
                "body": {"codes": "{each}"},
                "records": "@",
                "fields": {"sku": "art", "price": "price"},
            },
            {
                "for_each": {"values": list(WAREHOUSES)},
                "path": "/warehouses/{each}",
                **PAGES,
                "fields": {"sku": "art", "warehouse": "each", "quantity": "count"},
            },
        ]
    },
}
FILE = {
    "connector": "file",
    "catalog": {"fields": {"sku": "Артикул", "name": "Наименование", "brand": "Бренд"}},
    "commerce": {"fields": {"sku": "Артикул", "price": "Цена с НДС, руб.", "quantity": {"Москва": "Москва"}}},
}
UNITS = ("шт", "м")


def build_nested_shop(shop):
    def serve_pages(list_items, size):
        def page(request):
            items, start = list_items(**request.path_params), (int(request.query_params["page"]) - 1) * size
            return reply({"total": len(items), "items": items[start : start + size]})

        return page

    def list_brands():
        return [{"name": name} for name in sorted({good.brand for good in shop.list_all()})]

    def list_goods(brand):
        goods = [good for good in shop.list_goods() if good.brand == brand]
        return [{"art": good.article, "title": good.name, "unit_id": UNITS.index(good.unit)} for good in goods]

    def list_stock(name):
        return [{"art": good.article, "count": good.stock[WAREHOUSES.index(name)]} for good in shop.list_goods()]

    def detail(request):
        (good,) = (good for good in shop.list_all() if good.article == request.path_params["art"])
        return reply({"ean": good.barcode})

    async def prices(request):
        codes = (await request.json())["codes"]
        return reply(
            [{"art": good.article, "price": good.price} for good in shop.list_goods() if good.article in codes]
        )

    routes = [
        Route("/brands", serve_pages(list_brands, 3)),
        Route("/units", serve_pages(lambda: [{"id": place, "name": name} for place, name in enumerate(UNITS)], 3)),
        Route("/brands/{brand}/goods", serve_pages(list_goods, 5)),
        Route("/goods/{art}", detail),
        Route("/prices", prices, methods=["POST"]),
        Route("/warehouses/{name}", serve_pages(list_stock, 15)),
    ]
    return Starlette(routes=routes)


class JumpingShop(Shop):
    """All its prices are `factor` times the usual."""

    factor = 1

    def _get_range(self):
        usual = super()._get_range()
        if self.factor == 1:
            return usual
        goods = usual.by_number.items()
        return replace(usual, by_number={n: replace(good, price=good.scale_price(self.factor)) for n, good in goods})


_write_workbook = cache(write_workbook)


def write_parts(shop, count):
    goods = tuple(shop.list_goods())
    return {f"price-{number}.xlsx": _write_workbook(goods[number::count]) for number in range(count)}


def build_file_shop(shop):
    """It has no `ETag`, so every sweep downloads the file."""

    def pack(request):
        with ZipFile(packed := BytesIO(), "w") as archive:
            for name, content in write_parts(shop, 3).items():
                archive.writestr(ZipInfo(name), content)
        return Response(packed.getvalue())

    whole = Route("/price.xlsx", lambda request: Response(*write_parts(shop, 1).values()))
    return Starlette(routes=[whole, Route("/parts.zip", pack)])


def write_offers(goods, *, is_whole):
    """In CommerceML. A file of changes also deletes the goods that are off the list."""
    listed = [
        exchange.offer(good.article, exchange.price(good.price or 0) + exchange.stock(good.stock[0]), good.name)
        for good in goods
        if good.is_listed
    ]
    gone = [exchange.offer(good.article, "<Статус>Удален</Статус>") for good in goods if not good.is_listed]
    return exchange.offers(listed, exchange.TYPES) if is_whole else exchange.changes(listed + gone)
