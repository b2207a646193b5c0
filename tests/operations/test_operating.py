import signal
import threading
import time
from decimal import Decimal

import pytest
from dagster import DagsterRunStatus

from ingestion_assets.marking.queue import Queue
from ingestion_assets.operations import retention
from ingestion_assets.runs import defs as runs
from ingestion_assets.runs.pauses import pause_codes, pause_source
from resources.errors import LockLostError
from resources.threads import run_in_background
from tests.support.codes import RETIRED, make_codes
from tests.support.project import wait_for
from tests.support.supplier import Answer, make_records

pytestmark = pytest.mark.slow

PARTITION = "acme/catalog/default"


@pytest.fixture
def gate(supplier):
    """Page 2 of 4 is not answered until this is set."""
    gate = threading.Event()

    def answer(request):
        if request.page == 2:
            gate.wait(240)
        return {"items": make_records(f"P{request.page}" for _ in range(request.page <= 4)), "total": 4}

    supplier.answer = answer
    yield gate
    gate.set()


def wait_for_page_two(project):
    wait_for(lambda: project.sql("SELECT 1 FROM sweeps WHERE pages = 1 AND waiting_for IS NOT NULL"))


def test_progress_shows_live_and_signals_show_the_stacks(project, gate):
    project.declare(catalog={"cursor": {"kind": "page_offset", "param": "page", "total": "total"}})
    with project.start("sweep", "acme") as sweep:
        wait_for_page_two(project)
        sweep.send_signal(signal.SIGUSR1)
        status = project.run("status").stdout
        assert sweep.poll() is None
        sweep.terminate()
        output = sweep.communicate(timeout=60)[0]
    for part in ("1 page, 1 of about 4 records", "a second; ETA", "The supplier has not answered yet."):
        assert part in status
    assert output.count("in _sweep_pages") == 2
    assert project.cursor().page_number == 2


def test_a_sweep_that_saves_nothing_is_ended_and_resumed(project, dagster, gate, advance_clock):
    run = dagster.add_run(DagsterRunStatus.STARTED)
    stuck = run_in_background(lambda: project.sweep(holder=run.run_id))
    wait_for_page_two(project)
    project.age("29 minutes")
    assert dagster.sense() == []
    assert project.column("SELECT state FROM sweeps") == ["running"]

    project.age("2 minutes")
    dagster.sense()
    assert isinstance(stuck.exception(60), LockLostError)
    assert dagster.instance.get_run_by_id(run.run_id).is_failure
    assert "saved no page in 30 min" in project.column("SELECT message FROM sweeps WHERE state = 'failed'")[0]
    advance_clock(60)
    assert dagster.sense() == [PARTITION]
    gate.set()
    assert project.sweep().resumed_from == 2


def test_a_pause_stops_a_running_sweep_and_every_way_to_start_one(project, dagster, gate, monkeypatch):
    monkeypatch.setattr(runs, "_PROGRESS_INTERVAL_SECONDS", 0)
    project.declare(catalog={"cron": "0 2 * * *"})
    run_in_background(lambda: (wait_for_page_two(project), pause_source(project.engine, "acme")))
    result = dagster.materialize()
    assert result.success
    assert not result.get_asset_materialization_events()
    assert project.sql("SELECT state, pages FROM sweeps") == [("paused", 1)]
    assert dagster.sense() == dagster.tick() == []
    assert not dagster.materialize().success
    assert "ingest unpause acme" in project.run("sweep", "acme").stderr

    assert dagster.launch("unpause_source", source="acme").success
    assert dagster.sense() == [PARTITION]
    assert project.run("pause", "acme").stdout.startswith("Paused acme.")
    assert "Did you mean `acme`?" in project.run("unpause", "acmee").stderr
    assert dagster.sense() == []


def test_paused_codes_are_imported_but_not_checked(project, codes, dagster):
    assert dagster.launch("pause_codes").success
    project.sql("INSERT INTO marking_inbox (code) VALUES (:code)", code=make_codes(1)[0])
    assert dagster.evaluate_sensor("import_arriving_codes").run_requests
    assert "ingest codes unpause" in project.run("codes", "check").stderr
    assert not dagster.evaluate_sensor("check_new_codes").run_requests
    assert codes.count() == {"NEW": 1}
    project.run("codes", "unpause")
    assert dagster.evaluate_sensor("check_new_codes").run_requests


def test_a_pause_stops_a_running_flow_and_frees_its_batches(project, codes, dagster, monkeypatch):
    monkeypatch.setattr(runs, "_PROGRESS_INTERVAL_SECONDS", 0)
    codes.configure(batch_size=1, workers=1, rate_rps=2)
    codes.add(make_codes(200))
    claim = Queue.claim  # The pause finds a claim under way.
    monkeypatch.setattr(Queue, "claim", lambda *arguments: (claim(*arguments), time.sleep(0.7))[0])
    run_in_background(lambda: (wait_for(lambda: "PROCESSED" in codes.count()), pause_codes(project.engine)))
    result = dagster.launch("marking_new")
    assert result.success
    assert not result.get_asset_materialization_events()
    assert set(codes.count()) == {"NEW", "PROCESSED"}


def offer(sku, price, net=None):
    return {"art": sku, "price": price, "net": net}


def test_replay_stores_what_a_corrected_mapping_reads_and_overwrites_nothing_newer(project, supplier, dagster):
    cursor = {"kind": "revision", "param": "since", "revision": "revision"}
    project.declare(commerce={"cursor": cursor})
    sweeps = (
        [offer("old", 1), offer("mended", {}, 2), offer("twice", {}, 3)],
        [offer("old", {}, 10.5), offer("new", {}, 20), offer("mended", 7), offer("twice", [], {})],
    )
    for revision, page in enumerate(sweeps, 1):
        supplier.answer = lambda request, revision=revision, page=page: {
            "items": [] if request.params.get("since") == str(revision) else page,
            "revision": revision,
        }
        project.sweep("commerce")
    project.declare(commerce={"cursor": cursor, "fields": {"sku": "art", "price": "net"}})
    supplier.requests.clear()

    assert dagster.launch("replay_quarantine", source="acme", kind="commerce").success

    assert project.sql("SELECT sku, amount FROM prices ORDER BY 1") == [
        ("mended", 7),
        ("new", 20),
        ("old", Decimal("10.5")),
    ]
    assert project.column("SELECT amount FROM price_history WHERE sku = 'old' ORDER BY valid_from") == [
        1,
        Decimal("10.5"),
    ]
    assert project.column("SELECT sku FROM quarantine") == ["twice", "twice"]
    assert project.column("SELECT quarantined FROM sweeps ORDER BY sweep_id") == [1, 1]
    assert supplier.requests == []
    assert (
        "0 records left quarantine, and 1 are still bad" in project.run("replay", "acme", "--kind", "commerce").stdout
    )


def test_replay_refuses_in_mid_sweep(project, supplier, dagster):
    supplier.serve(["A", {}], Answer(status=500))
    dagster.materialize()
    assert "has an unfinished sweep" in project.run("replay", "acme").stderr


def test_retention_deletes_only_what_is_old_and_not_needed(project, supplier, dagster, monkeypatch):
    monkeypatch.setattr(retention, "PAGES_PER_BATCH", 1)
    bad = [[{"note": f"{number:0500}"}, f"P{number}"] for number in range(60)]
    supplier.serve(*bad)
    first = dagster.materialize().run_id
    supplier.serve([{"art": "P0", "title": "Renamed"}, {}], *(page[1:] for page in bad[1:]))
    last = dagster.materialize().run_id
    foreign = dagster.add_run(DagsterRunStatus.SUCCESS).run_id
    project.sql(
        "UPDATE dagster.runs SET run_body = replace(run_body, 'acme_catalog_sweep', 'theirs') WHERE run_id = :id",
        id=foreign,
    )
    young = dagster.launch("prune_old_records")
    assert young.output_for_node("prune_old_records") == "Deleted 0 quarantined records, 0 sweep records, 0 runs."

    project.age("1 year")
    project.sql("UPDATE quarantined_record SET last_seen_at = last_seen_at - interval '1 year'")
    project.sql("UPDATE product_version SET valid_to = valid_to - interval '1 year'")
    project.sql("UPDATE dagster.runs SET create_timestamp = create_timestamp - interval '1 year'")
    result = dagster.launch("prune_old_records")

    assert result.output_for_node("prune_old_records") == "Deleted 60 quarantined records, 1 sweep records, 2 runs."
    assert set(dagster.instance.get_run_ids()) == {last, foreign, result.run_id} - {first}
    assert project.column("SELECT count(*) FROM product_history WHERE sku = 'P0'") == [2]


def test_history_goes_only_past_a_limit_that_the_user_sets(project, codes):
    project.configure(retention={"history_days": 30})
    codes.configure()
    (code,) = codes.add(make_codes(1))
    codes.check()
    codes.states[code] = RETIRED
    codes.pass_time()
    codes.check()
    project.sql("UPDATE marking_state SET valid_from = valid_from - interval '1 year'")
    assert "1 history rows" in project.run("prune").stdout
    assert codes.list_history(code) == ["RETIRED"]
