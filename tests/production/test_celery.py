"""Two Celery workers on a real Redis. Each has a folder and a home of its own."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import yaml

from ingestion_assets.demo.simulator import RateLimit
from resources.packaged import PACKAGED_FILES
from tests.support.codes import make_codes
from tests.support.project import YEARLY_CRON, kill_tree, wait_for
from tests.support.supplier import make_records
from tests.support.ui import find_free_port

pytestmark = pytest.mark.slow

RATE = 4
PASSWORD = "br0ker-secret"


@pytest.fixture
def broker(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed.")
    port = find_free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--requirepass", PASSWORD, "--save", ""]
    with subprocess.Popen(["redis-server", *options], cwd=tmp_path) as server:
        yield f"redis://:{PASSWORD}@127.0.0.1:{port}/0"
        server.kill()


def start_worker(project, name):
    folder = project.folder / name
    folder.mkdir()
    shutil.copy(project.config_path, folder)
    variables = {"INGEST_CONFIG": str(folder / "ingest.yaml"), "INGEST_HOME": str(folder / "home")}
    return project.keep_running("worker", "--runs", "2", **variables)


def find_worker(project, workers, run_id):
    (event,) = project.column(
        "SELECT substring(event FROM 'for run .pid: ([0-9]+)') FROM dagster.event_logs "
        "WHERE run_id = :id AND event LIKE '%Started process for run%'",
        id=run_id,
    )
    (worker,) = [w for w in workers if w.pid in [parent.pid for parent in psutil.Process(int(event)).parents()]]
    return worker


def passes_the_compose_health_check():
    services = yaml.safe_load((PACKAGED_FILES / "deploy/compose.yaml").read_text())["services"]
    command = services["worker"]["healthcheck"]["test"][1].replace("$$", "$")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(["sh", "-c", command], env=os.environ | {"PATH": path}).returncode == 0


def test_two_workers_share_the_budget_and_the_token_and_one_may_be_killed(project, supplier, codes, broker, capfd):
    codes.configure(batch_size=1)
    auth = {"type": "gateway", "url": f"{codes.url}/getToken", "login": "demo-login", "password": "demo-secret"}
    marking = {"base_url": codes.url, "auth": auth, "batch_size": 1, "workers": 2, "lease_seconds": 4}
    project.configure(celery={"broker": broker, "marking_steps": 3}, marking=marking | {"rate_rps": RATE})
    # With a budget each, three runs would send two and a half times this.
    codes.registry.limit = RateLimit(RATE * 6, 5)
    added = []

    def feed():
        if codes.count().get("NEW", 0) < 20:
            added.extend(codes.add(make_codes(10, len(added))))

    project.declare(catalog={"cron": YEARLY_CRON})
    gate = threading.Event()

    def answer(request):
        gate.wait(240 * (request.page == 2))
        return {"items": make_records({1: "AB", 2: "C"}.get(request.page, ""))}

    supplier.answer = answer
    with ExitStack() as stack:
        workers = [stack.enter_context(start_worker(project, name)) for name in ("first", "second")]
        stack.enter_context(project.keep_running("daemon"))
        checking = (
            "SELECT DISTINCT run_id FROM dagster.event_logs JOIN dagster.runs USING (run_id) "
            "WHERE pipeline_name = 'marking_new' AND event LIKE '%codes checked:%'"
        )
        wait_for(lambda: feed() or len(project.column(checking)) == 3, 240)
        assert {find_worker(project, workers, run_id) for run_id in project.column(checking)} == set(workers)

        (sweeping,) = wait_for(lambda: feed() or project.column("SELECT run_id FROM sweeps WHERE pages = 1"))
        kill_tree(killed := find_worker(project, workers, sweeping))
        gate.set()
        wait_for(lambda: codes.count() == {"PROCESSED": len(added)} and project.active_skus() == ["A", "B", "C"])

        assert passes_the_compose_health_check()
        (survivor,) = set(workers) - {killed}
        processes = psutil.Process(survivor.pid).children(recursive=True)
        survivor.terminate()
        assert survivor.wait(60) == 0
        assert [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []
    assert supplier.requested_pages[:3] == [1, 2, 2]
    assert project.column("SELECT count(*) FROM marking_code_history") == [len(added)]
    assert (codes.registry.counts["sign-ins"], codes.registry.counts["breaches"]) == (1, 0)
    assert PASSWORD not in project.dump() + "".join(capfd.readouterr())


def test_worker_says_what_it_lacks(project):
    assert "no `celery` block" in project.run("worker").stderr
    project.configure(celery={"broker": "${BROKER_URL}"})
    assert "needs the variable BROKER_URL" in project.run("worker").stderr
