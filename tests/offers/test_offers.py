from decimal import Decimal
from pathlib import Path

import dagster as dg
import pytest

from ingestion_assets import build_definitions
from ingestion_assets.cli.export import export
from tests.support.shops import list_matches, stock_shop
from tests.support.supplier import make_skus


def materialize(asset):
    job = build_definitions().resolve_implicit_global_asset_job_def()
    return job.execute_in_process(asset_selection=[dg.AssetKey(asset)])


def test_barcode_and_article_link_up_and_a_shared_barcode_links_nothing(project):
    stock_shop(project, "a", {"ean": "4600000000015", "brand": "X", "article": "1"}, *[{"ean": "4600000000022"}] * 2)
    stock_shop(project, "b", {"ean": "4600000000015", "brand": "Y", "article": "1"}, {"ean": "4600000000022"})
    stock_shop(project, "c", {"brand": "Y", "article": "1"})
    assert list_matches(project) == [["a0", "b0", "c0"]]


def test_brand_aliases_follow_the_config(project):
    (
        stock_shop(project, "a", {"brand": "IEK", "article": "1"}),
        stock_shop(project, "b", {"brand": "иэк", "article": "1"}),
    )
    stock_shop(project, "c", {"brand": "EKF", "article": "2"})
    stock_shop(project, "d", {"brand": "EKF", "article": "2"})
    project.save(offers={"brand_aliases": {"IEK": ["ИЭК", "IEK Group"]}})
    (materialization,) = materialize("offers").asset_materializations_for_node("offers")
    assert materialization.metadata["articles_with_several_suppliers"].value == 2
    project.save()
    export("offers", Path("offers.csv"))
    assert list_matches(project) == [["c0", "d0"]]


def test_offer_without_a_price_stands_in_nobodys_way(project):
    good = {"brand": "A", "article": "1"}
    stock_shop(project, "dear", good | {"price": 12, "stock": 7})
    stock_shop(project, "cheap", good | {"price": 11, "unit": "Штука", "stock": "Много"})
    stock_shop(project, "free", good | {"price": 0})
    stock_shop(project, "asks", good | {"price": "on request"})

    rows = project.sql("SELECT source, is_cheapest, quantity FROM offers WHERE is_cheapest IS NOT NULL ORDER BY amount")
    assert rows == [("cheap", True, None), ("dear", False, 7)]
    assert project.sql("SELECT DISTINCT suppliers, price_age_seconds >= 0, stock_age_seconds >= 0 FROM offers") == [
        (4, True, True)
    ]


def test_offer_shows_the_price_that_the_account_would_pay(project):
    prices = {"recommended_retail": "advice", "base": "price", "personal": "ours"}
    stock_shop(project, "a", {"advice": 5, "price": 10, "ours": 9}, fields={"sku": "art", "price": prices})
    assert project.sql("SELECT price_type, amount FROM offers") == [("personal", 9)]


def test_price_changes_say_what_moved_from_what_and_the_ui_shows_the_largest(project, supplier):
    for prices in ((10, 10, 10), (11, 2.5, 10), (11, "on request", 10)):
        supplier.serve([{"art": sku, "price": price} for sku, price in zip("ABC", prices, strict=True)])
        project.sweep("commerce")
    assert project.sql(
        "SELECT sku, old_amount, new_amount, change_percent FROM price_changes ORDER BY changed_at, sku"
    ) == [
        ("A", 10, 11, 10),
        ("B", 10, Decimal("2.5"), -75),
        ("B", Decimal("2.5"), None, None),
    ]
    (materialization,) = materialize("price_changes").asset_materializations_for_node("price_changes")
    assert [record.data["new_amount"] for record in materialization.metadata["largest_moves"].records] == [
        "2.5",
        "11",
        None,
    ]
    assert materialization.metadata["moves_in_last_day"].value == 3


@pytest.mark.parametrize(
    ("price", "count", "passes"),
    [(1000, 50, False), (None, 50, False), (1, 11, False), (1000, 10, True), (11, 50, True)],
)
def test_check_fails_when_prices_jump_or_go_null_across_a_supplier(project, supplier, price, count, passes):
    for moved in (0, count):
        supplier.serve([{"art": sku, "price": price if n < moved else 10} for n, sku in enumerate(make_skus(50))])
        project.sweep("commerce")
    (check,) = materialize("price_changes").get_asset_check_evaluations()
    assert check.passed == passes
    assert passes or f"{count} of 50 base prices" in check.description
