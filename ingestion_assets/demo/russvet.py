"""A simulator of Russvet's API, with its limits: 150 requests in 30 s or an hour's lockout, and silent caps."""

import time
from dataclasses import dataclass, field
from decimal import Decimal
from math import ceil
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ingestion_assets.demo.goods import WAREHOUSES, WITHOUT_VAT, Good, read_numbers
from ingestion_assets.demo.simulator import Handler, RateLimit, Simulator, reply

_FIRST_WAREHOUSE = 501
_FIRST_CODE = 1_200_000
_UNITS = {"шт": {"UOM": "Штука", "UOM_OKEI": "796"}, "м": {"UOM": "Метр", "UOM_OKEI": "006"}}


@dataclass
class Russvet(Simulator):
    limit: RateLimit = field(default_factory=lambda: RateLimit(150, 30))
    locked_until: float = 0
    sends_base_price: bool = False

    def list_routes(self) -> dict[str, Handler]:
        routes = {
            "GET /stocks": self._stocks,
            "GET /position/{warehouse:int}/{category}": self._positions,
            "GET /residue/all/{warehouse:int}": self._residues,
            "POST /massprice": self._prices,
        }
        return {route: self._guard(handler) for route, handler in routes.items()}

    def _guard(self, handler: Handler) -> Handler:
        async def guarded(request: Request) -> Response:
            if not self.limit.admit():
                self.counts["breaches"] += 1
                self.locked_until = time.monotonic() + 3600
            if time.monotonic() < self.locked_until:
                return Response(status_code=403)
            return await handler(request) if self.has_basic_auth(request) else Response(status_code=401)

        return guarded

    async def _stocks(self, request: Request) -> Response:
        stocks = [{"ORGANIZATION_ID": code, "NAME": name} for code, name in enumerate(WAREHOUSES, _FIRST_WAREHOUSE)]
        return reply({"Stocks": stocks})

    async def _positions(self, request: Request) -> Response:
        index, category = request.path_params["warehouse"] - _FIRST_WAREHOUSE, request.path_params["category"]
        goods = self.shop.list_goods(_is_in_category, index, category)
        page, pages = _take_page(request, goods, 1000)
        items = [
            {"CODE": _make_code(good), "NAME": good.name, "BRAND": good.latin_brand, "CATEGORY": "СКЛ"}
            | {"VENDOR_CODE": good.article.replace("-", " "), **_UNITS[good.unit], "MULTIPLICITY": 1}
            for good in page
        ]
        return reply({"items": items, "meta": {"rows_count": len(goods), "last_page": pages}})

    async def _residues(self, request: Request) -> Response:
        index = request.path_params["warehouse"] - _FIRST_WAREHOUSE
        goods = self.shop.list_goods(_is_on_hand, index, request.query_params.get("category") == "all")
        page, pages = _take_page(request, goods, 200)
        residues = [{"CODE": _make_code(good), "RESIDUE": good.stock[index], **_UNITS[good.unit]} for good in page]
        totals = {"x-pagination-page-count": str(pages), "x-pagination-total-count": str(len(goods))}
        return reply({"residues": residues}, headers=totals)

    async def _prices(self, request: Request) -> Response:
        numbers = read_numbers(map(str, (await request.json())["items"][:50]), _FIRST_CODE)
        goods = [good for good in reversed(self.shop.find_goods(numbers)) if good.price]
        return reply([{"RSCode": _make_code(good), "Price": self._list_prices(good)} for good in goods])

    def _list_prices(self, good: Good) -> dict[str, Any]:
        factors = {"Personal": Decimal(1), "Retail": Decimal("1.25")}
        if self.sends_base_price:
            factors |= {"Base": Decimal("1.1"), "MRC": Decimal("1.15")}
        net = {key: good.scale_price(factor * WITHOUT_VAT) for key, factor in factors.items()}
        return net | {f"{key}_w_VAT": good.scale_price(factor) for key, factor in factors.items()}


def _is_in_category(good: Good, warehouse: int, category: str) -> bool:
    return category in ("all", "instock" if good.stock[warehouse] else "custom")


def _is_on_hand(good: Good, warehouse: int, wants_all: bool) -> bool:
    return bool(good.stock[warehouse] and (wants_all or good.number % 2))


def _make_code(good: Good) -> str:
    return str(_FIRST_CODE + good.number)


def _take_page(request: Request, goods: list[Good], cap: int) -> tuple[list[Good], int]:
    page, rows = int(request.query_params.get("page", 1)), min(int(request.query_params.get("rows", cap)), cap)
    return goods[(page - 1) * rows : page * rows], ceil(len(goods) / rows)
