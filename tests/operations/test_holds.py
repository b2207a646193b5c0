"""What people are told of a hold, and how they end it or undo a sweep: by command and by job."""

import re
import subprocess

import pytest

from ingestion_assets.operations.alerts import review_and_alert
from tests.support.files import declare_file, make_list
from tests.support.project import INGEST
from tests.support.supplier import Answer, make_skus

pytestmark = pytest.mark.slow

CRASH = "56 of 56 base prices changed at once: 56 fell by a factor of 100. For example: P0000: 500 → 5;"


def serve(project, price, count=56):
    project.supplier.serve([{"art": sku, "title": "Lamp", "price": price} for sku in make_skus(count)])


def send(project, price, count=56, kinds=("commerce",)):
    serve(project, price, count)
    for kind in kinds:
        project.sweep(kind)
        review_and_alert(project.engine, project.config)


def list_amounts(project):
    return project.column("SELECT DISTINCT amount FROM prices")


def read_job_config(alert):
    (number,) = re.findall(r"`approve_changes` with `hold: (\d+)`", alert["message"])
    return {"source": "acme", "hold": int(number)}


def test_crash_alerts_once_however_often_it_is_sent_and_recovers_once(project, webhook):
    for price in (500, 5, 5, 5, 500, 500):
        send(project, price)
    assert webhook.titles == ["Alert: acme has 56 held changes", "Recovered: acme has nothing held now"]
    assert CRASH in webhook.messages[0]["message"]


def test_rows_that_vanish_from_both_kinds_are_one_alert(project, webhook, dagster):
    for count in (200, 100):
        send(project, 500, count, kinds=("catalog", "commerce"))
    (message,) = webhook.messages
    assert "100 of 200 products are missing. For example: P0100; P0101; P0102." in message["message"]

    assert dagster.launch("approve_changes", **read_job_config(message)).success

    dagster.watch()
    assert (len(project.active_skus()), project.count_held(), dagster.list_red_checks()) == (100, 0, [])
    assert webhook.titles[1:] == ["Recovered: the held changes of acme were approved"]


def test_hold_that_grows_alerts_again_and_the_job_of_the_old_alert_refuses(project, webhook, dagster):
    for count in (200, 150, 2):
        send(project, 500, count, kinds=["catalog"])
    old, new = (read_job_config(message) for message in webhook.messages)

    (failure,) = dagster.launch("approve_changes", **old).get_step_failure_events()

    assert "has grown since" in failure.step_failure_data.error.message
    assert len(project.active_skus()) == 200
    assert dagster.launch("approve_changes", **new).success
    assert len(project.active_skus()) == 2


def test_run_shows_the_hold_on_its_check_and_the_jobs_end_it(project, webhook, dagster):
    send(project, 500), serve(project, 5)
    assert dagster.materialize("acme_commerce_sweep").success
    check = dagster.get_check("held_changes", "acme/commerce")
    assert (check.passed, CRASH in check.description, list_amounts(project)) == (False, True, [500])
    dagster.watch()

    assert not dagster.launch("approve_retirements", source="acme", kind="commerce").success
    assert dagster.launch("reject_changes", **read_job_config(webhook.messages[0])).success

    dagster.watch()
    assert (dagster.list_red_checks(), list_amounts(project)) == ([], [500])
    assert webhook.titles[1:] == ["Closed: acme has 56 held changes"]


def test_commands_tell_of_the_hold_and_end_it(project):
    send(project, 500), serve(project, 5)
    swept, status = project.run("sweep", "acme", "--kind", "commerce"), project.run("status")
    assert CRASH in " ".join(swept.stdout.split())
    assert CRASH in " ".join(status.stdout.split())

    (command,) = re.findall("`ingest (approve .*?)`", " ".join(swept.stdout.split()))
    assert "Published 56 held changes" in project.run(*command.split()).stdout
    assert (list_amounts(project), "held" in project.run("status").stdout) == ([5], False)
    assert project.run("reject", "acme").stdout == "acme has nothing held.\n"


def test_undo_says_what_will_change_and_asks(project):
    send(project, 500), send(project, 550)
    for answer, amounts in (("", [550]), ("n\n", [550]), ("y\n", [500])):
        asked = subprocess.run([INGEST, "undo", "acme"], input=answer, capture_output=True, text=True)
        assert "56 prices changed, such as P0000 base: amount 550 → 500" in asked.stdout
        assert list_amounts(project) == amounts
    assert (project.run("undo", "acme", "--yes").returncode, list_amounts(project)) == (0, [])


def test_undo_job_only_shows_its_plan_until_it_is_confirmed(project, dagster):
    send(project, 500), send(project, 550)
    result = dagster.launch("undo_sweeps", source="acme")
    assert any("56 prices changed" in entry.user_message for entry in dagster.instance.all_logs(result.run_id))
    assert list_amounts(project) == [550]
    assert (dagster.launch("undo_sweeps", source="acme", confirm=True).success, list_amounts(project)) == (True, [500])


def test_either_asset_of_a_file_materializes_both(project, dagster):
    declare_file(project, make_list(range(3)))
    events = dagster.materialize("acme_commerce_sweep").get_asset_materialization_events()
    assert sorted((event.asset_key.path[1], event.partition) for event in events) == [
        ("catalog", "default"),
        ("commerce", "default"),
    ]


def test_file_that_cannot_be_read_alerts_at_once(project, webhook, dagster):
    for content in (make_list(range(3)), make_list(range(3)).replace("Цена", "Цена, руб.")):
        declare_file(project, content)
        dagster.materialize(), dagster.watch()
    (message,) = webhook.messages
    assert "lacks `Цена`" in message["message"].replace("\\", "")


def test_dry_run_tells_what_would_change_and_changes_nothing(project):
    declare_file(project, make_list(range(56), 500))
    project.sweep()
    declare_file(project, make_list(range(1, 58), 5))
    before = project.dump()

    lines = " ".join(project.run("sweep", "acme", "--dry-run").stdout.split())

    for expected in ("2 products added", "1 product removed: P0000", "55 prices changed", "by a factor of 100"):
        assert expected in lines
    assert project.dump() == before


def test_dry_run_leaves_an_unfinished_sweep_to_resume(project, supplier):
    supplier.serve("A", Answer(status=500))
    project.run("sweep", "acme")
    supplier.serve("AZ", "B")
    assert "2 products added" in project.run("sweep", "acme", "--dry-run").stdout
    assert (project.active_skus(), project.sweep().resumed_from) == (["A"], 2)


def test_all_sweeps_every_source_and_kind_though_one_fails(project):
    declare_file(project, make_list([1]))
    project.declare("broken", catalog={"records": "nowhere"}), project.declare("sound")
    serve(project, 7, 2)

    swept = project.run("sweep", "--all")

    assert (swept.returncode, "broken/catalog/default" in swept.stderr) == (1, True)
    assert project.sql("SELECT source, kind FROM sweeps WHERE state = 'complete' ORDER BY 1, 2") == [
        *[("acme", "catalog"), ("acme", "commerce"), ("broken", "commerce")],
        *[("sound", "catalog"), ("sound", "commerce")],
    ]
    assert project.run("sweep", "sound", "--kind", "all").stdout.count("is complete") == 2
