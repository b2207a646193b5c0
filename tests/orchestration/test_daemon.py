"""The real UI and daemon."""

import shutil
import signal
import sys
import threading

import psutil
import pytest

from resources.packaged import PACKAGED_FILES
from tests.support.codes import make_codes
from tests.support.project import INGEST, YEARLY_CRON, wait_for
from tests.support.supplier import make_records
from tests.support.ui import run_ui

pytestmark = pytest.mark.slow

YEARLY = {"cron": YEARLY_CRON}


def serve_with_a_gate(supplier):
    """Page 2 is not answered until the gate opens."""
    gate = threading.Event()

    def answer(request):
        if request.page == 2:
            gate.wait(240)
        return {"items": make_records({1: "AB", 2: "C"}.get(request.page, ""))}

    supplier.answer = answer
    return gate


def wait_for_page_one(project, credential):
    running = "SELECT run_id FROM sweeps WHERE credential = :credential AND state = 'running' AND pages = 1"
    return wait_for(lambda: project.column(running, credential=credential))[0]


def count_complete(project):
    return project.column("SELECT count(*) FROM sweeps WHERE state = 'complete'")[0]


def test_up_alone_finishes_the_sweep_and_the_codes_after_everything_was_killed(project, supplier, codes):
    marking = {"base_url": codes.url, "auth": {"type": "token", "token": "demo-secret"}, "lease_seconds": 4}
    project.configure(marking=marking | {"rate_rps": 0.5, "batch_size": 1})
    codes.configure(batch_size=1)
    codes.add(make_codes(100))
    project.declare(catalog=YEARLY)
    (project.folder / "resources.py").write_text("raise SystemExit('the user has a module of the same name')")
    gate = serve_with_a_gate(supplier)
    with run_ui(INGEST, "up") as ui:
        killed = wait_for_page_one(project, "default")
        listeners = [c for p in ui.list_processes() for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
        assert {listener.laddr.ip for listener in listeners} == {"127.0.0.1"}
        wait_for(lambda: {"PROCESSED", "PROCESSING"} <= codes.count().keys())
        ui.signal_all(signal.SIGKILL)
    gate.set()
    project.configure(marking=marking)
    project.sql("DELETE FROM request_budget")  # The slow rate would bind for another minute.

    with run_ui(INGEST, "up") as ui:
        wait_for(lambda: count_complete(project))
        assert ui.get_status(killed) == "FAILURE"
        assert supplier.requested_pages == [1, 2, 2, 3]
        wait_for(lambda: codes.count() == {"PROCESSED": 100})
        assert project.column("SELECT count(*) FROM marking_code_history") == [100]

        processes = ui.list_processes()
        ui.process.terminate()
        assert ui.process.wait(60) == 0
        assert [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []


def test_terminate_reload_and_backfill(project, supplier):
    project.declare(credentials={"a": {}, "b": {}})
    project.declare("leaving")
    supplier.serve("Z")
    project.sweep(source="leaving")
    gate = serve_with_a_gate(supplier)
    with run_ui(INGEST, "up") as ui:
        terminated, surviving = ui.materialize("acme/catalog", "a"), ui.materialize("acme/catalog", "b")
        wait_for_page_one(project, "a"), wait_for_page_one(project, "b")
        ui.terminate(terminated)
        wait_for(lambda: project.sql("SELECT 1 FROM sweeps WHERE state = 'cancelled'"))
        assert ui.get_status(terminated) == "CANCELED"

        del project.sources["leaving"]
        project.declare(credentials={"a": {}, "b": {}, "c": {}})
        ui.reload()
        partitioned = {asset: keys for asset, keys in ui.list_assets().items() if keys}
        assert partitioned == {"acme/catalog": ["a", "b", "c"], "acme/commerce": ["a", "b", "c"]}
        gate.set()
        wait_for(lambda: ui.get_status(surviving) == "SUCCESS")
        assert project.column("SELECT count(*) FROM dagster.runs WHERE partition IS NOT NULL") == [2]
        assert project.column("SELECT sku FROM product_history WHERE source = 'leaving'") == ["Z"]

        ui.backfill("acme/catalog", ["a", "b", "c"])
        wait_for(lambda: count_complete(project) == 5)
        assert project.column("SELECT resumed_from FROM sweeps WHERE credential = 'a'") == [2]


def test_bare_dagster_dev_materializes_the_demo(tmp_path):
    for name in ("dagster.yaml", "workspace.yaml"):
        shutil.copy(PACKAGED_FILES / name, tmp_path)
    with run_ui(sys.executable, "-m", "dagster", "dev") as ui:
        assert all(asset.startswith("demo_") for asset in ui.list_assets() if asset.endswith("/catalog"))
        materialized = "{ assetNodes { assetMaterializations(limit: 1) { partition } } }"
        assert wait_for(lambda: any(node["assetMaterializations"] for node in ui.ask(materialized)))


def test_five_catalogs_leave_room_for_commerce_and_a_manual_run_and_offers_follow(project, supplier):
    for name in "abcde":
        project.declare(name, catalog=YEARLY)
    project.declare("manual", catalog={"path": "/quick"})
    gate = threading.Event()

    def answer(request):
        if request.path == "/products":
            gate.wait(240)
        return {"items": make_records("A" * (request.page == 1))}

    supplier.answer = answer
    with run_ui(INGEST, "up") as ui:
        wait_for(lambda: len(supplier.requests) == 5)
        project.declare("a", catalog=YEARLY, commerce=YEARLY)
        ui.reload()
        ui.materialize("manual/catalog", "default")
        wait_for(lambda: count_complete(project) == 2)
        assert project.column("SELECT count(*) FROM sweeps WHERE state = 'running'") == [5]
        followed = (
            "SELECT DISTINCT asset_key FROM dagster.event_logs WHERE dagster_event_type = 'ASSET_MATERIALIZATION'"
        )
        wait_for(lambda: {'["offers"]', '["price_changes"]'} <= set(project.column(followed)))
    gate.set()
