"""Whole records, lots, repeats and floods."""

from contextlib import suppress
from decimal import Decimal

import pytest

from ingestion_assets.sweeps.storage import stage
from resources.errors import SweepError
from tests.support.changes import ChangeFeed
from tests.support.supplier import Answer

STOCK = {"sku": "art", "quantity": "n", "warehouse": "at", "unit": "unit"}
NESTED = {"stock_records": "at", "fields": {"sku": "art", "warehouse": "key", "quantity": "value"}}
LOTS = {"fields": STOCK, "duplicates": "sum"}


def lot(quantity, sku="A", **more):
    return {"art": sku, "at": "w2", "n": quantity, **more}


def list_stock(project):
    return dict(project.sql("SELECT warehouse, quantity FROM stock"))


def test_record_that_arrives_replaces_all_its_warehouses(project):
    feed = ChangeFeed(project, **NESTED)
    for stock in ({"msk": 3, "spb": 7}, {"msk": 2}, [], {"spb": 7}):
        feed.sweep([{"art": "A", "at": stock}])
        assert list_stock(project) == dict(stock)


@pytest.mark.parametrize("on_one_page", [True, False])
def test_later_whole_record_of_one_sweep_replaces_the_earlier_and_does_not_flip(project, on_one_page):
    feed = ChangeFeed(project, **NESTED)
    records = [{"art": "A", "at": at} for at in ({"msk": 3, "spb": 7}, {"ekb": 1}, {"msk": 2})]
    feed.sweep(*([records] if on_one_page else [[record] for record in records]))
    history = project.sql("SELECT * FROM stock_history")
    feed.sweep(full=True)
    assert list_stock(project) == {"msk": 2}
    assert project.sql("SELECT * FROM stock_history") == history


def test_warehouse_that_leaves_a_complete_list_is_zero(project):
    feed = ChangeFeed(project, **NESTED, absent_stock="zero")
    feed.sweep([{"art": "A", "at": {"msk": 3, "spb": 7}}])
    assert [feed.sweep([{"art": "A", "at": {"msk": 3}}]).changed for _ in range(2)] == [1, 0]
    assert list_stock(project) == {"msk": 3, "spb": 0}


def test_flat_record_and_bad_record_replace_nothing(project):
    feed = ChangeFeed(project, fields=STOCK)
    feed.sweep([lot(3, at="msk"), lot(7, at="spb")])
    feed.sweep([lot(2, at="msk")])
    feed.declare(**NESTED)
    feed.pages.clear()
    feed.sweep([{"art": "A", "at": {"msk": "NaN"}}])
    assert list_stock(project) == {"msk": 2, "spb": 7}


def test_whole_record_leaves_what_another_listing_gave(project, supplier):
    cursor = {"kind": "iso_date", "param": "since", "field": "on"}
    project.declare(commerce=NESTED | {"for_each": {"values": ["msk", "spb"]}, "path": "/{each}", "cursor": cursor})
    for quantity in (1, 2):
        record = {"art": "A", "on": "2020-01-02"}
        supplier.answer = lambda request, n=quantity, r=record: {"items": [r | {"at": {request.path[1:]: n}}]}
        assert project.sweep("commerce").is_full == (quantity == 1)
        assert list_stock(project) == {"msk": quantity, "spb": quantity}


def test_lots_are_added_on_a_page_across_pages_and_after_a_resume(project, supplier):
    project.declare(commerce=LOTS)
    pages = [[lot(7), lot("0.1")], [lot(3)], [lot("0.2")], [lot(1)]]
    states = []
    for _ in range(2):
        supplier.serve(*pages[:2], Answer(status=503))
        with pytest.raises(SweepError):
            project.sweep("commerce")
        supplier.serve(*pages)
        assert project.sweep("commerce").changed == 0
        states.append(project.sql("SELECT quantity, changed_at FROM stock") + project.sql("TABLE stock_history"))
    assert states[0] == states[1]
    assert project.column("SELECT quantity FROM stock_history") == [Decimal("11.3")]
    assert project.column("SELECT count(*) FROM sweep_lots") == [0]


def test_readers_see_no_partial_sum(project, supplier):
    project.declare(commerce=LOTS)
    supplier.serve([lot(7), lot(3), lot(1, "B"), lot(2, "B")])
    project.sweep("commerce")
    pages = [[lot(7), lot(5, "B"), lot(5, "C")], [lot(6), lot("NaN", "B"), lot("NaN", "C")]]
    supplier.serve(*pages, Answer(status=503))
    with pytest.raises(SweepError):
        project.sweep("commerce")
    assert project.column("SELECT quantity FROM stock ORDER BY sku") == [10, 3]
    supplier.serve(*pages)
    assert project.sweep("commerce").caveat.startswith("There is no total")
    assert project.column("SELECT quantity FROM stock ORDER BY sku") == [13, 3]


def test_lots_that_cannot_be_added_have_no_quantity(project, supplier):
    project.declare(commerce=LOTS)
    cases = {
        "empty": ([lot(7, unit="m"), lot(0, unit="km")], (7, None, "m")),
        "null": ([lot(7), lot(None)], (None, "7 + ?", None)),
        "nulls": ([lot(None), lot(None)], (None, None, None)),
        "units": ([lot(7, unit="m"), lot(3, unit="km"), lot(1, unit="m")], (None, "3 km + 8 m", None)),
        "vast": (
            [lot("12345678901234567.89"), lot("1e-18")],
            (Decimal("12345678901234567.89" + "0" * 15 + "1"), None, None),
        ),
        "words": ([lot("Много"), lot(3), lot(4)], (None, "7 + Много", None)),
    }
    records = [record | {"art": sku} for sku, (lots, _) in cases.items() for record in lots]
    for ordered in (records, records[::-1]):
        supplier.serve(ordered)
        project.sweep("commerce")
    stored = project.sql("SELECT quantity, quantity_text, unit FROM stock_history ORDER BY sku")
    assert stored == [expected for _, expected in cases.values()]


def test_in_a_feed_a_whole_record_has_all_the_lots(project):
    feed = ChangeFeed(project, stock_records="lots", **LOTS)
    feed.sweep([{"art": "A", "lots": [lot(7), lot(3)]}], [{"art": "A", "lots": [lot(7), lot(1)]}])
    assert list_stock(project) == {"w2": 8}


def die(sweep):
    raise SystemExit


def sweep_page_by_page(project):
    while not ((cursor := project.cursor("commerce")) and cursor.done):
        with suppress(SystemExit):
            project.sweep("commerce", on_page=die)
    return project.sweep("commerce")


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize(
    ("one", "two", "repeats"),
    [
        ([[lot(1), lot(1), lot(2, "B"), {}], [lot(1, at="w3"), {}]], [[lot(1), lot(2, "B")]], None),
        ([[lot(1), lot(2, "B")], [lot(2, "B"), lot(3, "D")], [lot(9, "B"), lot(3, "D")]], [], "one: 2"),
        ([[lot(1), lot("NaN", "C")], [lot(9, "B"), lot("NaN", "C")]], [], "one: 1"),
        ([[lot(1)]], [[lot(1), lot(4, "D")], [lot(1), lot(4, "D"), lot(2, "B")]], "two: 2"),
    ],
)
def test_repeats_are_counted_within_a_listing(project, supplier, one, two, repeats, resume):
    listings = {"for_each": {"values": ["one", "two"]}, "path": "/{each}"}
    project.declare(commerce={"fields": STOCK | {"price": "price"}, **listings})
    pages = {"/one": [*one, *[[]] * 9], "/two": [*two, *[[]] * 9]}
    supplier.answer = lambda request: {"items": pages[request.path][request.page - 1]}
    sweep = sweep_page_by_page(project) if resume else project.sweep("commerce")
    assert f"{repeats} records came twice" in sweep.caveat if repeats else "came" not in sweep.caveat


def test_repeat_is_noticed_though_it_is_spelt_unlike_the_stored_row(project, supplier):
    project.declare(commerce={"fields": STOCK})
    supplier.serve([lot("1.10")])
    project.sweep("commerce")
    supplier.serve([lot("1.1")], [lot("1.1"), lot(1, "B")])
    assert project.sweep("commerce").caveat.startswith("1 records came twice")


def test_flood_of_bad_records_is_refused_as_soon_as_that_is_certain(project, supplier, monkeypatch):
    read, read_records = [], stage.read_records
    monkeypatch.setattr(stage, "read_records", lambda *a, **k: read.extend(a[1]) or read_records(*a, **k))
    project.declare(max_bad_ratio=0.1)
    supplier.serve([{}] * 10_000)
    with pytest.raises(SweepError, match="At least 1001 of 10000 records are bad"):
        project.sweep("commerce")
    assert len(read) == 2000  # It stops with the chunk that has the 1,001st.


def test_bad_records_at_the_start_of_a_good_page_are_no_flood(project, supplier):
    project.declare(max_bad_ratio=0.1)
    supplier.serve([*[{}] * 20, *(lot(1, f"P{number}") for number in range(180))])
    assert project.sweep("commerce").quarantined == 20


def test_quarantine_has_one_cause_for_many_values(project, supplier):
    supplier.serve([{"art": f"P{n}", "price": price} for n, price in enumerate(["1,234", "2,345", "NaN", "1.2.3"])])
    project.sweep("commerce")
    causes = project.sql("SELECT left(cause, 21), count(DISTINCT reason) FROM quarantine GROUP BY cause ORDER BY 1")
    assert causes == [("price is ambiguous: t", 2), ("price is not a number", 2)]
