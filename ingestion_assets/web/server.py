"""The pages, `/healthz`, `/readyz` and `/metrics`."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import Engine
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ingestion_assets.operations.alerts import OutboxFile
from ingestion_assets.operations.health.inspection import Inspector
from ingestion_assets.operations.health.metrics import InspectionCollector
from ingestion_assets.operations.health.watchdog import FAILURES_IN_A_ROW, Watchdog
from ingestion_assets.web import marking, products, quotes, sources
from ingestion_assets.web.status import show_status
from ingestion_assets.web.visit import Lane, PageError, Visit
from resources.database.engine import open_database
from resources.runtime.access import guard
from resources.settings.environment import Environment
from resources.threads import run_in_background

QUICK_SECONDS = 15
SLOW_SECONDS = 150


class _Probes:
    def __init__(self, watchdog: Watchdog) -> None:
        self._watchdog = watchdog
        self._failures = 0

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


def _build_app(watchdog: Watchdog, engine: Engine) -> Starlette:
    """`engine` is the pages' own, so that they cannot take the connections of the watch."""
    inspector, probes = watchdog.inspector, _Probes(watchdog)
    quick = Lane(inspector, engine, threads=4, seconds=QUICK_SECONDS, is_read_only=True)
    workbooks = Lane(inspector, engine, threads=1, seconds=SLOW_SECONDS, is_read_only=True)
    # These two bring the matches and the index of words up to date, if a sweep has left that undone.
    searching = Lane(inspector, engine, threads=2, seconds=QUICK_SECONDS, is_read_only=False)
    quoting = Lane(inspector, engine, threads=1, seconds=SLOW_SECONDS, is_read_only=False)

    def explain(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        return Visit(request, inspector, engine).explain(PageError(error.status_code, error.detail, "Use the menu."))

    routes = [
        *(Route(f"/{name}", getattr(probes, name)) for name in ("healthz", "readyz", "metrics")),
        Route("/", lambda request: show_status(Visit(request, inspector, engine), watchdog)),
        Route("/products", searching.serve(products.search)),
        Route("/products/{source}/{sku:path}", quick.serve(products.show_product)),
        Route("/sources", quick.serve(sources.list_sources)),
        Route("/sources/{name}", quick.serve(sources.show_source)),
        Route("/sources/{name}/changes.xlsx", workbooks.serve(sources.download_changes)),
        Route("/quote", quick.serve(quotes.show_form)),
        Route("/quote", partial(quotes.receive_list, quick, quoting), methods=["POST"]),
        Route("/deliveries", quick.serve(marking.list_deliveries)),
        Route("/deliveries/{id}", quick.serve(marking.show_delivery)),
        Route("/deliveries/{id}/report.xlsx", workbooks.serve(marking.download_report)),
        Route("/codes", quick.serve(marking.show_code)),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: explain})


@contextmanager
def serve_health(environment: Environment, listener: socket.socket) -> Iterator[Inspector]:
    """Serve, and keep watch, for the length of the block. The database may be down."""
    # asyncio sets this only on sockets that it made. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    folder = environment.config_path.parent if environment.is_demo else environment.home
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open_database(environment, prepare=False) as engine, open_database(environment, prepare=False) as for_pages:
        watchdog = Watchdog(Inspector(engine, environment), OutboxFile(folder / "health-alerts.json"))
        app = guard(_build_app(watchdog, for_pages), environment, "viewer", open_paths=("/healthz", "/readyz"))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", loop="asyncio"))
        stop = threading.Event()
        run_in_background(lambda: server.run([listener]))
        run_in_background(lambda: watchdog.run(stop))
        try:
            yield watchdog.inspector
        finally:
            stop.set()
            server.should_exit = True
