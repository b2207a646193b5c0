"""Red means broken now, and green means well now. A red check says why, since when, and what mends it."""

import json
import re
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import dagster as dg
import pytest
from dagster._core.events import StepMaterializationData

from ingestion_assets import build_definitions
from ingestion_assets.operations.problems.model import Check, Problem, rule
from ingestion_assets.operations.problems.rules import RULES
from ingestion_assets.runs.pauses import pause_source
from tests.support.codes import make_codes
from tests.support.supplier import Answer, make_skus

pytestmark = pytest.mark.slow

HOURLY = {"cron": "0 * * * *"}
SHORTFALL = "The supplier's total is 6, but 4 records arrived."
CAVEAT = "The list has no total, so a record may have been skipped."


def launch_from_link(dagster, check):
    """Launch the job that a check links to, with the config that the link fills in."""
    url, *_ = map(urlsplit, re.findall(r"in the Launchpad]\((.*?)\)", check.description))
    job = build_definitions().resolve_job_def(url.path.split("/")[2])
    return job.execute_in_process(json.loads(parse_qs(url.query)["config"][0]), dagster.instance)


def test_a_shortfall_fails_complete_listing_and_alerts_while_a_caveat_only_shows(project, supplier, webhook, dagster):
    project.declare(credentials={"north": {}, "south": {}})
    supplier.serve("A", total=1)
    project.sweep(credential="north"), project.sweep(credential="south")
    project.sql("UPDATE sweep SET caveat = :text", text=CAVEAT)
    dagster.watch()
    check = dagster.get_check("complete_listing")
    assert (check.passed, CAVEAT in check.description, webhook.titles) == (True, True, [])

    project.sql("UPDATE sweep SET shortfall = :text WHERE sweep_id = 2", text=SHORTFALL)
    dagster.watch()
    check = dagster.get_check("complete_listing")
    assert (check.passed, check.metadata["failing"].value) == (False, "south")
    assert SHORTFALL in check.description
    assert "checkDetail=complete_listing" in webhook.messages[0]["message"]
    status = project.run("status")
    (row,) = [line for line in status.stdout.splitlines() if line.strip().startswith("acme/catalog/south  ")]
    assert (status.returncode, "records missing" in row, "complete" in row) == (1, True, False)
    assert SHORTFALL in status.stdout
    assert CAVEAT in status.stdout

    project.sweep(credential="south")
    dagster.watch()
    assert webhook.titles == [
        "Alert: acme/catalog/south has records missing",
        "Recovered: acme/catalog/south was swept with no shortfall",
    ]


def test_approval_turns_the_check_green_at_the_next_tick(project, supplier, webhook, dagster):
    supplier.serve(make_skus(100))
    project.sweep()
    supplier.serve()
    run_id = dagster.materialize().run_id
    dagster.watch()
    check = dagster.get_check("held_retirements")
    assert (check.passed, check.metadata["held"].value, check.metadata["run"].value) == (False, 100, run_id)
    assert "`ingest approve acme --hold 1`" in check.description

    assert launch_from_link(dagster, check).success
    dagster.watch()
    assert (dagster.list_red_checks(), project.active_skus()) == ([], [])
    assert webhook.titles[1:] == ["Recovered: the held changes of acme were approved"]


def test_replay_with_only_a_source_covers_its_kinds_and_turns_the_checks_green(project, supplier, webhook, dagster):
    supplier.serve([{"code": "A", "price": 1}])
    dagster.materialize(), dagster.materialize("acme_commerce_sweep")
    dagster.watch()
    assert dagster.list_red_checks() == ["acme/catalog:quarantine", "acme/commerce:quarantine"]

    project.declare(catalog={"fields": {"sku": "code"}}, commerce={"fields": {"sku": "code", "price": "price"}})
    assert dagster.launch("replay_quarantine", source="acme").success
    dagster.watch()
    assert dagster.list_red_checks() == []
    assert project.sql("SELECT sku, amount FROM products JOIN prices USING (sku)") == [("A", 1)]
    assert [title.partition(":")[0] for title in webhook.titles] == ["Alert", "Alert", "Recovered", "Recovered"]


def test_a_quarantine_that_fills_and_empties_is_one_alert_and_its_check_follows_it(project, supplier, webhook, dagster):
    for page in (["A", {}], ["A"]) * 3:
        supplier.serve(page)
        project.sweep()
        dagster.watch()
        assert dagster.get_check("quarantine").passed == (page == ["A"])
    assert webhook.titles == ["Alert: acme/catalog/default failed the quarantine check"]


def test_a_suppliers_outage_reddens_one_check_with_its_reason_and_its_run(project, supplier, dagster):
    project.declare(catalog=HOURLY)
    supplier.serve(Answer({"error": "Сервис"}, 503))
    run_id = dagster.materialize().run_id

    assert dagster.list_red_checks() == ["acme/catalog:run_errors"]
    check = dagster.get_check("run_errors")
    for part in ("Since 20", "Last error: ", "503", "Сервис", "materialize the partition"):
        assert part in check.description
    assert check.metadata["run"].value == run_id
    supplier.serve("A")
    dagster.materialize()
    assert dagster.list_red_checks() == []


def test_a_failed_credential_stays_shown_when_another_is_materialized_later(project, supplier, dagster):
    project.declare(credentials={"good": {}, "wrong": {}})
    supplier.serve(Answer(status=401))
    dagster.materialize(partition="wrong")
    dagster.watch()
    later = dagster.add_run(
        dg.DagsterRunStatus.SUCCESS, "prune_old_records"
    )  # It planned its checks before the other did.
    event = dg.DagsterEvent(
        "ASSET_MATERIALIZATION",
        later.job_name,
        event_specific_data=StepMaterializationData(dg.AssetMaterialization(["acme", "catalog"], partition="good")),
    )
    dagster.instance.report_dagster_event(event, later.run_id)
    assert not dagster.is_check_shown("run_errors")

    dagster.watch()
    assert dagster.is_check_shown("run_errors")
    assert "401" in dagster.get_check("run_errors").description
    assert dagster.evaluate_sensor("watch_freshness").asset_events == []


def test_a_pause_shows_on_an_asset_with_no_cron(project, dagster):
    pause_source(project.engine, "acme")
    assert "acme is paused" in dagster.watch()["acme/catalog"].description


def test_a_killed_run_leaves_no_check_red(project, dagster):
    run = dagster.add_run(dg.DagsterRunStatus.STARTED)
    dagster.instance.report_run_failed(run)
    assert dagster.list_red_checks()
    dagster.watch()
    assert dagster.list_red_checks() == []


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("fault", ["status", "items"])
def test_a_registry_outage_is_one_alert_and_blames_no_code(project, webhook, codes, dagster, fault, count):
    codes.add(make_codes(count))
    setattr(codes.registry, *(("outage_status", 503) if fault == "status" else ("item_error_code", 500)))
    for _ in range(3):
        assert not dagster.launch("marking_new").success
        assert dagster.list_red_checks() == ["marking/new:run_errors"]
        dagster.watch()
        assert not dagster.evaluate_sensor("check_new_codes").run_requests
        retried = launch_from_link(dagster, dagster.get_check("run_errors", "marking/new"))
        assert dagster.evaluate_sensor("check_new_codes").run_requests
    assert retried.success
    assert codes.count() == {"NEW": count}
    assert webhook.titles == ["Alert: marking codes cannot be checked: requests to the registry fail"]
    assert "marking/new?view=checks&checkDetail=run_errors" in webhook.messages[0]["message"]

    codes.registry.outage_status = codes.registry.item_error_code = None
    assert dagster.launch("marking_new").success
    dagster.watch()
    assert (codes.count(), dagster.list_red_checks()) == ({"PROCESSED": count}, [])
    assert webhook.titles[1:] == ["Recovered: marking codes are being checked again"]


def test_one_failed_run_of_the_registry_alerts_after_five_minutes(project, webhook, codes, dagster):
    codes.add(make_codes(1))
    codes.registry.outage_status = 503
    dagster.launch("marking_new")
    dagster.watch()
    assert webhook.titles == []
    project.sql("UPDATE failure SET first_failed_at = now() - interval '301 seconds'")
    dagster.watch()
    assert len(webhook.titles) == 1


def test_failed_codes_shows_and_links_to_the_flow_that_has_them(project, webhook, codes, dagster):
    codes.registry.poison = {codes.add(make_codes(5))[0]}
    run_id = dagster.launch("marking_new").run_id
    dagster.watch()
    assert dagster.list_red_checks() == ["marking/new:failed_codes"]
    assert dagster.get_check("failed_codes", "marking/new").metadata["run"].value == run_id
    assert "/assets/marking/new?view=checks&checkDetail=failed_codes" in webhook.messages[0]["message"]
    assert "Некорректный запрос" in webhook.messages[0]["message"]


def test_retry_asks_again_about_held_codes(project, codes, dagster):
    codes.states = {}
    known = codes.add(make_codes(30))
    codes.check()
    codes.states = dict.fromkeys(known)
    codes.pass_time()
    codes.check()
    dagster.watch()
    assert dagster.list_red_checks() == ["marking/repeat:vanished_codes"]
    codes.states = {}
    assert dagster.launch("retry_failed_codes").success
    assert codes.check()["checked"] == 30
    dagster.watch()
    assert dagster.list_red_checks() == []


@pytest.mark.parametrize("mend", ["drop again", "dismiss", "remove"])
@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [("коды.xlsx", b"PK\x03\x04 cut short", "коды.xlsx"), ("коды.txt", b"no code\nnor this\n", "line 1")],
)
def test_a_bad_file_fails_a_check_and_alerts_until_it_is_seen_to(
    project, webhook, codes, dagster, name, content, reason, mend
):
    codes.configure(drop_folder="drop", drop_settle_seconds=0)
    drop = project.folder / "drop"
    drop.mkdir()
    (drop / name).write_bytes(content)
    dagster.launch("marking_imported")
    (drop / "good.txt").write_text(make_codes(1)[0])
    dagster.launch("marking_imported")
    dagster.evaluate_sensor("import_arriving_codes")
    dagster.watch()
    assert dagster.list_red_checks() == ["marking/imported:failed_files"]
    check = dagster.get_check("failed_files", "marking/imported")
    for text in (check.description, webhook.messages[0]["message"]):
        assert name in text
        assert reason in text

    if mend == "drop again":
        (drop / name).write_text(make_codes(1)[0])
        dagster.launch("marking_imported")
    elif mend == "dismiss":
        launch_from_link(dagster, check)
    else:
        (drop / "failed" / name).unlink()
        dagster.evaluate_sensor("import_arriving_codes")
    dagster.watch()
    assert dagster.list_red_checks() == []
    assert [title.partition(":")[0] for title in webhook.titles] == ["Alert", "Recovered"]


def test_a_paused_stale_source_says_who_why_and_since_when_and_is_recalled_daily(
    project, supplier, webhook, dagster, advance_clock
):
    project.declare(catalog=HOURLY)
    supplier.serve("A")
    project.sweep()
    dagster.watch()
    project.age("3 days")
    dagster.watch()
    assert dagster.launch("pause_source", source="acme", by="night shift", reason="They are moving house").success
    dagster.watch()

    check = dagster.get_check("freshness")
    assert (check.passed, check.severity) == (False, dg.AssetCheckSeverity.WARN)
    for text in (check.description, " ".join(project.run("status").stdout.split())):
        for part in ("Paused by night shift since 20", "They are moving house.", "ended 3 days ago", "unpause_source"):
            assert part in text
    for hours in (23, 2, 2, 23):
        advance_clock(hours * 3600)
        dagster.watch()
    assert webhook.titles == [
        "Alert: acme/catalog/default is stale",
        "Closed: acme/catalog/default is stale",
        "Reminder: acme is paused",
        "Reminder: acme is paused",
    ]


def test_every_description_is_right_when_its_check_is_red(project, codes):
    project.configure(marking={"auth": {"type": "token", "token": "unused"}})
    project.declare(catalog=HOURLY)
    specs = [spec for checks in build_definitions().asset_checks for spec in checks.check_specs]
    assert len({spec.name for spec in specs}) >= 9
    assert {spec.description.split()[0] for spec in specs} == {"Watches", "Compares"}


def test_one_new_rule_is_a_check_an_alert_and_a_stored_problem(project, webhook, dagster, monkeypatch):
    check = Check("tidiness", lambda config: ["acme/catalog"], guards="Watches for dust.", all_clear="It is tidy.")
    is_dusty = True

    @rule("dusty", "dusty", check, "{subject} is tidy again")
    def find_dust(overview):
        if is_dusty:
            words = {"title": "acme is dusty", "cause": "Time has passed.", "remedy": "Sweep it."}
            yield Problem(subject="acme", since=datetime.now(UTC), assets=["acme/catalog"], **words)

    monkeypatch.setitem(RULES, "dusty", find_dust)
    dagster.watch()
    assert (dagster.list_red_checks(), project.column("SELECT kind FROM problems")) == (
        ["acme/catalog:tidiness"],
        ["dusty"],
    )
    is_dusty = False
    dagster.watch()
    assert (dagster.list_red_checks(), webhook.titles) == (
        [],
        ["Alert: acme is dusty", "Recovered: acme is tidy again"],
    )
