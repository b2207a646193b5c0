"""A simulator of IEK's partner cabinet API."""

from base64 import b64encode
from decimal import Decimal
from math import ceil
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ingestion_assets.demo.goods import WAREHOUSES, Good, Shop
from ingestion_assets.demo.web import reply

_STORES = {f"00000000-0000-1000-8000-{index:012}": name for index, name in enumerate(WAREHOUSES, 1)}


def build_iek(shop: Shop, login: str, password: str, *, bare_arrays: bool = False) -> Starlette:
    authorization = f"Basic {b64encode(f'{login}:{password}'.encode()).decode()}"

    async def products(request: Request) -> Response:
        if request.headers.get("Authorization") != authorization:
            return reply({"message": "Unauthorized"}, 401)
        goods = shop.list_goods()
        page, size = int(request.query_params["page"]), min(int(request.query_params["pageSize"]), 500)
        items = [_describe(good) for good in goods[(page - 1) * size : page * size]]
        totals = {"totalElements": len(goods), "totalPage": ceil(len(goods) / size)}
        return reply(items if bare_arrays else {**totals, "items": items})

    async def residues(request: Request) -> Response:
        if request.headers.get("Authorization") != authorization:
            return reply({"message": "Unauthorized"}, 401)
        items = [
            {"sku": good.article, "zakaz": 0, "residues": dict(zip(_STORES, good.stock, strict=True))}
            for good in shop.list_goods()
        ]
        return reply({"stores": {guid: {"name": name} for guid, name in _STORES.items()}, "shopItems": items})

    return Starlette(routes=[Route("/products", products), Route("/residues/json/", residues)])


def _describe(good: Good) -> dict[str, Any]:
    return {
        "art": good.article,
        "name": good.name,
        "TM": good.brand,
        "groupId": f"01.{good.number % 7 + 1:02}.01",
        "price": good.price or 0,
        "saleprice": None,
        "extra": "" if good.price else "Цена по запросу",
        "vat": 22,
        "vat_included": True,
        "PriceIndividualPost": round(good.price * Decimal("0.82"), 2) if good.price else "",
        "order_multiplicity": 12 if good.unit == "шт" else 100,
        "updatedAt": good.changed_at.strftime("%Y-%m-%d %H:%M:%S"),
    }
