"""What a materialization, a run's log and the commands say of a sweep."""

import dagster as dg
import pytest

from ingestion_assets.runs import defs
from ingestion_assets.sweeps.status import read_unfinished_sweep
from tests.support.project import YEARLY_CRON
from tests.support.supplier import Answer, make_skus

pytestmark = pytest.mark.slow


def read_metadata(result):
    return {k: v.value for k, v in result.get_asset_materialization_events()[0].materialization.metadata.items()}


@pytest.mark.parametrize("status", [dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED])
def test_a_run_killed_between_its_last_commit_and_its_report_is_materialized_later(project, supplier, dagster, status):
    supplier.serve("AB")
    dagster.materialize()
    assert dagster.evaluate_sensor("resume_sweeps").asset_events == []
    supplier.serve("ABC")
    project.sweep(holder=dagster.add_run(status).run_id)

    (late,) = dagster.evaluate_sensor("resume_sweeps").asset_events

    assert (late.asset_key.path, late.partition, late.metadata["added"].value) == (["acme", "catalog"], "default", 1)
    dagster.instance.report_runless_asset_event(late)
    assert dagster.evaluate_sensor("resume_sweeps").asset_events == []


@pytest.mark.parametrize(("block", "tick"), [({}, ""), ({"cron": YEARLY_CRON}, "at its schedule's next tick, or ")])
def test_a_terminated_sweep_says_that_its_pages_are_kept_and_how_it_goes_on(
    project, supplier, dagster, monkeypatch, block, tick
):
    project.declare(catalog=block)
    monkeypatch.setattr(defs, "_PROGRESS_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(defs, "is_cancelled", lambda run: project.column("SELECT pages FROM sweeps") == [1])
    supplier.serve("A", "B")
    result = dagster.materialize()
    words = f"What it saved is kept: 1 page. It goes on from page 2 {tick}when it is launched."
    assert any(words in entry.user_message for entry in dagster.instance.all_logs(result.run_id))


def test_quarantine_reasons_group_by_cause_and_say_how_many_are_left_out(project, supplier, dagster):
    fields = {"sku": "art", "price": {f"type{n}": f"p{n}" for n in range(7)}}
    project.declare(commerce={"fields": fields}, max_bad_ratio=1)
    same_cause = [{"art": f"A{n}", "p0": f"{n + 1},234"} for n in range(8)]
    others = [{"art": "B", "p0": "NaN"}, {"art": "C", "p0": {}}, {"art": "D", "p0": -1}, {"p0": 1}, "", {"art": []}]
    supplier.serve([*same_cause, *others, 5, {"art": "E", "p0": "1e999"}, {"art": "F" * 5000}])
    dagster.materialize("acme_commerce_sweep")

    check = dagster.get_check("quarantine", "acme/commerce")
    shown = [record.data["records"] for record in check.metadata["reasons"].records]
    ((causes, records),) = project.sql("SELECT count(DISTINCT cause), count(*) FROM quarantine")
    assert (len(shown), shown[0]) == (5, 8)
    assert f"leaves out {causes - 5} rarer cause" in check.description
    assert f", with {records - sum(shown)} record" in check.description


def test_a_shortfall_is_never_a_bare_complete(project, supplier, dagster):
    project.declare(catalog={"cursor": {"kind": "page_offset", "param": "page", "total": "total"}})
    supplier.serve("AB", "", "EF", total=6)
    metadata = read_metadata(dagster.materialize())
    assert metadata["summary"].startswith("The sweep ended with records missing")
    assert dagster.list_red_checks() == ["acme/catalog:complete_listing"]

    result = project.run("sweep", "acme")
    assert (result.returncode, "is complete" in result.stdout) == (0, False)
    assert " ".join(result.stdout.split()).count(metadata["shortfall"]) == 1


def test_prices_and_stock_are_counted_apart(project, supplier, dagster):
    supplier.serve([{"art": sku, "price": 1, "stock": 2} for sku in make_skus(100)])
    metadata = read_metadata(dagster.materialize("acme_commerce_sweep"))
    assert (metadata["prices_added"], metadata["stock_added"]) == (100, 100)
    assert "prices: 100 added, 0 changed, 0 retired; stock: 100 added, 0 changed, 0 retired;" in metadata["summary"]


def test_products_are_reported_on_their_first_absence(project, supplier, dagster):
    supplier.serve("ABC")
    project.sweep()
    supplier.serve("AB")
    metadata = read_metadata(dagster.materialize())
    assert (metadata["missing"], metadata["retired"]) == (1, 0)
    assert "Absent for the first time: 1 product." in " ".join(project.run("status").stdout.split())


def test_duration_leaves_out_time_stopped(project, supplier, dagster):
    supplier.serve("A", Answer(status=500))
    dagster.materialize()
    project.age("1 day")
    supplier.serve("A", "B")
    metadata = read_metadata(dagster.materialize())
    assert (metadata["resumes"], metadata["duration_seconds"] < 3600) == (1, True)


def test_healthy_progress_blames_nobody_and_counts_in_the_singular(project, supplier):
    supplier.serve("A", "B")
    lines, partition = [], project.config.partitions[0]
    project.sweep(on_page=lambda _: lines.append(read_unfinished_sweep(project.engine, partition).describe_progress()))
    assert lines[0].startswith("Saved: 1 page, 1 record; ")
    assert not any("not answered" in line for line in lines)


def test_a_failure_on_page_one_claims_no_earlier_pages(supplier, dagster):
    supplier.serve(Answer(status=500))
    dagster.materialize()
    assert "page 1" in dagster.get_check("run_errors").description
    assert "Earlier pages" not in dagster.get_check("run_errors").description
