"""Work that was due and has not been done is alerted once, whatever stopped it."""

from contextlib import suppress

import pytest

from ingestion_assets.cli.status import show_status
from ingestion_assets.operations.alerts import review_and_alert
from ingestion_assets.runs.failures import Account, find_rejected, track_failures
from ingestion_assets.runs.pauses import pause_source, unpause_source
from ingestion_assets.sweeps import demand
from ingestion_assets.sweeps.defs import sensors
from ingestion_assets.sweeps.status import read_statuses, watch
from resources.errors import SignInError, SupplierUnavailableError, SweepError
from tests.support.files import declare_file, make_list
from tests.support.project import YEARLY_CRON, make_hourly_block
from tests.support.supplier import Answer, make_skus

CATALOG, COMMERCE = "acme/catalog/default", "acme/commerce/default"


def alert(project):
    for _ in range(2):  # The second look must send nothing more.
        review_and_alert(project.engine, project.config)


def try_sweep(project, kind="catalog"):
    """As a run does it, and then a look for problems."""
    account = Account.at_supplier(project.config.sources["acme"], "default")
    with suppress(SweepError), track_failures(project.engine, f"acme/{kind}/default", account, "test") as note_success:
        project.sweep(kind)
        note_success()
    alert(project)


def schedule(project, **blocks):
    project.declare(**blocks)
    watch(project.engine, {p: project.config.get_policy(p).cron for p in project.config.partitions})


def take_down(project, supplier):
    """Until commerce is stale, which the catalog is not yet."""
    schedule(project, catalog=make_hourly_block(), commerce=make_hourly_block())
    supplier.serve("A")
    try_sweep(project), try_sweep(project, "commerce")
    project.age("2 hours")
    supplier.serve(Answer(status=500))
    try_sweep(project, "commerce"), try_sweep(project)


def test_each_bad_file_with_no_cron_is_one_alert_and_fails_status(project, webhook):
    for number in range(3):
        declare_file(project, f"Код;Что\n{number};x\n")
        demand.poll_files(project.engine, project.config, project.config.partitions)
        try_sweep(project)
        assert not show_status()
        project.age("1 day")
        alert(project)
    declare_file(project, make_list([1]))
    try_sweep(project)
    assert webhook.titles == ["Alert: the file of acme cannot be read", f"Recovered: {CATALOG} saves pages again"]
    assert show_status()


def test_supplier_with_no_cron_is_alerted_at_its_second_failure(project, supplier, webhook):
    supplier.serve(Answer(status=500))
    try_sweep(project)
    assert webhook.titles == []
    try_sweep(project), try_sweep(project)
    assert (webhook.titles, show_status(as_json=True)) == ([f"Alert: {CATALOG} is failing"], False)


def test_failure_long_before_the_next_cron_time_is_alerted_after_the_threshold(project, supplier, webhook):
    schedule(project, catalog={"cron": YEARLY_CRON})
    supplier.serve(Answer(status=500))
    try_sweep(project), try_sweep(project)
    assert webhook.titles == []
    project.sql("UPDATE failure SET first_failed_at = now() - interval '5 hours'")
    alert(project)
    assert webhook.titles == [f"Alert: {CATALOG} is failing"]


def test_sweep_that_nothing_resumes_goes_stale(project, supplier, webhook):
    supplier.serve(Answer(status=429, headers={"Retry-After": "3600"}))
    try_sweep(project)
    project.sql("UPDATE sweep SET not_before = now() - interval '5 hours'")
    alert(project)
    assert webhook.titles == [f"Alert: {CATALOG} is stale"]


def test_file_goes_stale_while_its_sensor_is_off(project, webhook, dagster, monkeypatch):
    declare_file(project, make_list([1]))
    monkeypatch.setattr(sensors, "list_switched_off", lambda instance: {"sweep_arriving_files"})
    dagster.watch()
    project.age("1 day")
    alert(project)
    assert webhook.titles == [f"Alert: {CATALOG} is stale"]
    for part in (f"Also: {COMMERCE} is stale.", "A new file has arrived.", "sweep_arriving_files"):
        assert part in webhook.messages[0]["message"]


@pytest.mark.parametrize("order", [("catalog", "commerce"), ("commerce", "catalog")])
def test_supplier_with_both_kinds_down_is_one_alert_and_one_recovery(project, supplier, webhook, order):
    take_down(project, supplier)
    project.age("1 day")
    alert(project)
    supplier.serve("A")
    try_sweep(project, order[0])
    assert webhook.titles == [f"Alert: {COMMERCE} is stale"]
    try_sweep(project, order[1])
    assert webhook.titles[1:] == [f"Recovered: {COMMERCE} is fresh again"]


@pytest.mark.parametrize("is_tried", [True, False])
def test_kind_that_outlives_the_outage_gets_its_own_alert(project, supplier, webhook, advance_clock, is_tried):
    take_down(project, supplier)
    project.age("1 day")
    alert(project)
    supplier.serve("A")
    try_sweep(project, "commerce")
    supplier.serve(Answer(status=500))
    try_sweep(project) if is_tried else advance_clock(3601)
    alert(project)
    assert webhook.titles[1:] == [f"Alert: {CATALOG} is stale", f"Recovered: {COMMERCE} is fresh again"]


def test_stale_catalog_does_not_hide_commerce_that_worked_since(project, supplier, webhook):
    schedule(project, catalog=make_hourly_block(), commerce=make_hourly_block())
    project.age("1 day")
    supplier.serve("A")
    try_sweep(project, "commerce")
    project.age("2 hours")
    alert(project)
    assert webhook.titles == [f"Alert: {CATALOG} is stale", f"Alert: {COMMERCE} is stale"]


def test_unpaused_source_gets_its_threshold_to_catch_up(project, webhook):
    schedule(project, catalog=make_hourly_block())
    pause_source(project.engine, "acme")
    project.age("10 hours")
    unpause_source(project.engine, "acme")
    alert(project)
    assert webhook.titles == []
    project.age("5 hours")
    alert(project)
    assert webhook.titles == [f"Alert: {CATALOG} is stale"]


@pytest.mark.parametrize("has_clean_sweep", [True, False])
@pytest.mark.parametrize(
    ("count", "price", "alerts"), [(2, -1, 1), (19, -1, 2), (1, "1e999999", 2), (19, "1e999999", 2)]
)
def test_quarantine_alerts_again_for_a_new_cause_or_far_more_records(
    project, supplier, webhook, has_clean_sweep, count, price, alerts
):
    for bad in [[-1], *[[]] * has_clean_sweep, [price] * count, [-1]]:
        prices = bad + [5] * (200 - len(bad))
        supplier.serve([{"art": sku, "price": each} for sku, each in zip(make_skus(200), prices, strict=True)])
        try_sweep(project, "commerce")
    assert webhook.titles == [f"Alert: {COMMERCE} failed the quarantine check"] * alerts


@pytest.mark.parametrize(
    ("error", "looks", "title"),
    [
        (SupplierUnavailableError("No route."), 3, "Alert: acme cannot be checked for new files"),
        (SignInError("Wrong password."), 1, "Alert: the credential of acme/default was rejected"),
    ],
)
def test_remote_source_is_polled_politely_and_a_failing_poll_is_alerted(
    project, webhook, monkeypatch, error, looks, title
):
    declare_file(project, make_list([1]))
    calls = []

    def look(source, partition):
        calls.append(partition)
        raise error

    monkeypatch.setattr(demand, "look", look)
    monkeypatch.setattr(demand, "find_poll_seconds", lambda source, kind: 300)
    for _ in range(6):
        demand.poll_files(project.engine, project.config, project.config.partitions)
        project.age("151 seconds")
    alert(project)
    assert (len(calls), webhook.titles) == (looks, [title])

    monkeypatch.setattr(demand, "look", lambda source, partition: None)
    declare_file(project, credentials={"default": {"password": "new"}})
    demand.poll_files(project.engine, project.config, project.config.partitions)
    alert(project)
    assert webhook.titles[1].startswith("Recovered: ")
    assert not find_rejected(project.engine, project.config)


def test_next_sweep_is_described_as_it_is(project):
    def describe():
        return read_statuses(project.engine, project.config)[project.config.partitions[0]].describe_next()

    assert describe() == "not scheduled"
    schedule(project, catalog=make_hourly_block())
    assert describe().startswith("in ")
    watch(project.engine, {project.config.partitions[0]: None})
    assert describe() == "its schedule is off"
    declare_file(project)
    assert describe() == "when a file arrives"
