"""What the simulators share: JSON replies, faults, and a server on loopback."""

import asyncio
import itertools
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import uvicorn
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

_ENCODER = msgspec.json.Encoder(decimal_format="number")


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


def build_server(app: ASGIApp) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="critical", lifespan="off", loop="asyncio"))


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
