"""What the simulators share: JSON replies, faults, rate limits, sessions and a server on loopback."""

import asyncio
import itertools
import secrets
import socket
import threading
import time
from base64 import b64encode
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from ingestion_assets.demo.goods import Shop

_ENCODER = msgspec.json.Encoder(decimal_format="number")

Handler = Callable[[Request], Awaitable[Response]]


def reply(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(_ENCODER.encode(content), status, headers, media_type="application/json")


class Unreliable:
    """Makes a simulator slow, and fails every `period`-th GET in one of the ways that real APIs do."""

    def __init__(self, app: ASGIApp, *, period: int, latency_seconds: float) -> None:
        self._app = app
        self._period = period
        self._latency_seconds = latency_seconds
        self._requests = itertools.count(1)
        self._faults = itertools.cycle(
            [
                HTMLResponse("<h1>502 Bad Gateway</h1>", 502),
                reply({"message": "Service unavailable"}, 503, {"Retry-After": "1"}),
                HTMLResponse("<h1>Технические работы</h1>"),
            ]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await asyncio.sleep(self._latency_seconds)
        app = next(self._faults) if scope["method"] == "GET" and next(self._requests) % self._period == 0 else self._app
        await app(scope, receive, send)


class _Server(uvicorn.Server):
    def run(self, sockets: list[socket.socket] | None = None) -> None:
        # asyncio sets this only on sockets that it made. Without it, a reply's body waits 40 ms behind its headers.
        for listener in sockets or ():
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().run(sockets)


def build_server(app: ASGIApp) -> uvicorn.Server:
    return _Server(uvicorn.Config(app, log_config=None, log_level="critical", lifespan="off", loop="asyncio"))


@contextmanager
def serve(app: ASGIApp) -> Iterator[str]:
    """Serve on a free port for the length of the block, and give its URL."""
    server = build_server(app)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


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
