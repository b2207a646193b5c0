"""A full sweep in which nothing has changed, by each named connector, beside fetching its replies and dropping them.

The figures are the CPU time of each whole process, without PostgreSQL's. The same is measured for a few goods, which
shows how much of it is start-up.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import httpx
import yaml
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from benchmarks.harness import REPOSITORY, Database, Report, Scratch, require, run_process
from ingestion_assets.demo.dkc import Dkc
from ingestion_assets.demo.etm import Etm
from ingestion_assets.demo.goods import Shop
from ingestion_assets.demo.iek import Iek
from ingestion_assets.demo.russvet import Russvet
from ingestion_assets.demo.simulator import RateLimit, serve
from ingestion_assets.demo.systeme import Systeme

_TARGET = 2
_FEW_GOODS = 10
_KINDS = ("catalog", "commerce")
_ACCOUNT = {"main": {"login": "demo-login", "password": "demo-secret"}}
_KEY = {"main": {"token": "demo-secret"}}
_NO_LIMIT = RateLimit(1, 0)
_SIMULATORS: dict[str, tuple[Any, dict[str, Any], dict[str, Any]]] = {
    "etm": (
        Etm,
        {"limit": _NO_LIMIT, "login_limit": _NO_LIMIT, "job_seconds": 0},
        {"credentials": _ACCOUNT, "warehouses": [14, 12, 16]},
    ),
    "iek": (Iek, {}, {"credentials": _ACCOUNT}),
    "systeme": (Systeme, {}, {"credentials": _KEY}),
    "russvet": (Russvet, {"limit": _NO_LIMIT}, {"credentials": _ACCOUNT}),
    "dkc": (Dkc, {}, {"credentials": _KEY}),
}
_LAST_SWEEP = "SELECT is_full, records > 0, added + changed + retired FROM ingest.sweeps ORDER BY sweep_id DESC LIMIT 1"


class _Seconds(NamedTuple):
    sweep: float
    fetch: float


class _Replay:
    """Asks a simulator once for each reply, as it is far slower than a sweep."""

    def __init__(self, simulator: ASGIApp) -> None:
        self._simulator = httpx.AsyncClient(transport=httpx.ASGITransport(simulator))
        self._replies: dict[tuple[str, str, str], httpx.Response] = {}
        self.requests: list[tuple[str, str, str]] = []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        method, url, body = key = request.method, str(request.url), (await request.body()).decode()
        self.requests.append(key)
        if key not in self._replies:
            self._replies[key] = await self._simulator.request(method, url, content=body, headers=request.headers.raw)
        reply = self._replies[key]
        await Response(reply.content, reply.status_code, reply.headers)(scope, receive, send)


def measure(scratch: Scratch, report: Report, goods: int, runs: int) -> None:
    for connector in _SIMULATORS:
        few, many = (_time_kinds(scratch, connector, size, runs) for size in (_FEW_GOODS, goods))
        for kind, start, whole in zip(_KINDS, few, many, strict=True):
            work = f"{connector}, {kind} of {goods:,} goods, unchanged"
            report.note(work, f"{whole.sweep:.2f} s of CPU, and {start.sweep:.2f} s for {_FEW_GOODS} goods")
            report.note(f"{work}, only fetched", f"{whole.fetch:.2f} s, and {start.fetch:.2f} s")
            report.at_most(f"{work}, beside fetching", whole.sweep / whole.fetch, _TARGET, "x")


def _time_kinds(scratch: Scratch, connector: str, goods: int, runs: int) -> list[_Seconds]:
    with _declare(scratch.folder, connector, goods) as supplier, scratch.create_database("connector") as database:
        return [_time_kind(database, supplier, kind, runs) for kind in _KINDS]


def _time_kind(database: Database, supplier: _Replay, kind: str, runs: int) -> _Seconds:
    arguments, requests = ("sweep", "bench", "--kind", kind, "--full"), database.folder / "requests.json"
    database.ingest(*arguments)
    database.settle()
    samples = []
    for _ in range(runs):
        supplier.requests.clear()
        sweep = database.ingest(*arguments)
        require("The sweep: is full, has records, and its changes", database.execute(_LAST_SWEEP), [(True, True, 0)])
        requests.write_text(json.dumps(supplier.requests))
        fetch = run_process([sys.executable, "-m", "benchmarks.sweeps.bare_fetch", requests], REPOSITORY)
        samples.append((sweep.cpu_seconds, fetch.cpu_seconds))
    return _Seconds(*map(median, zip(*samples, strict=True)))


@contextmanager
def _declare(folder: Path, connector: str, goods: int) -> Iterator[_Replay]:
    simulator, variants, settings = _SIMULATORS[connector]
    supplier = _Replay(simulator(Shop("bench", range(1, goods + 1), lambda: 1_790_000_000), **variants))
    with serve(supplier) as url:
        source = {"connector": connector, "base_url": url, "rate_rps": 10_000, **settings}
        (folder / "ingest.yaml").write_text(yaml.safe_dump({"sources": {"bench": source}}))
        yield supplier
