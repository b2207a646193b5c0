"""Each offer's standing. Offers are kept before each change, so a stale one would show."""

import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from ingestion_assets.offers.history import recall_offers
from ingestion_assets.offers.refresh import (
    describe_comparison,
    keep_offers,
    keep_offers_current,
    refresh_offers,
    report_after_sweeps,
)
from resources.database.queries import query
from resources.threads import run_in_background
from tests.support.project import wait_for
from tests.support.shops import list_cheapest, list_matches, open_shop, refresh, stock_shop

GOOD = {"brand": "IEK", "article": "MVA20"}
EAN = "4600000000015"


def read_standing(project, sku="a0"):
    return project.sql("SELECT standing, doubt FROM offers WHERE sku = :sku", sku=sku)[0]


def open_rivals(project):
    open_shop(project, "a", GOOD | {"price": 100, "stock": 9})
    stock_shop(project, "b", GOOD | {"price": 120})
    assert (list_cheapest(project), project.column("SELECT count(*) FROM kept_offer")) == (["a0"], [2])


def test_two_keepers_at_once_keep_each_offer_once(project):
    open_shop(project, "a", *({"article": f"X{number}"} for number in range(300)))
    refresh_offers(project.engine, project.config)
    with project.engine.begin() as matcher:
        matcher.execute(query("matching/lock"))
        keepers = [run_in_background(lambda: keep_offers(project.engine)) for _ in range(2)]
        waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
        wait_for(lambda: project.column(waiting) == [4])
    assert [keeper.result() for keeper in keepers] == [300, 300]
    assert project.sql("SELECT count(*), count(DISTINCT product_id) FROM kept_offer") == [(300, 300)]


def sweep_file(project, name, content, days_old=0, **settings):
    (path := project.folder / name).write_text(content)
    os.utime(path, (time.time() - days_old * 86400,) * 2)
    project.declare_exactly("a", connector="file", format="yml", url=str(path), **settings)
    with keep_offers_current(project.engine, project.config):
        project.sweep("commerce", "a")


def make_feed(offer):
    return (
        '<yml_catalog><shop><offers><offer id="a0"><name>Breaker</name><vendor>IEK</vendor>'
        f"<vendorCode>MVA20</vendorCode><currencyId>RUB</currencyId>{offer}</offer></offers></shop></yml_catalog>"
    )


def test_old_file_is_in_doubt_with_its_real_age(project):
    sweep_file(project, "a.xml", make_feed("<price>10</price>"), days_old=92)
    then = datetime.now(UTC) - timedelta(92)
    assert read_standing(project) == ("in doubt", f"its price list is old, from {then:%Y-%m-%d}")
    assert project.column("SELECT extract(day FROM now() - as_of) FROM offers") == [92]
    with project.engine.begin() as connection:
        recall_offers(connection, datetime.now(UTC))
        assert connection.exec_driver_sql("SELECT standing FROM pg_temp.offers").all() == [("in doubt",)]
    sweep_file(project, "a.xml", make_feed("<price>10</price>"), days_old=92, max_age_days=100)
    assert read_standing(project) == ("sound", None)


@pytest.mark.parametrize(
    ("offer", "standing"),
    [('<price from="true">10</price>', "in doubt"), ("<price>10</price><disabled>true</disabled>", "void")],
)
def test_what_a_feed_says_of_its_price(project, offer, standing):
    sweep_file(project, "a.xml", make_feed(offer))
    assert read_standing(project)[0] == standing


def test_terms_and_silence_end_an_offers_lead_with_no_refresh(project):
    open_rivals(project)
    for terms, expected in {
        '{"ends_at": "2020-01-01T00:00Z"}': ("void", "its price ended on 2019-12-31"),
        '{"starts_at": "2130-01-01T00:00Z"}': ("void", "its price starts on 2130-01-01"),
        '{"doubt": "its row is hidden"}': ("in doubt", "its row is hidden"),
    }.items():
        project.sql("UPDATE price_row SET terms = CAST(:terms AS jsonb) WHERE sku = 'a0'", terms=terms)
        assert read_standing(project) == expected
        assert list_cheapest(project) == (["b0"] if expected[0] == "in doubt" else [])
        refresh(project)
        assert read_standing(project) == expected
    project.sql("UPDATE price_row SET terms = NULL, changed_at = '2020-01-01'")
    refresh(project)
    project.sql("UPDATE partition SET confirmed_at = '2020-02-01' WHERE source = 'a'")
    assert read_standing(project) == ("in doubt", "its price is old, last confirmed on 2020-02-01")
    assert list_cheapest(project) == ["b0"]
    project.sql("UPDATE price_row SET terms = jsonb_build_object('ends_at', now() + interval '1 day')")
    refresh(project)
    assert list_cheapest(project) == ["a0"]
    assert project.column("SELECT DISTINCT valid_until < now() + interval '1 day' FROM kept_offer") == [True]


@pytest.mark.parametrize(
    ("records", "doubt"),
    [
        ([{"price": "1,234", "stock": 0}], "a newer value is quarantined"),
        ([{"price": 100, "stock": 9}, {"art": "a0", "price": 55}], "it is listed twice with different values"),
        ([{"art": "other"}], "missing from the last sweep"),
        ([{"price": 1, "stock": 9}], "its price has just moved tenfold or more, from 100"),
    ],
)
def test_sound_offer_wins_until_the_supplier_mends_its_own(project, records, doubt):
    open_rivals(project)
    open_shop(project, "a", *records, kinds=["commerce"])
    for _ in ("live", "kept"):
        assert (doubt in read_standing(project)[1], list_cheapest(project)) == (True, ["b0"])
        refresh(project)
    assert project.column("SELECT count(*) FROM kept_offer WHERE valid_until > now()") == [2]
    open_shop(project, "a", {"price": 100, "stock": 9}, kinds=["commerce"])
    assert list_cheapest(project) == ["a0"]


def test_held_price_is_in_doubt_until_it_is_approved(project):
    stock_shop(project, "a", *[{"price": 1000}] * 12)
    stock_shop(project, "a", *[{"price": 10}] * 12)
    assert read_standing(project) == ("in doubt", "a newer value is held")
    project.approve("commerce", "a")
    assert project.sql("SELECT DISTINCT standing, amount FROM offers") == [("sound", 10)]


def test_lowest_of_unknown_price_types_is_never_assumed(project):
    prices = [
        {"Цена": 200, "РОЦ": 190, "МИЦ": 180, "Опт от 100 тыс.": 120},
        {"Колонка 1": 200, "Колонка 2": 150},
        {"Розничная": 200, "Опт от 100 тыс.": 120},
        {"Опт от 100 тыс.": 120},
    ]
    records = [{"prices": [{"type": key, "amount": value} for key, value in each.items()]} for each in prices]
    options = {"price_records": "prices", "fields": {"sku": "art", "price": "amount", "price_type": "type"}}
    stock_shop(project, "a", *records, **options)
    read = "SELECT amount, standing FROM offers ORDER BY sku"
    assert project.sql(read) == [(200, "sound")] * 3 + [(120, "in doubt")]
    stock_shop(project, "a", *records, **options, settings={"price_type": "опт от 100 тыс."})
    assert project.sql(read) == [(120, "sound"), (200, "sound"), (120, "sound"), (120, "sound")]


def test_names_are_evidence(project):
    def good(brand, article, title, ean=None):
        return {"brand": brand, "article": article, "title": title, "ean": ean}

    cases = [
        (good("IEK", "MVA20", "Circuit breaker", EAN), good("EKF", "PG7", "Cable gland", EAN), "apart"),
        (good("IEK", "L1", "Lamp 5 W", "4600000000022"), good("EKF", "Z9", "Lamp LED", "4600000000022"), "in doubt"),
        (good("IEK", "S1", "Выключатель", "4600000000039"), good(None, None, "Выкл. 1П", "4600000000039"), "sound"),
        (good(None, None, None, "20000011"), good(None, None, None, "20000011"), "apart"),
        (good("IEK", "K1", "Коробка"), good(None, "K1", "Коробка для полых стен 80х80 IEK"), "sound"),
        (good("Schneider Electric", "K2", "Реле"), good(None, "K2", "Реле (Schneider Electric) 24В"), "sound"),
        (good("ABB", "K3", "Реле"), good(None, "K3", "Реле, аналог ABB"), "apart"),
        (good("ABB", "K4", "Реле"), good(None, "K4", "Катушка для ABB"), "apart"),
    ]
    open_shop(project, "a", *(case[0] for case in cases)), stock_shop(project, "b", *(case[1] for case in cases))
    found = {first: read_standing(project, second)[0] for first, second in list_matches(project)}
    assert [found.get(f"a{n}", "apart") for n in range(len(cases))] == [case[2] for case in cases]
    assert ("a0", "b0") in project.sql("SELECT sku, other_sku FROM match_suggestions")
    assert describe_comparison(project.engine, "b").startswith("b: 3 of 8 offers can be compared. Of the rest, ")
    cases[6][1]["title"] = "Реле ABB"
    stock_shop(project, "b", *(case[1] for case in cases))
    assert ["a6", "b6"] in list_matches(project)


def test_one_article_for_two_products_is_two_matches(project):
    lamp = {"brand": "Gauss", "article": "LP-1"}
    stock_shop(project, "a", lamp | {"title": "Lamp 5 W"}, lamp | {"title": "Lamp 50 W"})
    assert list_matches(project) == []
    stock_shop(project, "a", lamp | {"title": "Lamp 5 W"}, lamp | {"title": "Lamp 5W, sale"})
    assert list_matches(project) == [["a0", "a1"]]


def test_own_products_get_the_best_sound_offer_and_never_compete(project):
    others = [{"brand": "IEK", "article": article} for article in ("LONE", "FREE", "NONE")]
    open_shop(project, "ours", GOOD | {"price": 1}, *others, settings={"own": True})
    open_shop(project, "a", GOOD | {"price": 100}, others[0], others[1] | {"price": "on request"})
    stock_shop(project, "b", GOOD | {"price": 90})
    assert project.sql("SELECT sku, offer_sku, unit_price, why_none FROM own_offers ORDER BY sku") == [
        ("ours0", "b0", 90, None),
        ("ours1", "a1", 10, None),
        ("ours2", None, None, "a/a2: it has no price."),
        ("ours3", None, None, "No supplier lists it."),
    ]
    assert project.sql("SELECT sku, suppliers FROM offers WHERE is_cheapest") == [("b0", 2)]


def test_sweep_compares_only_what_changed_and_reports_only_much(project, monkeypatch):
    def sweep_and_report(price):
        open_shop(project, "a", GOOD | {"price": price}, *[{}] * 20, settings={"discounts": [idle]})
        refresh_offers(project.engine, project.config)
        unkept = project.column("SELECT 22 - count(*) FROM kept_offer")[0]
        return unkept, *map(len, report_after_sweeps(project.engine, project.config, ["a"]))

    monkeypatch.setattr("ingestion_assets.offers.refresh._PRODUCTS_ALWAYS_REPORTED", 0)
    idle = {"percent": 5, "brand": "Other"}
    open_shop(project, "b", GOOD)
    assert [sweep_and_report(price) for price in (10, 10, 11)] == [(22, 1, 1), (0, 0, 0), (2, 0, 0)]
