"""A simulator of DKC's API. DKC publishes no rate limit."""

from dataclasses import dataclass, field
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ingestion_assets.demo.goods import WITHOUT_VAT, Good
from ingestion_assets.demo.simulator import Handler, Sessions, Simulator, reply

_WAREHOUSES = ("1100", "1200", "1600")


@dataclass
class Dkc(Simulator):
    sessions: Sessions = field(default_factory=Sessions)
    removes_by_article: bool = False
    always_sends_everything: bool = False
    empty_map: Any = field(default_factory=dict)

    def list_routes(self) -> dict[str, Handler]:
        guarded = {
            "GET /revisions/materials": self._materials,
            "GET /revisions/last/size": self._size,
            "GET /catalog/material/stock": self._stock,
        }
        return {"GET /auth.access.token/{key:path}": self._issue_token} | {
            route: self._guard(handler) for route, handler in guarded.items()
        }

    def _guard(self, handler: Handler) -> Handler:
        async def guarded(request: Request) -> Response:
            if not self.sessions.accepts(request.headers.get("AccessToken")):
                return reply({"errorCode": 403, "errorMessage": "Access denied"}, 403)
            return await handler(request)

        return guarded

    async def _issue_token(self, request: Request) -> Response:
        if "AccessToken" in request.headers:
            return reply({"message": "Not acceptable"}, 406)
        if request.path_params["key"] != self.secret:
            return reply({"message": f"MASTER KEY - FAIL: {request.path_params['key']}"}, 400)
        self.counts["sign-ins"] += 1
        return reply({"access_token": self.sessions.issue(23 * 3600)})

    async def _size(self, request: Request) -> Response:
        return reply({"size": 0, "forced_update": False})

    async def _materials(self, request: Request) -> Response:
        since = 0 if self.always_sends_everything else int(request.query_params.get("last_updated", 0))
        changed = [good for good in self.shop.list_all() if good.changed_at.timestamp() > since]
        gone = [good for good in changed if since and not good.is_listed]
        materials = {
            "updated": [self._describe(good) for good in changed if good.is_listed],
            "removed": [good.article if self.removes_by_article else str(_make_id(good)) for good in gone],
        }
        return reply({"revision": {"delta": bool(since), "materials": materials}})

    async def _stock(self, request: Request) -> Response:
        materials = [
            {"id": _make_id(good), "status": 1, "code": good.article}
            | {
                "warehouse": [
                    {"code": c, "amount": n, "receipt": []} for c, n in zip(_WAREHOUSES, good.stock, strict=True)
                ]
            }
            for good in self.shop.list_goods()
        ]
        return reply({"create": int(self.shop.clock()), "materials": materials})

    def _describe(self, good: Good) -> dict[str, Any]:
        return {
            "id": _make_id(good),
            "node_id": 77,
            "code": good.article,
            "name": good.name,
            "unit": good.unit,
            "price": good.scale_price(WITHOUT_VAT) or 0,
            "no_price": good.price is None,
            "barcode": [int(good.barcode)],
            "attributes": self.empty_map,
        }


def _make_id(good: Good) -> int:
    return 900_000 + good.number
