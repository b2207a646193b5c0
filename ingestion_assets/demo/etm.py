"""A simulator of ETM's iPRO API, with its limits: a request a second, a login in two minutes, 50 codes to a call."""

import secrets
import time
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ingestion_assets.demo.goods import WITHOUT_VAT, Good, read_numbers
from ingestion_assets.demo.simulator import Handler, RateLimit, Sessions, Simulator, reply

_STORES = ("14", "12", "16")
_FIRST_CODE = 7_000_000


@dataclass
class Etm(Simulator):
    limit: RateLimit = field(default_factory=lambda: RateLimit(1, 1))
    login_limit: RateLimit = field(default_factory=lambda: RateLimit(1, 120))
    sessions: Sessions = field(default_factory=Sessions)
    jobs: dict[str, tuple[float, list[Good]]] = field(default_factory=dict)
    job_seconds: float = 3
    job_fails: bool = False
    errors_inside_200: bool = False
    openapi_spelling: bool = False
    """Links as plain strings, `gdsCode`, numeric ids, and a lone price without `rows`."""
    file_has_bom: bool = False
    unknown_code_fails_batch: bool = False

    def list_routes(self) -> dict[str, Handler]:
        guarded = {
            "POST /job/create/40029846": self._create_job,
            "GET /job/{uuid}": self._get_job,
            "GET /goods/remains": self._remains,
            "GET /goods/{codes}/price": self._prices,
            "GET /goods/{code:int}": self._card,
            "GET /goods/{code:int}/remains": self._remains_of_one,
            "GET /info/search/r-manuf/": self._makers,
        }
        open_to_all = {"POST /user/login": self._log_in, "GET /upload/report/{uuid}.json": self._file}
        return {**open_to_all, **{route: self._guard(handler) for route, handler in guarded.items()}}

    def _guard(self, handler: Handler) -> Handler:
        async def guarded(request: Request) -> Response:
            if not self.limit.admit():
                self.counts["breaches"] += 1
                return Response(status_code=429)
            if not self.sessions.accepts(request.query_params.get("session-id")):
                return self._fail(403, "Ошибка проверки сессии")
            return await handler(request)

        return guarded

    def _fail(self, code: int, message: str) -> Response:
        return reply({"status": {"code": code, "message": message}}, 200 if self.errors_inside_200 else code)

    async def _log_in(self, request: Request) -> Response:
        if not self.login_limit.admit():
            self.counts["breaches"] += 1
            return self._fail(400, "Превышен лимит запросов")
        if (request.query_params.get("log"), request.query_params.get("pwd")) != (self.login, self.secret):
            return self._fail(403, "Неверный логин или пароль")
        self.counts["sign-ins"] += 1
        return _succeed({"session": self.sessions.issue(2 * 3600)})

    async def _makers(self, request: Request) -> Response:
        return _succeed({"rows": [{"id": "1", "value": "901", "label": "Norvolt"}]})

    async def _create_job(self, request: Request) -> Response:
        self.counts["jobs"] += 1
        uuid = secrets.token_hex(20)
        self.jobs = {**dict(list(self.jobs.items())[-9:]), uuid: (time.monotonic(), self.shop.list_goods())}
        return _succeed({"uuid": uuid, "message": "Задание создано"})

    async def _get_job(self, request: Request) -> Response:
        uuid = request.path_params["uuid"]
        if uuid not in self.jobs:
            return self._fail(404, "Задание не найдено")
        job: dict[str, Any] = {"state": "0", "state_desc": "Ожидает запуска", "msg": "", "urls": []}
        if self.job_fails:
            job |= {"state": "2", "msg": "Нет спецпрайса"}
        elif time.monotonic() - self.jobs[uuid][0] >= self.job_seconds:
            url = str(request.url.replace(query="")).replace(f"/job/{uuid}", f"/upload/report/{uuid}.json")
            job |= {"state": "1", "urls": [url if self.openapi_spelling else {"type": "", "url": url}]}
        return _succeed({"page": "1", "total": 1, "records": 1, "rows": [job]})

    async def _file(self, request: Request) -> Response:
        if request.path_params["uuid"] not in self.jobs:
            return Response(status_code=404)
        as_sent = int if self.openapi_spelling else str
        records = [
            {"id": as_sent(_make_code(good)), "name": good.name, "brand": good.brand.upper(), "article": good.article}
            | {"brand_code": "901", "cli_code": "", "class_code": "501010"}
            for good in self.jobs[request.path_params["uuid"]][1]
        ]
        return Response((b"\xef\xbb\xbf" if self.file_has_bom else b"") + reply(records).body)

    async def _prices(self, request: Request) -> Response:
        codes = request.path_params["codes"].split(",")
        if len(codes) > 50 or request.query_params.get("type") != "etm":
            self.counts["breaches"] += 1
            return self._fail(400, "Неверный запрос")
        rows = [_price(good) for good in reversed(self.shop.find_goods(read_numbers(codes, _FIRST_CODE)))]
        if not rows or (self.unknown_code_fails_batch and len(rows) < len(codes)):
            return self._fail(404, "Товар не найден")
        return _succeed(rows[0] if self.openapi_spelling and len(codes) == 1 else {"rows": rows})

    async def _card(self, request: Request) -> Response:
        self.counts["cards"] += 1
        if not (good := self._find_good(request)):
            return self._fail(404, "Товар не найден")
        packing = {"minPack": "1" if good.unit == "шт" else "100", "barcodes": [good.barcode]}
        if self.openapi_spelling:
            return _succeed({"rows": [{"gdscode": int(_make_code(good)), "edizm": "", "add_info_card": packing}]})
        return _succeed({"gdsCode": _make_code(good), "gdsUnitName": good.unit, **packing})

    async def _remains_of_one(self, request: Request) -> Response:
        good = self._find_good(request)
        return _succeed({"UnitName": good.unit, "InfoStores": []}) if good else self._fail(404, "Товар не найден")

    def _find_good(self, request: Request) -> Good | None:
        return next(iter(self.shop.find_goods([request.path_params["code"] - _FIRST_CODE])), None)

    async def _remains(self, request: Request) -> Response:
        store = request.query_params.get("store")
        if store not in _STORES:
            return self._fail(400, "Склад недоступен")
        key = "gdsCode" if self.openapi_spelling else "GdsCode"
        rows = [
            {"StoreCode": store, key: _make_code(good), "Article": good.article, "RemInfo": str(quantity), "": ""}
            for good in self.shop.list_goods()
            if (quantity := good.stock[_STORES.index(store)])
        ]
        return _succeed({"rows": rows})


def _succeed(data: Any) -> Response:
    return reply({"status": {"code": 200, "message": ""}, "data": data})


def _make_code(good: Good) -> str:
    return str(_FIRST_CODE + good.number)


def _price(good: Good) -> dict[str, Any]:
    factors = {
        "price": WITHOUT_VAT,
        "pricewnds": Decimal(1),
        "price_tarif": Decimal("1.3"),
        "price_retail": Decimal("1.2"),
    }
    return {"gdscode": int(_make_code(good))} | {key: good.scale_price(factor) or 0 for key, factor in factors.items()}
