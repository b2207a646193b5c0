from decimal import Decimal

import pytest

from ingestion_assets.sweeps.repairs import replay_quarantine
from tests.support.changes import ChangeFeed

PRICE = {"sku": "art", "price": "price"}
STOCK = {"sku": "art", "quantity": "n", "warehouse": "at"}


def replay(project, kind="commerce"):
    source = project.config.get_source("acme")
    return replay_quarantine(source, source.list_partitions(kind)[0], project.engine, "test")


def offer(price, sku="A"):
    return {"art": sku, "price": price}


def give(feed, records, how):
    if how == "one page":
        feed.sweep(records)
    elif how == "one sweep":
        feed.sweep(*([record] for record in records))
    else:
        for record in records:
            feed.sweep([record])


@pytest.mark.slow
@pytest.mark.parametrize("how", ["one page", "one sweep", "several sweeps"])
@pytest.mark.parametrize(
    ("prices", "expected"),
    [
        (["1,234", "20", "12 or 13"], "20"),
        (["1,234", "20"], "20"),
        (["1,234", "5"], "5"),
        (["20", "1,234"], "1.234"),
        (["1,234", "2,345"], "2.345"),
        (["2,345", "1,234", "2,345"], "2.345"),
        (["1,234", "20", "1,234"], "1.234"),
        (["1,234", "12 or 13"], "5"),
    ],
)
def test_replay_leaves_the_newest_value(project, prices, expected, how):
    feed = ChangeFeed(project, fields=PRICE)
    feed.sweep([offer(5)])
    give(feed, [offer(price) for price in prices], how)
    feed.declare(decimal_separator=",")
    for _ in range(2):
        replay(project)
        assert project.column("SELECT amount FROM prices") == [Decimal(expected)]


def test_older_record_stays_outdated_once_a_newer_one_is_released(project):
    feed = ChangeFeed(project, fields=STOCK)
    records = [{"art": "A", "at": "msk", "n": "1,234"}, {"art": "A", "at": "msk", "n": 20}]
    feed.sweep([*records, {"art": "A", "at": "spb", "n": "2,345"}])
    feed.declare(decimal_separator=",")
    assert "2 records left quarantine" in replay(project)
    assert project.sql("SELECT warehouse, quantity FROM stock ORDER BY 1") == [("msk", 20), ("spb", Decimal("2.345"))]


def test_replay_is_a_state_of_its_own_in_history(project):
    feed = ChangeFeed(project, fields=PRICE)
    feed.sweep([offer(20)], [offer("1,234")])
    feed.declare(decimal_separator=",")
    replay(project)
    assert project.column("SELECT amount FROM price_history ORDER BY valid_from") == [20, Decimal("1.234")]


def test_replay_keeps_the_first_record_of_a_full_sweep(project, supplier):
    supplier.serve([offer(20), offer("1,234"), offer("1,111", "B")], [offer("2,222", "B")])
    project.sweep("commerce")
    project.declare(commerce={"decimal_separator": ","})
    replay(project)
    assert project.column("SELECT amount FROM prices ORDER BY sku") == [20, Decimal("1.111")]


@pytest.mark.parametrize("was_stored", [False, True])
def test_replay_revives_nothing_that_was_removed(project, was_stored):
    feed = ChangeFeed(project, fields=PRICE)
    feed.sweep([offer(5, "A" if was_stored else "B")])
    feed.sweep([offer("1,234")], {"gone": ["A"]})
    feed.declare(decimal_separator=",")
    replay(project)
    assert project.column("SELECT amount FROM prices WHERE sku = 'A'") == []


def test_replay_stores_what_came_back_after_its_removal(project):
    feed = ChangeFeed(project, fields=PRICE)
    feed.sweep([offer(5)], {"gone": ["A"]}, [offer("1,234")])
    feed.declare(decimal_separator=",")
    replay(project)
    assert project.column("SELECT amount FROM prices") == [Decimal("1.234")]


def test_record_whose_sku_was_unreadable_waits_after_any_removal(project):
    feed = ChangeFeed(project, fields=PRICE)
    feed.sweep([{"code": "A", "price": 5}], {"gone": ["A"]})
    feed.declare(fields=PRICE | {"sku": "code"})
    assert "1 cannot be replayed safely" in replay(project)
    assert project.column("SELECT amount FROM prices") == []


@pytest.mark.parametrize(
    ("records", "expected"),
    [([{"spb": "1,234"}, {}], []), ([{"spb": "1,234"}], ["spb"]), ([{"spb": "1,234"}, {"ekb": "2,345"}], ["ekb"])],
)
def test_replay_of_whole_records_leaves_the_warehouses_of_the_newest(project, records, expected):
    feed = ChangeFeed(project, stock_records="at", fields={"sku": "art", "warehouse": "key", "quantity": "value"})
    feed.sweep([{"art": "A", "at": {"msk": 3}}])
    feed.sweep([{"art": "A", "at": at} for at in records])
    feed.declare(decimal_separator=",")
    replay(project)
    assert project.column("SELECT warehouse FROM stock") == expected


def test_replay_stores_no_placeholder(project, supplier, monkeypatch):
    monkeypatch.setenv("WH", "moscow-1")
    block = {"params": {"wh": "${WH}"}, "fields": STOCK}
    project.declare(commerce=block)
    for quantity in (5, "1,234"):
        supplier.serve([{"art": "A", "at": "moscow-1", "n": quantity}])
        project.sweep("commerce")
    project.declare(commerce=block | {"decimal_separator": ","})
    assert "wait for the next full sweep" in replay(project)
    assert project.sql("SELECT warehouse, quantity FROM stock") == [("moscow-1", 5)]


def test_replay_merges_no_skus(project, supplier):
    supplier.serve([{"art": "A\x00"}, {"art": "A\ud800"}])
    project.sweep()
    replay(project, "catalog")
    assert project.sql("SELECT (SELECT count(*) FROM products), (SELECT count(*) FROM quarantine)") == [(0, 2)]


def test_replay_takes_no_lot_for_the_whole(project, supplier):
    block = {"fields": STOCK, "duplicates": "sum"}
    project.declare(commerce=block)
    for lot in (3, "1,234"):
        supplier.serve([{"art": "A", "n": 7}, {"art": "A", "n": lot}])
        project.sweep("commerce")
    project.declare(commerce=block | {"decimal_separator": ","})
    replay(project)
    assert project.column("SELECT quantity FROM stock") == [10]
