import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from dagster import AssetKey

from ingestion_assets import build_definitions
from ingestion_assets.operations.problems.overview import read_overview
from ingestion_assets.runs.lateness import find_due_time
from ingestion_assets.runs.pauses import pause_codes, pause_source, unpause_codes, unpause_source
from ingestion_assets.sweeps.status import watch
from tests.support.codes import make_codes
from tests.support.project import make_hourly_block
from tests.support.supplier import Answer

HOURLY = {"cron": "0 * * * *"}


def list_stale(project):
    return read_overview(project.engine, project.config).list_stale()


@pytest.mark.slow
def test_each_partition_is_judged_by_its_own_threshold_and_named_by_the_check(project, supplier, dagster):
    project.declare(credentials={"a": {}, "b": {}}, catalog=make_hourly_block(), commerce=make_hourly_block())
    project.declare("manual")
    assert {key: check.passed for key, check in dagster.watch().items()} == {
        "acme/catalog": True,
        "acme/commerce": True,
        "manual/catalog": True,
        "manual/commerce": True,
    }

    project.age("3 hours")
    supplier.serve("A")
    project.sweep("commerce", credential="a")
    ((key, check),) = dagster.watch().items()

    assert (key, check.passed) == ("acme/commerce", False)
    assert check.description.startswith("acme/commerce/b is stale. It is 2 h late (the threshold is 15 min).")
    assert check.metadata["stale"].value == "b"
    status = project.run("status", "--json")
    assert status.returncode == 1
    assert [(p["kind"], p["credential"]) for p in json.loads(status.stdout)["partitions"] if p["stale"]] == [
        ("commerce", "b")
    ]
    assert dagster.watch() == {}


@pytest.mark.slow
def test_a_failed_run_does_not_hide_a_failed_check(project, supplier, dagster):
    project.declare(catalog=HOURLY)
    dagster.watch()
    project.age("1 day")
    dagster.watch()
    supplier.serve(Answer(status=500))
    assert not dagster.materialize().success
    assert not dagster.get_check("freshness").passed


@pytest.mark.slow
def test_a_manual_run_does_not_change_the_threshold(project, supplier, dagster):
    project.declare(catalog=HOURLY)
    dagster.watch()
    supplier.serve("A")
    project.sweep(stale_threshold_seconds=10**9)
    project.age("6 hours")
    assert list_stale(project) == ["acme/catalog/default"]


@pytest.mark.slow
def test_a_new_cron_is_not_late_for_its_own_earlier_times(project, supplier, dagster):
    project.declare(catalog={"cron": "0 0 29 2 *"})
    dagster.watch()
    project.age("10 hours")
    project.declare(catalog=HOURLY)
    assert not list_stale(project)
    dagster.watch()
    assert not list_stale(project)


@pytest.mark.slow
def test_stale_data_stays_stale_through_a_pause_a_new_cron_and_a_stopped_schedule(project, supplier, dagster):
    project.declare(catalog=HOURLY)
    dagster.watch()
    project.age("1 day")
    partition = project.config.partitions[0]
    for change in (
        lambda: pause_source(project.engine, "acme"),
        lambda: unpause_source(project.engine, "acme"),
        lambda: project.declare(catalog={"cron": "0 0 29 2 *"}),
        lambda: project.declare(catalog={"cron": "0 0 1 1 *"}),
        lambda: watch(project.engine, {partition: None}),
    ):
        change()
        dagster.watch()
        assert list_stale(project) == ["acme/catalog/default"]
    supplier.serve("A")
    project.sweep()
    assert not list_stale(project)


@pytest.mark.slow
def test_commerce_is_not_late_while_its_first_catalog_is_within_its_threshold(project, supplier, dagster):
    project.declare(catalog=HOURLY, commerce=HOURLY | {"needs_catalog": True})
    dagster.watch()
    supplier.serve("A", Answer(status=500))
    dagster.materialize()
    project.age("3 hours")
    assert list_stale(project) == []
    project.age("3 hours")
    assert list_stale(project) == ["acme/catalog/default", "acme/commerce/default"]


@pytest.mark.parametrize(
    ("cron", "zone", "completed_at", "due_at"),
    [
        ("0 2 * * *", "Europe/Moscow", "2026-06-01 22:59", "2026-06-01 23:00"),
        ("0 2 * * *", "Asia/Vladivostok", "2026-06-01 16:01", "2026-06-02 16:00"),
        ("30 2 * * *", "Europe/Berlin", "2026-03-28 02:00", "2026-03-29 01:00"),  # 02:30 does not exist that night.
        ("30 2 * * *", "Europe/Berlin", "2026-10-25 00:40", "2026-10-25 01:30"),  # Dagster takes its second pass.
        ("30 2 * * *", "Europe/Berlin", "2026-10-25 01:40", "2026-10-26 01:30"),
        ("0 * * * *", "Europe/Berlin", "2026-10-25 00:10", "2026-10-25 01:00"),
        ("0 * * * *", "Europe/Berlin", "2026-10-25 01:10", "2026-10-25 02:00"),
    ],
)
def test_due_times_follow_the_time_zone_and_daylight_saving(cron, zone, completed_at, due_at):
    completed, due = (datetime.fromisoformat(f"{text}Z") for text in (completed_at, due_at))
    assert find_due_time(cron, ZoneInfo(zone), datetime(2026, 1, 1, tzinfo=UTC), completed) == due


@pytest.mark.parametrize(
    ("cron", "hours"),
    [
        ("0 * * * *", 1),
        ("5,10 * * * *", 55 / 60),
        ("0 2 * * *", 24),
        ("0 9 * * 1-5", 72),
        ("*/5 9-17 * * 1-5", 63 + 5 / 60),
    ],
)
def test_a_scheduled_asset_has_a_policy_that_spans_its_longest_gap(project, cron, hours):
    project.declare(commerce={"cron": cron})
    graph = build_definitions().resolve_asset_graph()
    window = graph.get(AssetKey(["acme", "commerce"])).freshness_policy.fail_window.to_timedelta()
    assert window == timedelta(hours=hours, seconds=900)
    assert graph.get(AssetKey(["acme", "catalog"])).freshness_policy is None


@pytest.mark.parametrize("credentials", [1, 3])
@pytest.mark.parametrize(
    ("connector", "kind", "requests", "other_seconds"),
    [
        ("etm", "catalog", 100, 3 * 3600),  # The export job.
        ("etm", "commerce", 140_000 / 50 + 11, 0),
        ("russvet", "commerce", 150_000 / 50 + 7 * 150, 0),
        ("systeme", "commerce", 2 * 200_000 / 45, 0),
        ("iek", "catalog", 75_000 / 500, 0),
    ],
)
def test_a_supplier_at_its_real_size_and_rate_fits_its_default_threshold(
    project, connector, kind, requests, other_seconds, credentials
):
    project.sources = {"real": {"connector": connector, "credentials": {f"c{n}": {} for n in range(credentials)}}}
    project.save()
    source = project.config.sources["real"]
    seconds = credentials * requests / source.rate_rps + other_seconds
    assert 1.5 * seconds < source.get_policy(kind).stale_threshold_seconds


@pytest.mark.slow
def test_codes_are_stale_by_their_own_threshold_even_if_paused(project, codes, dagster):
    codes.configure(stale_threshold_seconds=7200)
    codes.add(make_codes(3))
    codes.pass_time("1 hour")
    assert dagster.watch()["marking/repeat"].passed
    codes.pass_time("2 hours")
    assert "is 3 h late (the threshold is 2 h)." in dagster.watch()["marking/repeat"].description
    assert project.run("status").returncode == 1

    pause_codes(project.engine)
    assert list_stale(project) == ["marking codes"]
    unpause_codes(project.engine)
    assert list_stale(project) == ["marking codes"]
    codes.check()
    assert not list_stale(project)
    codes.pass_time("2 days")
    assert list_stale(project) == ["marking codes"]


def test_codes_left_in_the_inbox_go_stale(project, codes):
    project.sql("INSERT INTO marking_inbox (code, arrived_at) VALUES ('x', now() - interval '25 hours')")
    assert list_stale(project) == ["marking codes"]
