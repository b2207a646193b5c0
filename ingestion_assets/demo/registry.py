"""A simulator of the registry's True API, with its limits: 1000 codes to a request, and 50 requests a second."""

import json
import random
import secrets
import time
from base64 import b64decode, urlsafe_b64encode
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from zlib import crc32

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from ingestion_assets.demo.delivery import STATES
from ingestion_assets.demo.simulator import Handler, RateLimit, Simulator
from ingestion_assets.demo.web import reply

Info = dict[str, Any] | None

_GTIN = "02000000000015"  # An in-house prefix, so no real product has it.
_AT_REST: tuple[Info, ...] = (
    None,
    *({"status": status, "ownerInn": "0000000001"} for status in ("EMITTED", "APPLIED")),
)
_IN_TRADE: tuple[Info, ...] = (
    {"status": "INTRODUCED", "ownerInn": "0000000001"},
    {"status": "INTRODUCED", "ownerInn": "0000000001", "statusEx": "WAIT_SHIPMENT"},
    {"status": "INTRODUCED", "ownerInn": "0000000002"},
    {"status": "RETIRED", "ownerInn": "0000000002", "withdrawReason": "RETAIL"},
)


def make_code(number: int) -> str:
    return f"01{_GTIN}215Demo{number:08}"


def live(code: str) -> Info:
    """Most codes are shipped, sold and returned, a step every half hour, each at a moment of its own."""
    if code in STATES:
        return STATES[code]
    seed = crc32(code.encode())
    if seed % 50 < len(_AT_REST):
        return _AT_REST[seed % 50]
    return _IN_TRADE[(int(time.time()) + seed) // 1800 % len(_IN_TRADE)]


@dataclass
class Registry(Simulator):
    """The fields after `describe` switch on what is suspected of the registry but not proven."""

    limit: RateLimit = field(default_factory=lambda: RateLimit(50, 1))
    tokens: dict[str, float] = field(default_factory=dict)
    token_seconds: float = 36000
    asked: Counter[str] = field(default_factory=Counter)
    describe: Callable[[str], Info] = live
    poison: set[str] = field(default_factory=set)
    poison_status: int = 400
    omitted: set[str] = field(default_factory=set)
    outage_status: int | None = None
    item_error_code: int | None = None
    mix_is_404: bool = False
    doubles_items: bool = False
    numeric_error_code: bool = False
    omits_expire_date: bool = False
    revokes_older_tokens: bool = False
    plain_errors: bool = False

    def list_routes(self) -> dict[str, Handler]:
        return {
            "GET /auth/key": self._challenge,
            "POST /auth/simpleSignIn": self._sign_in,
            "GET /getToken": self._gateway,
            "POST /cises/info": self._info,
        }

    def _fail(self, status: int, message: str) -> Response:
        return (
            PlainTextResponse(f"<error>{message}</error>", status)
            if self.plain_errors
            else reply({"error_message": message}, status)
        )

    def _issue(self, *, as_jwt: bool = False) -> tuple[str, datetime]:
        self.counts["sign-ins"] += 1
        expires_at = time.time() + self.token_seconds
        claims = urlsafe_b64encode(json.dumps({"exp": int(expires_at)}).encode()).decode().rstrip("=")
        token = f"e30.{claims}.{secrets.token_hex(8)}" if as_jwt else secrets.token_hex(16)
        self.tokens = {**({} if self.revokes_older_tokens else self.tokens), token: expires_at}
        return token, datetime.fromtimestamp(expires_at, UTC)

    async def _challenge(self, request: Request) -> Response:
        uuid = secrets.token_hex(8)
        return reply({"uuid": uuid, "data": f"challenge-{uuid}"})

    async def _sign_in(self, request: Request) -> Response:
        """In place of a CMS signature it takes the secret, a colon and the challenge, in base64."""
        body = await request.json()
        if b64decode(body["data"]).decode(errors="replace") != f"{self.secret}:challenge-{body['uuid']}":
            return self._fail(403, "Подпись невалидна")
        token, expires_at = self._issue(as_jwt=not body.get("unitedToken"))
        if not body.get("unitedToken"):
            return reply({"token": token})
        return reply(
            {"uuidToken": token, "token": "unused"} | ({} if self.omits_expire_date else {"expireDate": expires_at})
        )

    async def _gateway(self, request: Request) -> Response:
        if not self.has_basic_auth(request):
            return self._fail(401, "Unauthorized")
        token, expires_at = self._issue()
        return reply({"token": token, "validTo": expires_at})

    async def _info(self, request: Request) -> Response:
        if not self.limit.admit():
            self.counts["breaches"] += 1
            return self._fail(429, "Too many requests")
        if self.outage_status:
            return self._fail(self.outage_status, "Сервис недоступен")
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token != self.secret and self.tokens.get(token, 0) < time.time():
            return self._fail(401, "Токен не действителен")
        codes = await request.json()
        self.counts["requests"] += 1
        if not (isinstance(codes, list) and 0 < len(codes) <= 1000) or self.poison.intersection(codes):
            return self._fail(self.poison_status if self.poison else 400, "Некорректный запрос")
        items = [self._answer(code) for code in codes if code not in self.omitted]
        self.asked.update(code for code in codes if code not in self.omitted)
        missing = sum(str(item.get("errorCode")) == "404" for item in items)
        status = 404 if missing and (self.mix_is_404 or missing == len(items)) else 200
        if self.doubles_items:
            items += [{"cisInfo": item["cisInfo"] | {"generalPackageType": "BOX", "ownerInn": "9"}} for item in items]
        random.shuffle(items)
        return reply(items, status)

    def _answer(self, code: str) -> dict[str, Any]:
        names = {"requestedCis": code, "cis": code}
        if self.item_error_code:
            return {"cisInfo": names, "errorMessage": "Внутренняя ошибка", "errorCode": str(self.item_error_code)}
        info = None if "\x1d" in code else self.describe(code)
        if info is None:
            return {
                "cisInfo": names,
                "errorMessage": "КМ/КИ не найден",
                "errorCode": 404 if self.numeric_error_code else "404",
            }
        fixed = {
            "productName": "Светильник (демо)",
            "productGroup": "radio",
            "generalPackageType": "UNIT",
            "statusEx": "EMPTY",
        }
        return {"cisInfo": names | fixed | info}
