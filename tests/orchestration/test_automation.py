import time

import pytest
from dagster import AssetKey, DagsterRunStatus

from ingestion_assets.sweeps.defs import runs
from resources.settings.source import Partition
from tests.support.supplier import Answer

NIGHTLY = {"cron": "0 2 * * *"}
PARTITION = "acme/catalog/default"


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


def test_commerce_that_needs_the_catalog_starts_after_it(project, supplier, dagster):
    project.declare(commerce=NIGHTLY | {"needs_catalog": True})
    assert dagster.sense() == dagster.tick("acme_commerce_schedule") == []
    supplier.serve("A")
    project.sweep()
    assert dagster.sense() == ["acme/commerce/default"]
