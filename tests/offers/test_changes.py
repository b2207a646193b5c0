"""The view `changes`, as sweeps fill it."""

from decimal import Decimal

import pytest

from resources.errors import SweepError
from tests.support.changes import ChangeFeed
from tests.support.mirror import Mirror, summarize
from tests.support.supplier import make_skus

TIERS = {"price_records": "tiers", "fields": {"sku": "art", "price": "price", "min_quantity": "least"}}


@pytest.fixture
def mirror(project):
    return Mirror(project)


def sweep(project, kind, *pages):
    project.supplier.serve(*pages)
    project.sweep(kind)


def offer(sku, price, stock=5):
    return {"art": sku, "price": price, "stock": stock}


def tiers(sku, prices):
    return {"art": sku, "tiers": [{"least": least, "price": price} for least, price in prices.items()]}


def test_each_change_has_the_values_of_its_time_however_late_it_is_read(project, mirror):
    for price in ("10.50", "20", "30"):
        sweep(project, "commerce", [offer("A", price)])

    assert summarize(mirror.catch_up(), "amount", "quantity") == [
        ("price", "added", "A", Decimal("10.50"), None),
        ("stock", "added", "A", None, 5),
        ("price", "changed", "A", 20, None),
        ("price", "changed", "A", 30, None),
    ]


def test_unchanged_records_write_nothing(project, mirror):
    sweep(project, "catalog", ["A", "B"])
    sweep(project, "commerce", [offer("A", "1.10"), offer("B", 2)])
    mirror.catch_up()
    head = project.sql("SELECT CAST(xmin AS text) FROM change_head")

    sweep(project, "catalog", ["A"])  # B is only missing, and then confirmed.
    sweep(project, "catalog", ["B", "A"])
    sweep(project, "commerce", [offer("A", "1.1"), offer("B", "not a price, so it is quarantined", stock=[])])
    sweep(project, "commerce", [offer("A", "1.100"), offer("B", 2)])

    assert mirror.catch_up() == []
    assert project.sql("SELECT CAST(xmin AS text) FROM change_head") == head


def test_first_load_copies_no_row(project, mirror):
    sweep(project, "catalog", make_skus(300), make_skus(300, start=300))

    assert len(mirror.catch_up()) == 600
    assert project.sql("SELECT (SELECT count(*) FROM change_load), (SELECT count(*) FROM change_entry)") == [(1, 0)]


def test_retired_product_takes_its_prices_and_stock_with_it_and_brings_them_back(project, mirror):
    sweep(project, "catalog", ["A", "B"])
    sweep(project, "commerce", [offer("B", 10)])
    mirror.catch_up()

    sweep(project, "catalog", ["A"])
    sweep(project, "catalog", ["A"])
    assert summarize(mirror.catch_up(), "is_active", "name", "amount") == [
        ("product", "removed", "B", False, "Product B", None),
        ("price", "removed", "B", None, None, None),
        ("stock", "removed", "B", None, None, None),
    ]
    sweep(project, "commerce", [offer("B", 11)])
    assert mirror.catch_up() == []
    sweep(project, "catalog", ["A", "B"])
    assert summarize(mirror.catch_up(), "amount") == [
        ("product", "added", "B", None),
        ("price", "added", "B", 11),
        ("stock", "added", "B", None),
    ]


def test_price_is_the_one_for_the_smallest_order(project, mirror):
    project.declare(commerce=TIERS)
    told = []
    for prices in ({10: 9, 100: 8}, {10: 9, 100: 7}, {1: 10, 10: 9, 100: 7}, {100: 7}):
        sweep(project, "commerce", [tiers("A", prices)])
        told.append(summarize(mirror.catch_up(), "min_quantity", "amount"))

    assert told == [
        [("price", "added", "A", 10, 9)],
        [],
        [("price", "changed", "A", 1, 10)],
        [("price", "changed", "A", 100, 7)],
    ]


def test_row_that_one_sweep_changes_and_changes_back_is_told_both_times(project, mirror, page_by_page):
    feed = ChangeFeed(project)
    feed.sweep([offer("A", 10)])
    mirror.catch_up()

    feed.sweep([offer("A", 12)], {"gone": ["A"]}, [offer("A", 10)], on_page=lambda _: mirror.catch_up())

    prices = [change for change in mirror.received if change["entity"] == "price"]
    assert [(change["action"], change["amount"]) for change in prices] == [
        ("added", 10),
        ("changed", 12),
        ("removed", None),
        ("added", 10),
    ]
    assert Mirror(project).catch_up() == mirror.received


def test_page_that_fails_tells_nothing(project, mirror):
    project.declare(max_bad_ratio=0)
    with pytest.raises(SweepError):
        sweep(project, "catalog", ["A"], ["B", {"title": "It has no SKU."}])

    assert summarize(mirror.catch_up()) == [("product", "added", "A")]


def test_held_rows_are_removed_only_once_approved(project, mirror):
    sweep(project, "catalog", make_skus(30))
    mirror.catch_up()
    sweep(project, "catalog", make_skus(10))
    sweep(project, "catalog", make_skus(10))
    assert mirror.catch_up() == []

    project.approve()

    assert summarize(mirror.catch_up()) == [("product", "removed", sku) for sku in make_skus(20, start=10)]
