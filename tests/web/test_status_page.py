"""One page says whether anything is wrong. No Dagster runs in these tests."""

import re

import pytest

from ingestion_assets import build_definitions
from ingestion_assets.marking.queue import note_speed
from ingestion_assets.operations.health.watchdog import PartWatch
from ingestion_assets.operations.problems.review import review_problems
from ingestion_assets.runs.failures import note_failure
from ingestion_assets.runs.pauses import pause_source
from ingestion_assets.sweeps.status import watch
from tests.support.codes import make_codes
from tests.support.pages import open_site, read_text
from tests.support.supplier import make_skus

MARKUP = '<script>alert("x")</script>'


@pytest.fixture
def visit(project):
    def get(path="/", *, is_dagster_up=True):
        review_problems(project.engine, project.config)
        project.sql(
            "UPDATE monitor SET ticked_at = now() - make_interval(mins => :ago)", ago=0 if is_dagster_up else 10
        )
        with open_site() as client:
            return client.get(path).text

    return get


def test_it_says_that_nothing_is_wrong_and_lists_every_partition(project, supplier, visit):
    supplier.serve("AB")
    project.sweep()
    text = read_text(visit())
    assert "Nothing is wrong" in text
    assert re.search(r"acme/catalog/default complete \d+ s ago not scheduled 2 records", text)
    assert "acme/commerce/default never run never" in text


def test_problems_come_first_and_link_into_dagster(project, supplier, visit):
    project.configure(ui_url="https://ui.example")
    project.declare("zeta", catalog={"cron": "0 * * * *"})
    watch(project.engine, {p: project.config.get_policy(p).cron for p in project.config.partitions})
    project.age("1 day")
    html = visit()
    text = read_text(html)
    assert "1 open problem" in text
    assert text.index("zeta/catalog/default is stale") < text.index("zeta/catalog/default never run stale")
    assert text.index("zeta/catalog/default never run stale") < text.index("acme/catalog/default")
    assert 'href="https://ui.example/assets/zeta/catalog?view=checks&amp;checkDetail=freshness"' in html
    assert 'href="https://ui.example/assets/acme/catalog?view=partitions&amp;partition=default"' in html
    assert 'ingest_problems{severity="error"} 1.0' in (metrics := visit("/metrics"))
    assert (
        'ingest_problem_start_time_seconds{problem="stale",severity="error",subject="zeta/catalog/default"}' in metrics
    )
    assert project.sql("SELECT kind, subject FROM problems") == [("stale", "zeta/catalog/default")]


@pytest.mark.slow
def test_a_running_sweep_has_its_progress_and_eta(project, supplier, visit):
    project.declare(catalog={"cursor": {"kind": "page_offset", "param": "page", "total": "total"}})
    supplier.serve(make_skus(2), make_skus(2, 2), total=4)
    pages = []
    project.sweep(on_page=lambda sweep: pages.append(visit()))
    assert re.search(r"acme/catalog/default running .* 2 of 4 · ETA \d+ s", read_text(pages[0]))


def test_the_code_backlog_has_its_age_and_eta(project, codes, visit):
    codes.add(make_codes(600))
    codes.pass_time("3 hours")
    note_speed(project.engine, "a run", 2)
    assert "The oldest check fell due 3 h ago . ETA 5 min. 600 in all 0 in the inbox 600 new" in read_text(visit())


def test_outside_text_stays_text(project, visit):
    project.declare(credentials={MARKUP: {}})
    note_failure(project.engine, f"acme/catalog/{MARKUP}", "error", MARKUP, MARKUP)
    pause_source(project.engine, "acme", MARKUP, MARKUP)
    html = visit()
    assert "<script" not in html
    assert html.count("&lt;script&gt;") >= 5


@pytest.mark.parametrize(
    ("is_in_grace", "verdict"), [(True, "Waiting for Dagster to start"), (False, "Dagster daemon is dead")]
)
def test_it_works_while_dagster_is_down_and_says_so(project, visit, monkeypatch, is_in_grace, verdict):
    monkeypatch.setattr(PartWatch, "is_in_grace", lambda self, seconds: is_in_grace and seconds > 0)
    text = read_text(visit(is_dagster_up=False))
    assert (verdict in text, "Nothing is wrong" in text, "acme/catalog/default" in text) == (True, False, True)


def test_assets_link_to_it(project):
    project.configure(status_url="https://status.example")
    specs = build_definitions().resolve_all_asset_specs()
    assert {spec.metadata["status page"].value for spec in specs} == {"https://status.example"}
    assert all("(https://status.example)" in spec.description.partition("\n\n")[0] for spec in specs)
