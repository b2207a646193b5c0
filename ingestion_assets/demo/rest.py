"""An invented supplier for the `rest` connector."""

from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ingestion_assets.demo.goods import Good, Shop
from ingestion_assets.demo.web import reply

_PAGE_SIZE = 100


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
