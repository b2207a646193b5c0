"""What the simulators of named suppliers and of the registry share."""

import secrets
import time
from base64 import b64encode
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from ingestion_assets.demo.goods import Shop

Handler = Callable[[Request], Awaitable[Response]]


class RateLimit:
    """At most `count` requests in any `seconds`, as the server sees them."""

    def __init__(self, count: int, seconds: float) -> None:
        self._seconds = seconds
        self._times: deque[float] = deque(maxlen=count)

    def admit(self) -> bool:
        now = time.monotonic()
        if len(self._times) == self._times.maxlen and now - self._times[0] < self._seconds:
            return False
        self._times.append(now)
        return True


class Sessions:
    """Each new token revokes the last, which is the worst that a supplier might do."""

    def __init__(self) -> None:
        self.token: str | None = None
        self._expires_at = 0.0

    def issue(self, lifetime_seconds: float) -> str:
        self.token, self._expires_at = secrets.token_hex(16), time.monotonic() + lifetime_seconds
        return self.token

    def accepts(self, token: str | None) -> bool:
        return token is not None and token == self.token and time.monotonic() < self._expires_at


@dataclass
class Simulator:
    """A web application. A subclass's fields switch on the variants that integrators have reported."""

    shop: Shop = field(default_factory=lambda: Shop("none", range(0)))
    login: str = "demo-login"
    secret: str = "demo-secret"
    counts: Counter[str] = field(default_factory=Counter)
    """Of sign-ins, jobs and breaches of a limit."""

    def list_routes(self) -> dict[str, Handler]:
        """By method and path, such as `GET /stocks`."""
        raise NotImplementedError

    def has_basic_auth(self, request: Request) -> bool:
        expected = b64encode(f"{self.login}:{self.secret}".encode()).decode()
        return request.headers.get("Authorization") == f"Basic {expected}"

    @cached_property
    def _app(self) -> Starlette:
        routes = self.list_routes().items()
        return Starlette(routes=[Route(key.split()[1], handler, methods=key.split()[:1]) for key, handler in routes])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)
