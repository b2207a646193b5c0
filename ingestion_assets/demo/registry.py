"""A simulator of the registry's True API, with its limits: 1000 codes to a request, and 50 requests a second.

It also writes the demo's delivery: a UPD with a retired code, another company's, an unknown one and a short box,
and a scan that differs from it.
"""

import json
import random
import secrets
import time
from base64 import b64decode, urlsafe_b64encode
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring
from zlib import crc32

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from ingestion_assets.demo.simulator import Handler, RateLimit, Simulator, reply

SELLER_INN, BUYER_INN = "0000000001", "0000000002"

_GOOD: dict[str, Any] = {"status": "INTRODUCED", "ownerInn": SELLER_INN}
_LOOSE = [f"0102000000000015215Lamp{number:08}" for number in range(5)]
_PACKED = [f"0102000000000022215Bulb{number:08}" for number in range(8)]
_BOX = "00020000000000000015"
_BULB = {"productName": "Лампа светодиодная (демо)", "gtin": "02000000000022"}

STATES: dict[str, dict[str, Any] | None] = {
    **dict.fromkeys(_LOOSE, _GOOD),
    _LOOSE[2]: _GOOD | {"status": "RETIRED", "withdrawReason": "RETAIL"},
    _LOOSE[3]: _GOOD | {"ownerInn": "0000000003"},
    _LOOSE[4]: None,
    **dict.fromkeys(_PACKED, _GOOD | _BULB | {"parent": _BOX}),
    _BOX: _GOOD | _BULB | {"generalPackageType": "BOX", "child": _PACKED},
}
"""What the registry says of its codes."""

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


class Row(NamedTuple):
    name: str
    quantity: object
    units: Sequence[str] = ()
    boxes: Sequence[str] = ()
    unit_code: str = "796"
    gtin: str | None = None


def write_upd(rows: Sequence[Row], number: str = "DEMO-1", buyer_inn: str = BUYER_INN) -> bytes:
    """In format 5.03, with only the parts that are read."""
    file = Element("Файл", {"ВерсФорм": "5.03"})
    document = SubElement(file, "Документ")
    header = SubElement(document, "СвСчФакт", {"НомерДок": number, "ДатаДок": "02.03.2026"})
    for tag, inn, name in (("СвПрод", SELLER_INN, "ООО «Свет»"), ("СвПокуп", buyer_inn, "ООО «Покупатель»")):
        SubElement(SubElement(SubElement(header, tag), "ИдСв"), "СвЮЛУч", {"НаимОрг": name, "ИННЮЛ": inn})
    table = SubElement(document, "ТаблСчФакт")
    for line, row in enumerate(rows, 1):
        said = {"НомСтр": str(line), "НаимТов": row.name, "ОКЕИ_Тов": row.unit_code, "КолТов": str(row.quantity)}
        extra = SubElement(SubElement(table, "СведТов", said), "ДопСведТов", {"ГТИН": row.gtin} if row.gtin else {})
        for box in row.boxes:
            SubElement(extra, "НомСредИдентТов", {"ИдентТрансУпак": box})
        if row.units:
            group = SubElement(extra, "НомСредИдентТов")
            for code in row.units:
                SubElement(group, "КИЗ").text = code
    return bytes(tostring(file, "windows-1251"))


def write_demo_upd() -> bytes:
    return write_upd([Row("Светильник (демо)", 5, units=_LOOSE), Row("Лампа светодиодная (демо)", 10, boxes=[_BOX])])


def write_demo_scan() -> bytes:
    """As a scanner types it, with tails. One lamp is missing, one is scanned twice, and one is not in the UPD."""
    lamps = [_LOOSE[0], *_LOOSE[2:], _LOOSE[0], make_code(0)]
    return "".join([*(f"]d2{code}\x1d93dGVz\r\n" for code in lamps), f"]C1{_BOX}\r\n"]).encode()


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
    group: str = "radio"
    """Of all its codes. Under any other `pg` it finds none."""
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
        is_own_group = request.query_params.get("pg", self.group) == self.group
        items = [self._answer(code, is_own_group) for code in codes if code not in self.omitted]
        self.asked.update(code for code in codes if code not in self.omitted)
        missing = sum(str(item.get("errorCode")) == "404" for item in items)
        status = 404 if missing and (self.mix_is_404 or missing == len(items)) else 200
        if self.doubles_items:
            items += [{"cisInfo": item["cisInfo"] | {"generalPackageType": "BOX", "ownerInn": "9"}} for item in items]
        random.shuffle(items)
        return reply(items, status)

    def _answer(self, code: str, is_own_group: bool) -> dict[str, Any]:
        names = {"requestedCis": code, "cis": code}
        if self.item_error_code:
            return {"cisInfo": names, "errorMessage": "Внутренняя ошибка", "errorCode": str(self.item_error_code)}
        info = None if "\x1d" in code or not is_own_group else self.describe(code)
        if info is None:
            return {
                "cisInfo": names,
                "errorMessage": "КМ/КИ не найден",
                "errorCode": 404 if self.numeric_error_code else "404",
            }
        fixed = {
            "productName": "Светильник (демо)",
            "productGroup": self.group,
            "generalPackageType": "UNIT",
            "statusEx": "EMPTY",
        }
        return {"cisInfo": names | fixed | info}
