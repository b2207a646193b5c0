"""Quantity breaks, and the rule that history as of any moment is what the present views showed then."""

import random
from decimal import Decimal
from itertools import pairwise

import pytest

from tests.support.changes import CURSOR, ChangeFeed

FLAT = {"sku": "art", "price": "p", "min_quantity": "from"}
NESTED = {"price_records": "tiers", "fields": FLAT}
COLUMNS = {
    ("prices", "price_history"): "sku, price_type, min_quantity, amount",
    ("price_breaks", "price_break_history"): "sku, price_type, min_quantity, amount",
    ("stock", "stock_history"): "sku, warehouse, quantity",
}


def flat(tiers):
    return [{"art": "A", "from": start, "p": price} for start, price in tiers.items()]


def nested(tiers):
    return [{"art": "A", "tiers": flat(tiers)}]


def list_breaks(project):
    return dict(project.sql("SELECT min_quantity, amount FROM price_breaks"))


def test_tiers_may_come_in_any_order_and_on_any_pages(project, supplier):
    project.declare(commerce={"fields": FLAT})
    records = flat({100: 8, 1: 10, "10.0": 9})
    for pages in ([[record] for record in records], [records[::-1]], [flat({10: 9}), flat({1: 10, 100: 8})]):
        supplier.serve(*pages)
        project.sweep("commerce")
    assert list_breaks(project) == {1: 10, 10: 9, 100: 8}
    assert project.sql("SELECT min_quantity, amount FROM prices") == [(1, 10)]
    assert project.column("SELECT count(*) FROM price_break_history") == [3]


@pytest.mark.parametrize("is_feed", [False, True])
def test_tier_that_leaves_a_record_goes(project, supplier, is_feed):
    feed = ChangeFeed(project, **NESTED)
    if not is_feed:
        project.declare(commerce=NESTED)
    for tiers in ({None: 10, 10: 9, 100: 8}, {10: 9, 100: 7}, {1: 11, 10: 9}):
        supplier.serve(nested(tiers))
        feed.sweep(nested(tiers)) if is_feed else project.sweep("commerce")
        assert list_breaks(project) == tiers
    assert project.column("SELECT amount FROM price_history ORDER BY valid_from") == [10, 9, 11]
    assert project.sql("SELECT old_amount, new_amount FROM price_changes ORDER BY changed_at") == [(10, 9), (9, 11)]


def test_minimum_that_moves_or_is_first_mapped_leaves_no_stale_price(project, supplier):
    project.declare(commerce={"fields": FLAT})
    for tiers in ({None: 10}, {5: 10}, {10: 12}, {5: 13}):
        supplier.serve(flat(tiers))
        project.sweep("commerce")
        assert list_breaks(project) == tiers
    assert project.column("SELECT new_amount FROM price_changes ORDER BY changed_at") == [12, 13]


def test_new_tier_leaves_no_trace_in_those_on_later_pages(project, supplier):
    project.declare(commerce={"fields": FLAT})
    supplier.serve(flat({1: 10}))
    project.sweep("commerce")
    before = project.sql("TABLE price_history")
    supplier.serve(flat({50: 8}), flat({1: 10}))
    sweep = project.sweep("commerce")
    assert (sweep.added, sweep.changed, sweep.retired, project.sql("TABLE price_history")) == (1, 0, 0, before)


def test_tier_in_a_record_of_its_own_is_spared_and_retired_like_any_row(project, supplier):
    project.declare(commerce={"fields": FLAT})
    steps = [
        ({1: 10, 10: 9}, {1: 10, 10: 9}),
        *[({1: "NaN", 10: 9, 50: 8}, {1: 10, 10: 9, 50: 8})] * 2,
        ({10: 9, 50: 8}, {1: 10, 10: 9, 50: 8}),
        ({10: 9, 50: 8}, {10: 9, 50: 8}),
    ]
    for tiers, expected in steps:
        supplier.serve(flat(tiers))
        project.sweep("commerce")
        assert list_breaks(project) == expected


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_history_as_of_any_moment_is_what_the_views_showed(project, supplier, seed):
    choose = random.Random(seed)
    fields = FLAT | {"warehouse": "key", "quantity": "value"}
    catalog, commerce = ChangeFeed(project, "catalog"), ChangeFeed(project)
    project.declare(
        catalog={"cursor": CURSOR}, commerce={"cursor": CURSOR, **NESTED, "stock_records": "at", "fields": fields}
    )
    shown = {}
    for _ in range(24):
        sku = choose.choice("AB")
        starts = [None] if sku == "A" else choose.sample([None, 1, 10], choose.randint(0, 3))
        tiers = flat({start: choose.randint(1, 3) for start in starts})
        stock = {at: choose.randint(1, 2) for at in choose.sample(["msk", "spb"], choose.randint(0, 2))}
        feed = choose.choice([catalog, commerce])
        feed.sweep({"gone": [sku]} if choose.random() < 0.3 else [{"art": sku, "tiers": tiers, "at": stock}])
        (now,) = project.column("SELECT now()")
        shown[now] = {view: project.sql(f"SELECT {c} FROM {view} ORDER BY {c}") for (view, _), c in COLUMNS.items()}

    for (view, history), columns in COLUMNS.items():
        as_of = f"SELECT {columns} FROM {history} WHERE tstzrange(valid_from, valid_to) @> :at ORDER BY {columns}"
        assert [project.sql(as_of, at=moment) for moment in shown] == [views[view] for views in shown.values()]
    for sku in "AB":
        amounts = [row[-1] for views in shown.values() for row in views["prices"] if row[0] == sku]
        moves = project.sql(
            "SELECT old_amount, new_amount FROM price_changes WHERE sku = :s ORDER BY changed_at", s=sku
        )
        assert moves == [(old, new) for old, new in pairwise(amounts) if old != new]


def test_rows_that_use_no_new_field_keep_the_released_fingerprints(project, supplier):
    supplier.serve([{"art": "A", "title": "a", "price": 1.5, "stock": 2}, {"art": "B", "title": "b"}])
    project.sweep(), project.sweep("commerce")
    stored = [
        project.column(f"SELECT fingerprint FROM {entity}_row ORDER BY sku") for entity in ("product", "price", "stock")
    ]
    assert (stored[0][0], *stored[1:]) == (
        6779101327354175512,
        [12566690121087556, 5230054353649140327],
        [1002169401881324714, -7124101342226561970],
    )


def test_row_with_another_fingerprint_and_the_same_values_has_not_changed(project, supplier):
    supplier.serve([{"art": "B", "title": "\x00"}])
    project.sweep()
    project.sql("UPDATE product_row SET fingerprint = 3935588181794028698")  # As release 0.2 cleaned it.
    assert (project.sweep().changed, project.column("SELECT count(*) FROM product_history")) == (0, [1])


@pytest.mark.parametrize("field", ["vat_rate", "pack_size", "order_multiple"])
def test_filling_in_a_field_and_emptying_it_are_changes(project, supplier, field):
    project.declare(commerce={"fields": {"sku": "art", "price": "price", field: "x"}})
    for value in (None, 20, None):
        supplier.serve([{"art": "A", "price": 1, "x": value}])
        project.sweep("commerce")
    assert project.column(f"SELECT {field} FROM price_history ORDER BY valid_from") == [None, Decimal(20), None]
    assert project.sql("TABLE price_changes") == []
