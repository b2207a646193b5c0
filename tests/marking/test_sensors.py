import time

import pytest
from dagster import DagsterRunStatus

from tests.support.codes import RETIRED, make_codes
from tests.support.project import INGEST, wait_for
from tests.support.ui import run_ui

pytestmark = pytest.mark.slow

SENSORS = ("import_arriving_codes", "check_new_codes", "recheck_due_codes")


def list_firing(dagster):
    return [name for name in SENSORS if dagster.evaluate_sensor(name).run_requests]


def test_sensors_launch_only_for_work_that_no_run_is_at(project, codes, dagster, advance_clock):
    assert list_firing(dagster) == []
    codes.add(make_codes(1))
    codes.check()
    codes.pass_time()
    codes.add(make_codes(1, start=1))
    project.sql("INSERT INTO marking_inbox (code) VALUES ('anything')")
    assert list_firing(dagster) == list(SENSORS)

    crashed = dagster.add_run(DagsterRunStatus.STARTED, "marking_repeat")
    assert list_firing(dagster) == list(SENSORS[:2])
    advance_clock(60)
    list_firing(dagster)
    assert dagster.instance.get_run_by_id(crashed.run_id).is_failure
    advance_clock(60)
    assert list_firing(dagster) == list(SENSORS)


def test_failed_run_is_tried_again_after_a_backoff(project, codes, dagster, advance_clock):
    codes.add(make_codes(1))
    codes.registry.outage_status = 503
    assert not dagster.materialize("marking_new", None).success
    codes.pass_time("1 minute")
    project.sql("UPDATE dagster.runs SET end_time = :soon", soon=time.time() + 100)
    assert list_firing(dagster) == []
    advance_clock(115)
    assert list_firing(dagster) == ["check_new_codes"]


def test_ui_gets_the_counts_and_a_failed_check_for_vanished_codes(project, codes, dagster):
    known = codes.add(make_codes(30))
    codes.check()
    codes.pass_time()
    codes.states = dict.fromkeys(known[:20]) | {known[20]: RETIRED}
    result = dagster.materialize("marking_repeat", None)
    metadata = result.get_asset_materialization_events()[0].materialization.metadata
    expected = {"checked": 10, "changed": 1, "failed": 0, "held": 20, "status INTRODUCED": 29, "status RETIRED": 1}
    assert {name: metadata[name].value for name in expected} == expected
    assert metadata["codes_per_hour"].value > 0
    assert {c.check_name: c.passed for c in result.get_asset_check_evaluations()} == {
        "vanished_codes": False,
        "failed_codes": True,
        "freshness": True,
        "run_errors": True,
    }
    assert dagster.materialize("approve_vanished_codes", None).success
    assert codes.check()["changed"] == 20


def test_daemon_checks_and_rechecks_a_row_of_the_inbox_unaided(project, codes):
    (code,) = make_codes(1)
    with run_ui(INGEST, "up"):
        project.sql("INSERT INTO ingest.marking_inbox (code) VALUES (:code)", code=code)
        wait_for(lambda: codes.list_history(code))
        codes.states[code] = RETIRED
        codes.pass_time()
        wait_for(lambda: len(codes.list_history(code)) == 2)
    assert codes.registry.asked == {code: 2}
