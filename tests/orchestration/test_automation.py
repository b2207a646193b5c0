import time
from datetime import UTC, datetime

import pytest
from dagster import AssetKey, DagsterRunStatus

from ingestion_assets import build_definitions
from ingestion_assets.runs.pauses import pause_source, unpause_source
from ingestion_assets.sweeps.defs import runs
from ingestion_assets.sweeps.demand import request_sweeps
from ingestion_assets.sweeps.status import read_statuses
from resources.settings.source import Partition
from tests.support.project import make_hourly_block
from tests.support.supplier import Answer, make_records

NIGHTLY = {"cron": "0 2 * * *"}
PARTITION = "acme/catalog/default"
UNATTENDED = {"dagster/sensor_name": "resume_sweeps", "ingest/scope": PARTITION}


def interrupt(project, run):
    """Leave a sweep as a killed run does."""

    def die(sweep):
        raise SystemExit

    project.supplier.serve("A", "B")
    with pytest.raises(SystemExit):
        project.sweep(holder=run.run_id, on_page=die)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [("catalog", {}, 14400), ("commerce", {}, 900), ("commerce", {"stale_threshold_seconds": 60}, 60)],
)
def test_run_config_carries_the_threshold_and_the_sweep_records_it(
    project, supplier, dagster, kind, settings, expected
):
    project.declare(**{kind: NIGHTLY | settings})
    supplier.serve()
    (request,) = dagster.tick(f"acme_{kind}_schedule")
    config = request.run_config["ops"][f"acme__{kind}"]["config"]
    assert config["stale_threshold_seconds"] == expected

    config["stale_threshold_seconds"] += 1
    dagster.materialize(f"acme_{kind}_sweep", run_config=request.run_config)
    assert project.column("SELECT stale_threshold_seconds FROM sweeps") == [expected + 1]


@pytest.mark.slow
def test_tick_skips_only_the_credentials_that_are_busy(project, supplier, dagster):
    project.declare(catalog=NIGHTLY, credentials={name: {} for name in ("held", "queued", "manual", "waiting", "free")})
    dagster.add_run(DagsterRunStatus.NOT_STARTED, partition="queued")
    dagster.add_run(DagsterRunStatus.STARTING, "__ASSET_JOB", "manual", asset_selection={AssetKey(["acme", "catalog"])})
    dagster.add_run(DagsterRunStatus.STARTING, "acme_commerce_sweep", "free")
    supplier.serve(Answer(status=429, headers={"Retry-After": "3600"}))
    project.sweep(credential="waiting")
    with project.cursors.lock(Partition("acme", "catalog", "held"), "elsewhere"):
        assert [request.partition_key for request in dagster.tick()] == ["free"]


def test_tick_starts_every_credential_that_is_free(project, dagster):
    project.declare(catalog=NIGHTLY, credentials={"moscow": {}, "ural": {}})
    assert [request.partition_key for request in dagster.tick()] == ["moscow", "ural"]


def test_sensor_starts_only_a_scheduled_partition_that_never_ran(project, supplier, dagster):
    project.declare(catalog=NIGHTLY, credentials={"old": {}, "new": {}})
    supplier.serve("A")
    project.sweep(credential="old")
    assert dagster.sense() == ["acme/catalog/new"]


@pytest.mark.slow
def test_run_that_a_crash_left_started_is_failed_and_its_sweep_resumed(project, dagster):
    run = dagster.add_run(DagsterRunStatus.STARTED)
    interrupt(project, run)
    assert dagster.sense() == [PARTITION]
    assert dagster.instance.get_run_by_id(run.run_id).is_failure


@pytest.mark.slow
def test_run_that_died_before_it_took_the_lock_blocks_only_for_a_while(project, dagster, advance_clock):
    project.declare(catalog=NIGHTLY)
    dagster.add_run(DagsterRunStatus.STARTED)
    assert dagster.sense() == []
    advance_clock(runs.SILENCE_SECONDS + 1)
    assert dagster.sense() == [PARTITION]


def test_silent_run_that_holds_its_lock_is_left_alone(project, dagster, advance_clock):
    run = dagster.add_run(DagsterRunStatus.STARTED)
    with project.cursors.lock(Partition("acme", "catalog", "default"), run.run_id):
        advance_clock(3600)
        assert dagster.sense() == []
    assert not dagster.instance.get_run_by_id(run.run_id).is_finished


@pytest.mark.slow
def test_terminated_run_stays_stopped_until_the_next_tick(project, dagster, advance_clock):
    project.declare(catalog=NIGHTLY)
    interrupt(project, dagster.add_run(DagsterRunStatus.CANCELED))
    advance_clock(3600)
    assert dagster.sense() == dagster.sense() == []
    assert project.column("SELECT state FROM sweeps") == ["cancelled"]
    assert project.cursor().page_number == 2
    assert len(dagster.tick()) == 1


@pytest.mark.slow
def test_paused_sweep_resumes_when_its_time_comes(project, supplier, dagster):
    supplier.serve(Answer(status=503, headers={"Retry-After": "3600"}))
    dagster.materialize()
    assert dagster.sense() == []
    project.end_waits()
    assert dagster.sense() == [PARTITION]


@pytest.mark.slow
def test_failures_without_progress_back_off_further_each_time(project, supplier, dagster, advance_clock):
    supplier.serve(Answer(status=500))
    dagster.materialize()
    project.sql("UPDATE dagster.runs SET end_time = :now", now=time.time() + 1000)
    assert dagster.sense() == []
    advance_clock(1000 + 15)
    assert dagster.sense() == [PARTITION]
    project.sql("UPDATE dagster.runs SET end_time = :now", now=time.time() - 15)
    assert dagster.sense() == []
    advance_clock(15)
    assert dagster.sense() == [PARTITION]


@pytest.mark.slow
def test_polling_pause_is_no_reason_to_back_off(project, supplier, dagster):
    supplier.serve(Answer(status=503, headers={"Retry-After": "3600"}))
    for _ in range(3):
        dagster.materialize()
        project.end_waits()
        assert dagster.sense() == [PARTITION]


@pytest.mark.parametrize("was_terminated", [False, True])
def test_cron_time_that_passed_during_a_pause_is_made_up_for(project, supplier, dagster, was_terminated):
    project.declare(catalog=make_hourly_block())
    supplier.serve("A")
    project.sweep()
    if was_terminated:
        interrupt(project, dagster.add_run(DagsterRunStatus.CANCELED))
    assert dagster.sense() == []
    pause_source(project.engine, "acme")
    project.age("1 hour")
    project.sql("UPDATE dagster.runs SET create_timestamp = create_timestamp - interval '1 hour'")
    assert dagster.sense() == []
    unpause_source(project.engine, "acme")
    assert dagster.sense() == [PARTITION]
    project.sweep()
    assert dagster.sense() == []


@pytest.mark.slow
def test_run_that_was_queued_behind_the_sweep_that_it_wanted_sweeps_nothing(project, supplier, dagster):
    supplier.serve("A")
    project.sweep()
    project.sql("UPDATE sweep SET finished_at = now() + interval '1 minute'")
    assert dagster.materialize(tags=UNATTENDED).success
    assert project.column("SELECT count(*) FROM sweeps") == [1]


@pytest.mark.slow
def test_materialize_all_gives_each_supplier_a_run_and_sweeps_it_once(project, supplier, dagster):
    names = ["acme", "bolt", "crux"]
    for name in names:
        project.declare(name, catalog={"path": f"/{name}"})
    launched = []

    def answer(request):
        if request.path == "/acme" and not launched:  # While the first supplier is slow, the sensor ticks.
            launched.extend(dagster.sense())
            project.sweep(source="bolt")
        return {"items": make_records("A" * (request.page == 1))}

    supplier.answer = answer
    job, assets = build_definitions().resolve_implicit_global_asset_job_def(), [AssetKey([n, "catalog"]) for n in names]
    result = job.execute_in_process(
        instance=dagster.instance, partition_key="default", asset_selection=assets, raise_on_error=False
    )
    assert launched == ["bolt/catalog/default", "crux/catalog/default"]
    assert project.sql("SELECT source, run_id = 'test' FROM sweeps ORDER BY 1") == [(n, n == "bolt") for n in names]
    assert len(result.get_asset_materialization_events()) == 3
    assert dagster.sense() == []


def test_sweep_that_a_killed_run_never_reached_is_started(project, dagster):
    project.declare(commerce={"needs_catalog": True})
    project.supplier.serve("A")
    project.sweep()
    both = {AssetKey(["acme", "catalog"]), AssetKey(["acme", "commerce"])}
    dagster.add_run(DagsterRunStatus.FAILURE, "__ASSET_JOB", asset_selection=both)
    request_sweeps(project.engine, project.config.partitions, datetime.now(UTC))
    assert dagster.sense() == [PARTITION]
    project.sweep()
    assert dagster.sense() == ["acme/commerce/default"]


def test_run_whose_sweep_ended_while_the_sensor_looked_is_not_failed(project, dagster):
    run = dagster.add_run(DagsterRunStatus.STARTED)
    interrupt(project, run)
    torn = read_statuses(project.engine, project.config)  # The sweep is from before its end, and the lock from after.
    project.sweep(holder=run.run_id)
    assert runs.find_busy_partitions(dagster.instance, project.engine, project.config, torn)
    assert not dagster.instance.get_run_by_id(run.run_id).is_finished


@pytest.mark.slow
def test_partition_that_goes_stale_while_it_waits_is_shown_as_failed(project, supplier, dagster):
    project.declare(catalog=make_hourly_block())
    dagster.sense()
    supplier.serve(Answer(status=429, headers={"Retry-After": "3600"}))
    assert dagster.materialize(tags=UNATTENDED).success
    assert dagster.sense() == []
    project.age("1 day")
    assert dagster.sense() == [PARTITION]
    assert not dagster.materialize(tags=UNATTENDED).success
    assert (dagster.get_partition_status(), dagster.sense(), len(supplier.requests)) == ("FAILED", [], 1)
    project.sql("UPDATE sweep SET not_before = now()")
    assert dagster.sense() == [PARTITION]


@pytest.mark.slow
@pytest.mark.parametrize("status", [401, 500])
def test_run_that_sweeps_nothing_leaves_a_failed_partition_failed(project, supplier, dagster, status):
    supplier.serve("A")
    dagster.materialize()
    supplier.serve(Answer(status=status))
    dagster.materialize()
    supplier.serve(Answer(status=429, headers={"Retry-After": "3600"}))
    dagster.materialize(tags=UNATTENDED)
    assert dagster.get_partition_status() == "FAILED"


@pytest.mark.parametrize(("catalog", "when"), [({}, "when it is launched."), (NIGHTLY, "at its schedule's next tick")])
def test_terminated_sweep_says_what_will_resume_it(project, dagster, catalog, when):
    project.declare(catalog=catalog)
    interrupt(project, dagster.add_run(DagsterRunStatus.CANCELED))
    dagster.sense()
    assert f"from page 2 {when}" in project.column("SELECT message FROM sweeps")[0]


def test_terminated_sweep_that_is_overdue_waits_until_it_is_asked_for_again(project, dagster):
    project.declare(catalog=make_hourly_block())
    dagster.sense()
    project.age("1 day")
    interrupt(project, dagster.add_run(DagsterRunStatus.CANCELED))
    assert dagster.sense() == []
    stopped_at = project.column("SELECT updated_at FROM sweeps")
    assert (dagster.sense(), project.column("SELECT updated_at FROM sweeps")) == ([], stopped_at)
    request_sweeps(project.engine, project.config.partitions[:1], datetime.now(UTC))
    assert dagster.sense() == [PARTITION]


def test_commerce_that_needs_the_catalog_starts_after_it(project, supplier, dagster):
    project.declare(commerce=NIGHTLY | {"needs_catalog": True})
    assert dagster.sense() == dagster.tick("acme_commerce_schedule") == []
    supplier.serve("A")
    project.sweep()
    assert dagster.sense() == ["acme/commerce/default"]
