"""The suppliers that the demo's `ingest.yaml` points at, as one web application.

Two are invented: an API for the `rest` connector, and a shop that publishes a workbook laid out for people.
"""

import io
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import xlsxwriter
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from ingestion_assets.demo.dkc import Dkc
from ingestion_assets.demo.etm import Etm
from ingestion_assets.demo.goods import WAREHOUSES, Good, Shop
from ingestion_assets.demo.iek import Iek
from ingestion_assets.demo.outage import has_bad_prices, make_breakable, print_alert
from ingestion_assets.demo.registry import Registry
from ingestion_assets.demo.russvet import Russvet
from ingestion_assets.demo.simulator import RateLimit, Unreliable, reply
from ingestion_assets.demo.systeme import Systeme

_PAGE_SIZE = 100
_HIDDEN = 3001
"""A product that only the workbook has, in a hidden row."""

_HEADER = ("№", "Артикул", "Наименование", "Бренд", "Ед.\nизм.", "Цена с НДС, руб.", *WAREHOUSES[:2])


def build_suppliers(folder: Path) -> Starlette:
    cable_shops = {"demo-key-moscow": Shop("moscow", range(1, 901)), "demo-key-ural": Shop("ural", range(101, 601))}
    simulators: dict[str, ASGIApp] = {
        "etm": Etm(Shop("etm", range(1, 151)), limit=RateLimit(50, 1)),
        "iek": Iek(Shop("iek", range(1, 2001)), is_comparable=True),
        # Its prices state neither a unit nor VAT, so its goods have no cheapest offer.
        "systeme": Systeme(Shop("systeme", range(1801, 2301)), sends_links=True),
        "russvet": Russvet(Shop("russvet", range(1, 801))),
        "dkc": Dkc(Shop("dkc", range(301, 1301))),
        "registry": Registry(),
        "cables": build_cable_shop(cable_shops),
        "sheet": build_spreadsheet_shop(Shop("sheet", (*range(1, 401), _HIDDEN)), partial(has_bad_prices, folder)),
    }
    faulty = [Mount(f"/{name}", Unreliable(app, period=12, latency_seconds=0.05)) for name, app in simulators.items()]
    lamps = make_breakable(build_cable_shop({"demo-key-lamps": Shop("lamps", range(1, 201))}), folder)
    return Starlette(routes=[*faulty, Mount("/lamps", lamps), Route("/alerts", print_alert, methods=["POST"])])


def build_cable_shop(shops_by_key: dict[str, Shop]) -> Starlette:
    """Numbered pages of products and linked pages of offers. Each API key has its own range and prices."""

    async def products(request: Request) -> Response:
        if not (shop := shops_by_key.get(request.query_params.get("api_key", ""))):
            return reply({"error": "unknown api_key"}, 401)
        goods = shop.list_goods()
        start = (int(request.query_params["page"]) - 1) * _PAGE_SIZE
        return reply({"total": len(goods), "items": [_describe(good) for good in goods[start : start + _PAGE_SIZE]]})

    async def offers(request: Request) -> Response:
        if not (shop := shops_by_key.get(request.query_params.get("api_key", ""))):
            return reply({"error": "unknown api_key"}, 401)
        goods = [good for good in shop.list_goods() if good.number > int(request.query_params.get("after", -1))]
        page = goods[:_PAGE_SIZE]
        link = {"Link": f'<offers?after={page[-1].number}>; rel="next"'} if goods[_PAGE_SIZE:] else None
        return reply([_offer_as_typed(good) for good in page], headers=link)

    return Starlette(routes=[Route("/products", products), Route("/offers", offers)])


def _make_code(good: Good) -> str:
    return f"{good.number:07}"


def _describe(good: Good) -> dict[str, Any]:
    maker = {"name": good.brand, "article": good.article}
    return {"code": _make_code(good), "title": good.name, "maker": maker, "ean": good.barcode, "unit": good.unit}


def _offer(good: Good) -> dict[str, Any]:
    return {"code": _make_code(good), "price": good.price or "по запросу", "stock": sum(good.stock), "unit": good.unit}


def _offer_as_typed(good: Good) -> dict[str, Any]:
    """As if from a spreadsheet: decimal commas, words for numbers, and now and then a price that is no number."""
    offer = _offer(good)
    if good.price:
        offer["price"] = "NaN" if good.number % 1000 == 13 else f"{good.price:,}".replace(",", " ").replace(".", ",")
    return offer | ({"stock": "Много"} if offer["stock"] > 1200 else {})


def build_spreadsheet_shop(shop: Shop, has_bad_prices: Callable[[], bool] = lambda: False) -> Starlette:
    def price_list(request: Request) -> Response:
        factor = Decimal("0.01") if has_bad_prices() else Decimal(1)
        goods = [replace(good, price=good.scale_price(factor)) for good in shop.list_goods()]
        tag = {"ETag": f'"{max(good.changed_at for good in shop.list_all()).timestamp():.0f}x{factor}"'}
        if request.headers.get("If-None-Match") == tag["ETag"]:
            return Response(status_code=304, headers=tag)
        return Response(write_workbook(goods), headers=tag)

    return Starlette(routes=[Route("/price.xlsx", price_list)])


def write_workbook(goods: list[Good]) -> bytes:
    rows: list[tuple[object, ...]] = [("Прайс-лист",), (), _HEADER]
    for brand, section in groupby(sorted(goods, key=attrgetter("brand")), attrgetter("brand")):
        rows.append((None, brand))
        for good in section:
            price = float(good.price) if good.price else "по запросу"
            rows.append((len(rows), good.article, good.name, brand, good.unit, price, *good.stock[:2]))
    rows += [(), (None, None, "Цены действительны при полной предоплате.")]
    content, hidden = io.BytesIO(), {good.article for good in goods if good.number == _HIDDEN}
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet("Прайс")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
            if hidden.intersection(row):
                sheet.set_row(number, options={"hidden": True})
    return content.getvalue()
