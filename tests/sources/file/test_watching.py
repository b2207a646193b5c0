"""A local file is swept when it arrives, and someone is told when none does."""

import os
import time

import pytest
from dagster import DagsterRunStatus

from ingestion_assets import build_definitions
from ingestion_assets.operations.problems.overview import read_overview
from ingestion_assets.runs.pauses import pause_source
from resources.errors import SweepError
from tests.support.files import declare_file, make_list
from tests.support.supplier import Answer

pytestmark = pytest.mark.slow


class Arrivals:
    def __init__(self, dagster):
        self._dagster = dagster
        self._cursor = None

    def sense(self):
        tick = self._dagster.evaluate_sensor("sweep_arriving_files", self._cursor)
        self._cursor = tick.cursor
        return [request.job_name for request in tick.run_requests]


def test_each_file_is_swept_once_it_has_finished_arriving(project, dagster):
    arrivals, both = Arrivals(dagster), ["acme_catalog_sweep"]  # One run sweeps both kinds.
    declare_file(project, url="list*", settle_seconds=3600)
    (project.folder / "list1.csv").write_text(make_list([1]))
    assert arrivals.sense() == []
    declare_file(project, url="list*", settle_seconds=0)
    assert arrivals.sense() == both
    project.sweep()
    assert arrivals.sense() == []

    (project.folder / "list2.csv.part").write_text("Арт")
    with (project.folder / "list2.csv").open("w") as half_written:
        print(make_list([1, 2]), file=half_written, flush=True)
        assert arrivals.sense() == []
    assert arrivals.sense() == both


def test_file_is_due_until_a_sweep_has_read_it(project, dagster, advance_clock):
    arrivals = Arrivals(dagster)
    declare_file(project, make_list([1]), settle_seconds=0)
    for is_mended in (False, True):
        assert len(arrivals.sense()) == 1
        dagster.add_run(DagsterRunStatus.FAILURE, tags={"ingest/scope": "acme/catalog/default"})
        assert arrivals.sense() == []
        project.save() if is_mended else advance_clock(16)
    assert len(arrivals.sense()) == 1

    project.age("1 hour")
    assert read_overview(project.engine, project.config).list_stale() == ["acme/commerce/default"]
    project.sweep()
    assert (arrivals.sense(), read_overview(project.engine, project.config).list_stale()) == ([], [])


@pytest.mark.parametrize("is_by_earlier_release", [False, True])
def test_file_that_was_swept_by_hand_is_not_swept_again(project, dagster, is_by_earlier_release):
    declare_file(project, make_list([1]), settle_seconds=0)
    project.sweep("commerce")
    if is_by_earlier_release:
        project.sql("UPDATE sweep SET arrival = NULL, looked_at = NULL")
    old_cursor = '{"acme/catalog/default": {"file_state": "x", "met_unfinished_sweep": false}}'
    assert dagster.evaluate_sensor("sweep_arriving_files", old_cursor).run_requests == []


def test_kind_that_is_added_later_reads_the_file_that_is_there(project, dagster):
    arrivals = Arrivals(dagster)
    declare_file(project, make_list([1]), settle_seconds=0, commerce=None)
    arrivals.sense(), project.sweep()
    declare_file(project, settle_seconds=0)
    assert arrivals.sense() == ["acme_commerce_sweep"]
    project.sweep("commerce")
    assert (arrivals.sense(), project.column("SELECT sku FROM prices")) == ([], ["P0001"])


def test_file_that_arrives_during_an_unfinished_sweep_is_not_lost(project, dagster):
    arrivals = Arrivals(dagster)
    declare_file(project, make_list(range(1500)), settle_seconds=0, commerce=None)
    with pytest.raises(SweepError, match="ZeroDivisionError"):
        project.sweep(on_page=lambda sweep: 1 / 0)
    assert arrivals.sense() == []
    (project.folder / "list.csv").write_text(make_list(range(1501)))
    assert [len(arrivals.sense()), len(arrivals.sense())] == [1, 0]
    assert project.sweep().records == 1500
    assert len(arrivals.sense()) == 1
    assert (project.sweep().records, arrivals.sense()) == (1501, [])


def test_file_is_swept_again_when_its_date_comes(project, dagster):
    declare_file(project, make_list([1]))
    project.sweep()
    project.sql("UPDATE swept_file SET reread_at = now() + interval '1 hour'")
    assert dagster.sense() == []
    project.sql("UPDATE swept_file SET reread_at = now()")
    assert dagster.sense() == ["acme/catalog/default"]
    project.sweep()
    assert dagster.sense() == []


def test_paused_source_keeps_its_file_waiting(project, dagster):
    declare_file(project, make_list([1]), settle_seconds=0)
    pause_source(project.engine, "acme")
    assert Arrivals(dagster).sense() == []


def test_remote_file_has_no_sensor(project, supplier):
    declare_file(project, url=f"{supplier.url}/list")
    assert "sweep_arriving_files" not in [sensor.name for sensor in build_definitions().sensors]


def test_old_file_alerts_once_until_it_is_renewed(project, webhook, dagster):
    declare_file(project, make_list([1]), max_file_age_days=3)
    os.utime(project.folder / "list.csv", (0, time.time() - 4.5 * 86400))
    project.sweep(), project.sweep("commerce")
    dagster.watch()
    check = dagster.get_check("file_age", "acme/commerce")
    assert (check.passed, check.metadata["age_days"].value) == (False, 4)

    declare_file(project, make_list([1]), max_file_age_days=3.5)
    assert (project.sweep().records, project.sweep("commerce").records) == (0, 0)
    dagster.watch()
    assert webhook.titles == ["Alert: acme has an old file", "Recovered: acme has a renewed file"]


def test_file_with_no_time_ages_from_when_its_content_was_first_seen(project, supplier):
    declare_file(project, url=f"{supplier.url}/list")
    ages = []
    for price in (1, 1, 2):
        supplier.answer = lambda request, price=price: Answer(make_list([1], price))
        project.sweep()
        ages += project.column("SELECT DISTINCT extract(day FROM now() - renewed_at) FROM files")
        project.sql("UPDATE swept_file SET renewed_at = renewed_at - interval '5 days'")
    assert ages == [0, 5, 0]


def test_bad_row_of_an_unchanged_file_keeps_its_check_red(project, dagster):
    declare_file(project, make_list([1]) + "B;x;-5\n")
    assert [project.sweep("commerce").records for _ in range(3)] == [2, 0, 0]
    dagster.watch()
    check = dagster.get_check("quarantine", "acme/commerce")
    assert (check.passed, "negative" in check.description) == (False, True)
