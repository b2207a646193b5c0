"""A source's page, what it says a supplier changed, and the links and the digest that lead there."""

import io
from datetime import datetime, timedelta

import openpyxl
import pytest

from ingestion_assets import build_definitions
from ingestion_assets.offers.movements import Period, read_movements
from ingestion_assets.operations.alerts import review_and_alert
from ingestion_assets.operations.defs.checks import judge
from ingestion_assets.operations.problems.rules.holds import HELD_CHANGES
from ingestion_assets.web import sources
from tests.support.codes import ZONE_AT_NOON
from tests.support.pages import open_site, read_text
from tests.support.shops import open_shop


@pytest.fixture(autouse=True)
def _far_from_midnight(project):
    project.configure(timezone=ZONE_AT_NOON, offers={"max_jumped_ratio": 1})


def sell(project, **prices):
    open_shop(project, "a", *({"art": sku, "price": price} for sku, price in prices.items()))


def pass_days(project, days):
    tables = {"product_intake": ["added_at"], "repricing": ["changed_at"]}
    for entity in ("product", "price", "stock"):
        tables |= {f"{entity}_row": ["changed_at"], f"{entity}_version": ["valid_from", "valid_to"]}
    for table, columns in tables.items():
        project.sql(
            f"UPDATE {table} SET {', '.join(f'{c} = {c} - make_interval(days => :d)' for c in columns)}", d=days
        )


def list_moved(project, first, last=0):
    today = datetime.now(project.config.timezone).date()
    period = Period(today - timedelta(days=first), today - timedelta(days=last))
    found = read_movements(project.engine, project.config, "a", period, shown=50)
    assert found.counts == {sort: len(rows) for sort, rows in found.rows.items()}
    return {sort: [(r.sku, r.note or r.change_percent) for r in rows] for sort, rows in found.rows.items() if rows}


def test_a_period_compares_how_each_row_began_with_how_it_ended(project):
    steady = {f"S{number}": 1 for number in range(30)}
    sell(project, **steady, up=100, down=100, back=100, gone=100, away=100, blank=100)
    open_shop(project, "b", {"price": 1})
    pass_days(project, 10)
    for _ in range(2):  # A product retires when a second sweep lacks it.
        sell(project, **steady, up=110, down=100, back=120, blank=100, new=5)
    open_shop(project, "b", {"price": 2}, {})
    pass_days(project, 10)
    sell(project, **steady, up=125, down=90, back=100, away=100, blank=None, new=5)

    assert list_moved(project, 15) == {
        "added": [("new", None)],
        "removed": [("gone", None)],
        "raised": [("up", 25)],
        "lowered": [("down", -10)],
        "other": [("blank", "no longer has a price")],
    }
    assert list_moved(project, 10, 10) == {
        "added": [("new", None)],
        "removed": [("away", None), ("gone", None)],
        "raised": [("back", 20), ("up", 10)],
    }
    assert list_moved(project, 0)["added"] == [("away", None)]
    assert list_moved(project, 9, 1) == {}
    assert len(list_moved(project, 20, 11)["added"]) == 36


@pytest.mark.parametrize(
    ("record", "commerce", "note"),
    [
        ({}, {"currency": "EUR"}, "was in RUB"),
        ({}, {"vat_included": False}, "its VAT basis changed"),
        ({"unit": "упак", "pack": 10}, {}, "its unit or pack changed"),
    ],
)
def test_amounts_on_different_terms_are_no_rise(project, record, commerce, note):
    sell(project, a0=10)
    open_shop(project, "a", {"price": 100} | record, **commerce)
    assert list_moved(project, 0) == {"added": [("a0", None)], "other": [("a0", note)]}


def test_a_long_period_is_capped_and_says_so_but_its_workbook_is_whole(project, monkeypatch):
    monkeypatch.setattr(sources, "MOST_WEIGHED", 10)
    open_shop(project, "a", *({"price": 100, "title": "=1+1"} for _ in range(30)))
    open_shop(project, "a", *({"price": 101 + n, "title": "=1+1"} for n in range(30)))
    with open_site() as site:
        capped, whole, second = (read_text(site.get(f"/sources/a?{q}").text) for q in ("", "all=1", "all=1&changes=2"))
        book = openpyxl.load_workbook(io.BytesIO(site.get("/sources/a/changes.xlsx").content))
    assert "10+ prices raised" in capped
    assert "only a part was counted" in capped
    assert "30 prices raised" in whole
    assert "Change a29 =1+1 base 100.00 130.00 RUB +30.00%" in whole
    assert "Change a4 =1+1 base 100.00 105.00 RUB +5.00%" in second
    assert "Rows 26 to 30 of 30" in second
    assert [(row[3].value, row[4].value) for row in book["Summary"]][3] == ("prices raised", 30)
    assert (book["Raised"].max_row, book["Raised"]["C2"].data_type, book["Raised"]["I2"].value) == (31, "s", 130)


@pytest.mark.parametrize(
    ("period", "mistake"),
    [
        ("from=yesterday", "Write each day like"),
        ("to=0001-01-01", "Write each day like"),
        ("from=2026-02-01&to=2026-01-01", "Put the earlier day first"),
        ("from=2020-01-01", "keeps no history of"),
    ],
)
def test_a_bad_period_is_explained_and_hides_nothing_else(project, period, mistake):
    project.configure(retention={"history_days": 30})
    with open_site() as site:
        page, book = (site.get(f"/sources/acme{path}?{period}") for path in ("", "/changes.xlsx"))
    assert (page.status_code, book.status_code) == (200, 400)
    assert mistake in page.text
    assert mistake in book.text
    assert "Nothing is held" in page.text


def test_a_hold_is_linked_from_its_alert_and_check_and_paged_over_credentials(project, webhook):
    project.configure(status_url="https://status.example/ingest", offers={})
    project.declare(credentials={"north": {}, "south": {}})
    for price in (500, 5):
        project.supplier.serve([{"art": f"P{n:02}", "price": price} for n in range(15)])
        for credential in ("north", "south"):
            project.sweep("commerce", credential=credential)
    review, url = review_and_alert(project.engine, project.config), "https://status.example/ingest/sources/acme"
    assert f"See the data: {url}#held" in webhook.messages[0]["message"]
    assert f"]({url}#held)" in judge(review, "acme/commerce", HELD_CHANGES).description
    pages = {
        spec.key.to_user_string(): spec.metadata["data"].value for spec in build_definitions().resolve_all_asset_specs()
    }
    assert (pages["acme/commerce"], pages["offers"]) == (url, "https://status.example/ingest/products")
    with open_site() as site:
        first, second = (read_text(site.get(f"/sources/acme?held={page}").text) for page in (1, 2))
    assert "P00 (north) base price 500 5 ÷100" in first
    assert (first.count("÷100"), second.count("÷100")) == (25, 5)
    assert ("P12 (north)" in first, "P12 (south)" in first, "P12 (south)" in second) == (True, False, True)
    assert "Rows 26 to 30 of 30" in second


@pytest.mark.slow
def test_the_weekly_digest_is_opt_in_and_outlasts_a_channel_that_is_down(project, webhook, dagster, advance_clock):
    assert "weekly_digest_schedule" not in [schedule.name for schedule in build_definitions().schedules]
    project.configure(weekly_digest=True, status_url="https://status.example")
    open_shop(project, "a", {"price": 100, "title": "<b>@all"})
    pass_days(project, 30)
    open_shop(project, "a", {"price": 112, "title": "<b>@all"}, {})
    pass_days(project, 7)
    webhook.is_down = True
    assert (
        build_definitions().resolve_job_def("send_weekly_digest").execute_in_process(instance=dagster.instance).success
    )
    webhook.is_down = False
    advance_clock(60)
    review_and_alert(project.engine, project.config)
    (digest,) = webhook.messages
    monday = (today := datetime.now(project.config.timezone).date()) - timedelta(days=today.weekday() + 7)
    assert digest["message"].splitlines()[:5] == [
        "a: products added: 1, prices raised: 1.",
        "Largest rise: ‹b›＠all, +12.00%.",
        f"https://status.example/sources/a?from={monday}&to={monday + timedelta(days=6)}#changes",
        "",
        "No change was published for: acme.",
    ]
