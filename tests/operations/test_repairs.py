"""The repair jobs that `test_checks.py` does not launch, each from its problem to its effect."""

import dagster as dg
import pytest

from tests.support.codes import make_codes
from tests.support.supplier import Answer

pytestmark = pytest.mark.slow


def test_reset_sweep_starts_it_again(project, supplier, dagster):
    supplier.serve("A", Answer(status=500))
    dagster.materialize()
    assert dagster.launch("reset_sweep", source="acme").success
    supplier.serve("A", "B")
    dagster.materialize()
    assert (min(supplier.requested_pages), dagster.list_red_checks()) == (1, [])
    assert project.column("SELECT state FROM sweeps ORDER BY sweep_id") == ["abandoned", "complete"]


def test_a_kind_that_is_misspelt_is_named(dagster):
    (failure,) = dagster.launch("reset_sweep", source="acme", kind="comerce").get_step_failure_events()
    assert "Did you mean `commerce`?" in failure.step_failure_data.error.message


def test_replay_goes_on_past_a_kind_that_is_in_mid_sweep(project, supplier, dagster):
    supplier.serve([{"code": "A", "price": 1}])
    project.sweep("commerce")
    supplier.serve("A", Answer(status=500))
    dagster.materialize()
    project.declare(commerce={"fields": {"sku": "code", "price": "price"}})
    assert not dagster.launch("replay_quarantine", source="acme").success
    assert project.column("SELECT sku FROM prices") == ["A"]


def test_approve_vanished_codes_ends_the_alert(project, webhook, codes, dagster):
    known = codes.add(make_codes(30))
    codes.check()
    codes.states = dict.fromkeys(known)
    codes.pass_time()
    codes.check()
    dagster.watch()
    assert dagster.launch("approve_vanished_codes").success
    assert dagster.launch("marking_repeat").success
    dagster.watch()
    assert (codes.count("status"), dagster.list_red_checks()) == ({"NOT_FOUND": 30}, [])
    assert webhook.titles[1:] == ["Recovered: marking codes are no longer held"]


def test_pause_codes_shows_on_the_check_until_unpause_codes(codes, dagster):
    dagster.launch("pause_codes", reason="The token is being renewed")
    dagster.watch()
    check = dagster.get_check("freshness", "marking/repeat")
    assert "Paused by whoever launched run " in check.description
    assert "The reason: The token is being renewed." in check.description
    dagster.launch("unpause_codes")
    dagster.watch()
    assert dagster.get_check("freshness", "marking/repeat").description == "Nothing is stale."


def test_prune_deletes_our_old_check_and_freshness_events_but_the_latest(project, dagster):
    for asset in (dg.AssetKey(["acme", "catalog"]), dg.AssetKey("theirs")):
        for passed in (True, False, True):
            dagster.instance.report_runless_asset_event(dg.AssetCheckEvaluation(asset, "quarantine", passed))
            project.sql(
                "INSERT INTO dagster.event_logs (run_id, event, dagster_event_type, timestamp, asset_key) "
                "VALUES ('', '{}', 'FRESHNESS_STATE_CHANGE', now(), :key)",
                key=asset.to_string(),
            )
    assert "events" not in dagster.launch("prune_old_records").output_for_node("prune_old_records")
    project.sql("UPDATE dagster.event_logs SET timestamp = timestamp - interval '31 days'")
    project.sql("UPDATE dagster.asset_check_executions SET evaluation_event_timestamp = now() - interval '31 days'")

    summary = dagster.launch("prune_old_records").output_for_node("prune_old_records")

    assert summary.endswith("4 check and freshness events.")
    assert dagster.get_check("quarantine").passed
    assert project.column("SELECT count(*) FROM dagster.asset_check_executions") == [1 + 3]
    assert project.column("SELECT count(*) FROM dagster.event_logs WHERE run_id = ''") == [2 * (1 + 3)]
