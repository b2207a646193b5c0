"""The request budget and the token, across threads and processes, as the server sees them."""

import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise

import pytest

from ingestion_assets.demo.etm import Etm
from ingestion_assets.demo.goods import Shop
from ingestion_assets.demo.simulator import RateLimit, serve
from resources.connectors import open_connector
from resources.database.budget import HostBudget
from tests.support.project import wait_for
from tests.support.supplier import Answer, make_records

NUMBERED = {"cursor": {"kind": "page_offset", "param": "page", "total_pages": "n"}}
SWEEP_WHEN_TOLD = """
import sys
from ingestion_assets.sweeps.loop import RunOptions, run_sweep
from resources.config.loader import Environment, load_config
from resources.cursors.store import CursorStore
from resources.database.engine import open_database

config = load_config(Environment.load())
source = config.sources[sys.argv[1]]
with open_database(config.environment) as engine:
    print("ready", flush=True)
    input()
    for kind in source.kinds:
        run_sweep(source, source.list_partitions(kind)[0], engine, CursorStore(engine), RunOptions("test"))
"""


@pytest.mark.slow
def test_three_processes_stay_within_the_limit_and_sign_in_once(project):
    etm = Etm(Shop("etm", range(1, 501)), limit=RateLimit(20, 4), job_seconds=0)
    credentials = {"main": {"login": etm.login, "password": etm.secret}}
    with serve(etm) as url, ExitStack() as stack:
        for name, rate in (("a", 4.5), ("b", 50), ("c", 50)):
            project.declare_exactly(
                name, connector="etm", base_url=url, credentials=credentials, rate_rps=rate, warehouses=[14]
            )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        runs = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", SWEEP_WHEN_TOLD, name], **pipes))
            for name in "abc"
        ]
        assert [run.stdout.readline() for run in runs] == ["ready\n"] * 3
        for run in runs:
            print(file=run.stdin, flush=True)
        assert [run.wait(120) for run in runs] == [0] * 3
    assert etm.counts == {"sign-ins": 1, "jobs": 3}
    assert project.column("SELECT count(*) FROM sweeps WHERE state = 'complete'") == [6]


def test_lowest_rate_wins_between_configs_that_know_nothing_of_each_other(project):
    slow, fast = (HostBudget(project.engine, "shop:443", rate) for rate in (0.01, 1000))
    delays = [budget.reserve() for budget in (slow, fast, fast, slow)]
    assert all(50 < later - earlier <= 100 for earlier, later in pairwise(delays))
    assert HostBudget(project.engine, "shop:8443", 0.01).reserve() == 0

    project.sql("UPDATE request_budget SET gap_expires_at = now()")
    assert fast.reserve() - delays[-1] < 1


def test_retries_count_against_the_budget(project, supplier):
    project.declare(rate_rps=2, max_attempts=3)
    supplier.answer = lambda request: (
        {"items": []} if len(supplier.requests) == 3 else Answer(status=503, headers={"Retry-After": "0.01"})
    )
    started_at = time.monotonic()
    project.sweep()
    assert supplier.requests[2].at - started_at >= 1


def test_request_that_leaves_late_holds_back_the_one_a_second_after_it(project, supplier, monkeypatch):
    delays, connect = [0.3], socket.create_connection

    def connect_slowly(*arguments, **options):
        time.sleep(delays.pop() if delays else 0)
        return connect(*arguments, **options)

    monkeypatch.setattr(socket, "create_connection", connect_slowly)
    project.declare(rate_rps=2)
    supplier.serve("A", "B")
    project.sweep()
    assert not delays
    assert supplier.requests[2].at - supplier.requests[0].at > 0.9  # By its slot alone, 0.73.


def test_one_429_pauses_every_source_on_the_host(project, supplier):
    project.declare("other")
    supplier.serve(Answer(status=429, headers={"Retry-After": "600"}))
    assert [project.sweep(source=name).state for name in ("acme", "other")] == ["paused"] * 2
    assert len(supplier.requests) == 1


@pytest.mark.slow
def test_commerce_takes_turns_with_a_catalog_that_has_many_threads(project, supplier):
    project.declare(rate_rps=20, catalog=NUMBERED | {"concurrency": 32}, commerce=NUMBERED)
    finished = threading.Event()

    def answer(request):
        pages = 5 if request.path == "/offers" or finished.is_set() else 5000
        return {"items": make_records([f"P{request.page}"] * (request.page <= pages)), "n": pages}

    supplier.answer = answer
    with ThreadPoolExecutor(1) as pool:
        catalog = pool.submit(project.sweep)
        wait_for(lambda: len(supplier.requests) > 5)
        project.sweep("commerce")
        finished.set()
        catalog.result()
    turns = [number for number, request in enumerate(supplier.requests) if request.path == "/offers"]
    assert turns[-1] - turns[0] < 32, "fewer than one round of the catalog's threads"


@pytest.mark.slow
def test_token_that_expires_during_a_wait_is_renewed_once_for_ten_workers(project, supplier):
    """Each new token revokes the last, so a second sign-in would fail someone's request."""
    project.declare(
        auth={"type": "login", "path": "/auth"},
        credentials={"main": {"login": "me", "password": "hunter22"}},
        max_attempts=2,
    )
    issued, throttled = [], threading.Event()

    def answer(request):
        if request.path == "/auth":
            issued.append(f"token-{len(issued)}")
            return {"token": issued[-1]}
        if request.path == "/work" and not throttled.is_set():
            throttled.set()
            return Answer(status=429, headers={"Retry-After": "2"})
        return {} if request.headers["Authorization"] == f"Bearer {issued[-1]}" else Answer(status=401)

    def work(path):
        source = project.config.sources["acme"]
        with open_connector(source, source.list_partitions("catalog")[0], project.engine) as connector:
            return connector.http.request(path).document

    supplier.answer = answer
    work("/warm-up")
    project.sql("UPDATE token SET expires_at = now() + interval '1 second'")
    with ThreadPoolExecutor(10) as pool:
        assert list(pool.map(work, ["/work"] * 10)) == [{}] * 10
    assert issued == ["token-0", "token-1"]
