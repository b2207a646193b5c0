"""The status page, `/healthz`, `/readyz` and `/metrics`."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from ingestion_assets.operations.alerts import OutboxFile
from ingestion_assets.operations.health.inspection import Inspector
from ingestion_assets.operations.health.metrics import InspectionCollector
from ingestion_assets.operations.health.page import render_page
from ingestion_assets.operations.health.watchdog import FAILURES_IN_A_ROW, Watchdog
from resources.database.engine import open_database
from resources.runtime.access import guard
from resources.settings.environment import Environment
from resources.threads import run_in_background

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "Cache-Control": "no-store",
}


class _Endpoints:
    def __init__(self, watchdog: Watchdog) -> None:
        self._watchdog = watchdog
        self._failures = 0

    def show_page(self, request: Request) -> Response:
        watchdog = self._watchdog
        inspection = watchdog.inspector.inspect()
        outboxes = filter(None, (inspection.outbox, watchdog.outbox_file.outbox))
        undelivered = list(filter(None, (outbox.describe_undelivered() for outbox in outboxes)))
        page = render_page(inspection, watchdog.watches, watchdog.inspector.operations.ui_url, undelivered)
        return HTMLResponse(page, headers=_PAGE_HEADERS)

    async def healthz(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    def readyz(self, request: Request) -> Response:
        """A late supplier is listed but fails nothing: restarting us would not hurry it."""
        inspection = self._watchdog.inspector.inspect()
        self._failures = 0 if inspection.is_ready else self._failures + 1
        # The watchdog's count tells the truth at once to a caller that seldom asks.
        is_down = self._failures >= FAILURES_IN_A_ROW or (self._failures > 0 and self._watchdog.has_seen_outage)
        body: dict[str, object] = {
            "status": "unavailable" if is_down else "ok",
            "checks": {part: fault or "ok" for part, fault in inspection.faults.items()},
            "stale": inspection.review and inspection.review.overview.list_stale(),
        }
        if not request.user.is_authenticated:  # A fault's text may name a source too.
            checks = {part: "failing" if fault else "ok" for part, fault in inspection.faults.items()}
            body = {"status": body["status"], "checks": checks}
        return JSONResponse(body, 503 if is_down else 200)

    def metrics(self, request: Request) -> Response:
        inspection = self._watchdog.inspector.inspect()
        undelivered = sum(len(box.pending) for box in (inspection.outbox, self._watchdog.outbox_file.outbox) if box)
        return Response(generate_latest(InspectionCollector(inspection, undelivered)), media_type=CONTENT_TYPE_LATEST)


@contextmanager
def serve_health(environment: Environment, listener: socket.socket) -> Iterator[Inspector]:
    """Serve, and keep watch, for the length of the block. The database may be down."""
    folder = environment.config_path.parent if environment.is_demo else environment.home
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open_database(environment, prepare=False) as engine:
        watchdog = Watchdog(Inspector(engine, environment), OutboxFile(folder / "health-alerts.json"))
        endpoints = _Endpoints(watchdog)
        routes = [Route(f"/{name}", getattr(endpoints, name)) for name in ("healthz", "readyz", "metrics")]
        routes.append(Route("/", endpoints.show_page))
        app = guard(Starlette(routes=routes), environment, "viewer", open_paths=("/healthz", "/readyz"))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", loop="asyncio"))
        stop = threading.Event()
        run_in_background(lambda: server.run([listener]))
        run_in_background(lambda: watchdog.run(stop))
        try:
            yield watchdog.inspector
        finally:
            stop.set()
            server.should_exit = True
