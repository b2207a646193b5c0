from contextlib import closing

import pytest
from dagster import AssetKey

from ingestion_assets import build_definitions
from ingestion_assets.operations.alerts import read_shared_outbox, review_and_alert
from ingestion_assets.operations.problems.rules.records import QUARANTINE_SETTLE_SECONDS
from ingestion_assets.runs.pauses import pause_source
from ingestion_assets.sweeps.status import watch
from tests.support.codes import make_codes
from tests.support.project import make_hourly_block
from tests.support.supplier import Answer, make_skus
from tests.support.webhook import Webhook

HOURLY = {"cron": "0 * * * *"}
STALE = "Alert: acme/catalog/default is stale"
FRESH = "Recovered: acme/catalog/default is fresh again"


def alert(project):
    """Twice, since the second look must send nothing more."""
    review_and_alert(project.engine, project.config)
    review_and_alert(project.engine, project.config)


def make_stale(project, catalog=HOURLY):
    project.declare(catalog=catalog)
    watch(
        project.engine,
        {partition: project.config.get_policy(partition).cron for partition in project.config.partitions},
    )
    project.age("1 day")


@pytest.mark.slow
def test_one_alert_with_the_last_error_and_one_recovery(project, supplier, webhook, dagster):
    make_stale(project, make_hourly_block())
    supplier.serve("A", Answer("<a href=x>@channel</a> [pay](http://evil.example)", 500))
    for _ in range(2):
        dagster.materialize()
        dagster.watch()
    supplier.serve("A")
    dagster.materialize()
    dagster.watch()
    alert(project)

    assert webhook.titles == [STALE, FRESH]
    body = webhook.messages[0]["message"]
    assert "It is 23 h late (the threshold is 4 h). No sweep has ever completed." in body
    assert "Last error: acme/catalog/default, page 2" in body
    assert "https://ui.example/assets/acme/catalog?view=checks&checkDetail=freshness\n" in body
    assert "channel" in body
    assert not any(markup in body for markup in ("@channel", "<a", "]("))


@pytest.mark.parametrize(("remind", "reminders"), [(False, 0), (True, 1)])
def test_the_daily_reminder_is_optional(project, webhook, advance_clock, remind, reminders):
    project.configure(remind_daily=remind)
    make_stale(project)
    for hours in (0, 23, 2, 2):
        advance_clock(hours * 3600)
        alert(project)
    assert webhook.titles == [STALE] + ["Reminder: acme/catalog/default is stale"] * reminders


@pytest.mark.slow
def test_a_failed_delivery_is_kept_and_retried_in_order_and_holds_up_no_other(
    project, supplier, webhook, advance_clock
):
    with closing(Webhook()) as other:
        project.configure(alerts=[webhook.alert_url, other.alert_url])
        webhook.is_down = True
        make_stale(project)
        alert(project)
        supplier.serve("A")
        project.sweep()
        alert(project)
        assert other.titles == [STALE, FRESH]
        assert "Messages kept for another try: 2. Alert URL 1: " in project.run("status").stdout
        assert "hook-secret-path" not in project.dump()

        webhook.is_down = False
        advance_clock(600)
        alert(project)
        assert webhook.titles == other.titles == [STALE, FRESH]
    assert "kept" not in project.run("status").stdout


def test_a_backoff_that_ends_in_mid_round_lets_no_message_overtake(project, supplier, webhook, advance_clock):
    webhook.is_down = True
    make_stale(project)
    alert(project)
    supplier.serve("A")
    project.sweep()
    webhook.is_down = False
    with closing(Webhook()) as slow:
        slow.answer = lambda request: advance_clock(600) or {}
        project.configure(alerts=[webhook.alert_url, slow.alert_url])
        alert(project)
    assert webhook.titles == [STALE, FRESH]


def test_messages_for_a_url_that_was_removed_are_dropped(project, webhook):
    webhook.is_down = True
    make_stale(project)
    alert(project)
    assert read_shared_outbox(project.engine).describe_undelivered()
    project.configure(alerts=[])
    alert(project)
    assert not read_shared_outbox(project.engine).pending


@pytest.mark.slow
def test_the_sensor_follows_the_config_without_a_reload(project, webhook, dagster):
    project.configure(alerts=[])
    make_stale(project)
    loaded = build_definitions()
    project.configure(alerts=[webhook.alert_url])
    dagster.evaluate_sensor("watch_freshness", definitions=loaded)
    project.config_path.write_text("a mistake")
    dagster.evaluate_sensor("watch_freshness", definitions=loaded)
    assert webhook.titles == [STALE]


def test_a_new_cron_claims_no_recovery(project, webhook):
    make_stale(project)
    alert(project)
    watch(project.engine, dict.fromkeys(project.config.partitions[:1], "30 * * * *"))
    alert(project)
    assert webhook.titles == [STALE]


@pytest.mark.slow
def test_one_failed_code_does_not_hide_a_mass_failure(project, webhook, codes):
    added = codes.add(make_codes(50))
    for failing in (added[:1], added):
        codes.states = {code: {"status": None} for code in failing}
        codes.pass_time()
        codes.check()
        alert(project)
    title = "Alert: marking codes failed the failed_codes check"
    assert webhook.titles == [title, f"{title} in bulk"]


@pytest.mark.slow
def test_a_url_that_is_set_later_gets_the_open_incident(project, webhook, monkeypatch):
    project.configure(alerts=[])
    make_stale(project)
    alert(project)
    project.configure(alerts="${ALERT_URL}")
    alert(project)
    assert "ALERT_URL is not set" in project.run("status").stdout
    monkeypatch.setenv("ALERT_URL", webhook.alert_url)
    alert(project)
    assert webhook.titles == [STALE]


def test_a_pause_closes_the_incident_without_claiming_a_recovery(project, webhook):
    make_stale(project)
    alert(project)
    pause_source(project.engine, "acme")
    alert(project)
    assert webhook.titles == [STALE, "Closed: acme/catalog/default is stale"]


@pytest.mark.slow
def test_a_rejected_credential_is_one_incident_across_kinds_and_other_errors(project, supplier, webhook, dagster):
    project.declare(auth={"type": "bearer"}, credentials={"main": {"token": "very-secret-token"}})
    for job, status in (("catalog", 401), ("catalog", 500), ("commerce", 403)):
        supplier.serve(Answer("very-secret-token is bad", status))
        dagster.materialize(f"acme_{job}_sweep", "main")
        alert(project)
    assert webhook.titles == ["Alert: the credential of acme/main was rejected"]
    assert "very-secret-token" not in str(webhook.messages)

    supplier.serve("A")
    for job in ("catalog", "commerce"):
        dagster.materialize(f"acme_{job}_sweep", "main")
    alert(project)
    assert webhook.titles[1:] == ["Recovered: the credential of acme/main is accepted again"]


@pytest.mark.slow
def test_held_retirements_and_quarantine_alert_once_each(project, supplier, webhook, advance_clock):
    for page in (make_skus(30), ["P0000", {}], ["P0000", {}], make_skus(30)):
        supplier.serve(page)
        project.sweep()
        alert(project)
    advance_clock(QUARANTINE_SETTLE_SECONDS)
    alert(project)
    assert [title.replace(" acme/catalog/default", "") for title in webhook.titles] == [
        "Alert: acme has 29 held changes",
        "Alert: failed the quarantine check",
        "Recovered: acme has nothing held now",
        "Recovered: passes the quarantine check",
    ]


@pytest.mark.slow
def test_a_mass_price_change_alerts_and_recovers(project, supplier, webhook, dagster):
    job = build_definitions().resolve_implicit_global_asset_job_def()
    passed = []
    for price in (10, 1000, 1000, 10):
        supplier.serve([{"art": sku, "price": price} for sku in make_skus(5)])
        project.sweep("commerce")
        job.execute_in_process(instance=dagster.instance, asset_selection=[AssetKey("price_changes")])
        alert(project)
        passed.append(dagster.get_check("mass_price_change", "price_changes").passed)
    assert passed == [True, False, False, True]
    assert webhook.titles == ["Alert: acme has 5 held changes", "Recovered: acme has nothing held now"]


@pytest.mark.slow
def test_vanishing_codes_and_a_rejected_token_alert(project, webhook, codes, dagster):
    added = codes.add(make_codes(50))
    codes.check()
    codes.states = dict.fromkeys(added)
    codes.pass_time()
    codes.check()
    codes.configure(auth={"type": "token", "token": "expired-token"})
    codes.add(make_codes(1, 100))
    assert not dagster.launch("marking_new").success
    alert(project)
    assert webhook.titles == [
        "Alert: marking codes are vanishing from the registry",
        "Alert: the credential of the marking registry was rejected",
    ]


@pytest.mark.slow
def test_alerts_test_reports_each_url_and_shows_none(project, webhook):
    with closing(Webhook()) as broken:
        broken.is_down = True
        project.configure(alerts=[webhook.alert_url, broken.alert_url, "nonsense-secret"])
        result = project.run("alerts", "test")
    assert result.returncode == 1
    assert webhook.titles == ["Test alert"]
    sent, refused, mistyped = result.stdout.splitlines()
    assert sent == "Alert URL 1: sent."
    assert "not sent" in refused
    assert "500" in refused
    assert "not an Apprise URL" in mistyped
    assert "secret" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda project: pause_source(project.engine, "acme", "night shift"), "Paused by night shift since "),
        (lambda project: watch(project.engine, {project.config.partitions[0]: None}), "Its schedule was switched off."),
        (lambda project: project.declare(), "Its cron was taken out of the config."),
        (lambda project: project.declare(credentials={"other": {}}), "It was taken out of the config."),
        (
            lambda project: project.declare(catalog=HOURLY | {"stale_threshold_seconds": 10**6}),
            "Its stale_threshold_seconds was raised.",
        ),
    ],
)
def test_a_closing_message_gives_the_one_reason_that_applies(project, webhook, change, reason):
    make_stale(project)
    alert(project)
    change(project)
    alert(project)
    assert webhook.titles == [STALE, "Closed: acme/catalog/default is stale"]
    assert webhook.messages[1]["message"].startswith(f"It did not recover. {reason}")
