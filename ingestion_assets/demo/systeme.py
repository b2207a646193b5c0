"""A simulator of Systeme Electric's API. Its paging and its errors are guesses, as little is known of them."""

from dataclasses import dataclass
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ingestion_assets.demo.goods import WITHOUT_VAT, Good, read_numbers
from ingestion_assets.demo.simulator import Handler, Simulator, reply

_WAREHOUSES = {"70001": "Лобня", "70002": "Екатеринбург"}


@dataclass
class Systeme(Simulator):
    sends_links: bool = False
    errors_inside_200: bool = False
    numeric_stock: bool = False
    one_article_per_stock_call: bool = False

    def list_routes(self) -> dict[str, Handler]:
        return {"GET /getdata": self._data, "GET /getstock": self._stock}

    def _refuse(self, request: Request) -> Response | None:
        if request.query_params.get("accessCode") == self.secret:
            return None
        return reply({"result": "error", "request": str(request.url)}, 200 if self.errors_inside_200 else 401)

    def _look_up(self, request: Request) -> list[Good]:
        articles = request.query_params["commercialRef"].upper().split(",")
        numbers = read_numbers(article.rpartition("-")[2] for article in articles)
        return [good for good in self.shop.find_goods(numbers) if good.article in articles]

    async def _data(self, request: Request) -> Response:
        if refusal := self._refuse(request):
            return refusal
        if "commercialRef" in request.query_params:
            return _succeed([_describe(good) for good in self._look_up(request)])
        page, size = int(request.query_params["page"]), int(request.query_params["pageSize"])
        goods = self.shop.list_goods()
        response = _succeed([_describe(good) for good in goods[(page - 1) * size : page * size]])
        if self.sends_links and goods[page * size :]:
            response.headers["Link"] = f'<{request.url.include_query_params(page=page + 1)}>; rel="next"'
        return response

    async def _stock(self, request: Request) -> Response:
        if refusal := self._refuse(request):
            return refusal
        if self.one_article_per_stock_call and "," in request.query_params["commercialRef"]:
            return _succeed([])
        return _succeed([{"commercialRef": good.article} | self._list_stocks(good) for good in self._look_up(request)])

    def _list_stocks(self, good: Good) -> dict[str, Any]:
        as_sent = int if self.numeric_stock else str
        stocks = [
            {"id": as_sent(code), "warehouse": name, "count": as_sent(count), "last_update": f"{good.changed_at:%F %T}"}
            for (code, name), count in zip(_WAREHOUSES.items(), good.stock, strict=False)
        ]
        return {"stocks": stocks} if good.price else {}


def _succeed(data: list[Any]) -> Response:
    return reply({"result": "success", "data": data or None})


def _describe(good: Good) -> dict[str, Any]:
    card = {"commercialRef": good.article, "description": good.name, "brand": good.brand}
    return card | ({"tariff": {"value": good.scale_price(WITHOUT_VAT), "min_order_quantity": 1}} if good.price else {})
