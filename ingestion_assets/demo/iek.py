"""A simulator of IEK's partner cabinet API. IEK publishes no rate limit."""

from dataclasses import dataclass
from decimal import Decimal
from math import ceil
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ingestion_assets.demo.goods import WAREHOUSES, Good
from ingestion_assets.demo.simulator import Handler, Simulator, reply

_STORES = {f"00000000-0000-1000-8000-{index:012}": name for index, name in enumerate(WAREHOUSES, 1)}


@dataclass
class Iek(Simulator):
    bare_arrays: bool = False
    ignores_page: bool = False
    omits_total_page: bool = False
    omits_stores: bool = False
    is_comparable: bool = False
    """It gives units, and no partner's price, of which the API does not say whether it includes VAT."""

    def list_routes(self) -> dict[str, Handler]:
        return {"GET /products": self._products, "GET /residues/json/": self._residues}

    async def _products(self, request: Request) -> Response:
        if not self.has_basic_auth(request):
            return reply({"message": "Unauthorized"}, 401)
        goods = self.shop.list_goods(_has_changed, request.query_params.get("updatedAtFrom", ""))
        page = 1 if self.ignores_page else int(request.query_params["page"])
        size = min(int(request.query_params["pageSize"]), 500)
        items = [
            _describe(good) | (_make_comparable(good) if self.is_comparable else {})
            for good in goods[(page - 1) * size : page * size]
        ]
        pages = {} if self.omits_total_page else {"totalPage": ceil(len(goods) / size)}
        return reply(items if self.bare_arrays else {"totalElements": len(goods), **pages, "items": items})

    async def _residues(self, request: Request) -> Response:
        if not self.has_basic_auth(request):
            return reply({"message": "Unauthorized"}, 401)
        items = [
            {"sku": good.article, "zakaz": 0, "residues": dict(zip(_STORES, good.stock, strict=True))}
            for good in self.shop.list_goods()
        ]
        stores = {} if self.omits_stores else {guid: {"name": name} for guid, name in _STORES.items()}
        return reply({"stores": stores, "shopItems": items})


def _has_changed(good: Good, since: str) -> bool:
    return good.changed_at.date().isoformat() > since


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
        "PriceIndividualPost": good.scale_price(Decimal("0.95")) or "",
        "order_multiplicity": 12 if good.unit == "шт" else 100,
        "updatedAt": good.changed_at.strftime("%Y-%m-%d %H:%M:%S"),
    }


def _make_comparable(good: Good) -> dict[str, Any]:
    return {"LogisticParameters": {"individual": {"unit": good.unit, "quantity": 1}}, "PriceIndividualPost": ""}
