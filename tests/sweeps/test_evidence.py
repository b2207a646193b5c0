"""An error is never data, and nothing is closed on less than proof."""

import gzip
import json

import pytest

from ingestion_assets.sweeps import completeness
from resources.cursors.boundary import Fact
from resources.errors import SupplierError, SweepError
from resources.formats import documents
from tests.support.supplier import Answer, make_skus

NUMBERED = {"kind": "page_offset", "param": "page"}
TOTAL = NUMBERED | {"total": "total"}
FEED = {"kind": "revision", "param": "page", "revision": "revision"}


def offers(skus, **envelope):
    return Answer({"items": [{"art": sku, "price": 10, "stock": 5} for sku in skus], **envelope})


def stock_up(project, supplier, skus="ABCDEF", cursor=NUMBERED, **keys):
    project.declare(commerce={"absent_stock": "zero", "cursor": cursor, **keys})
    supplier.serve(offers(skus, total=len(skus), revision=2), revision=2)
    project.sweep("commerce")


def list_zeroed(project):
    return project.column("SELECT sku FROM stock WHERE quantity = 0 ORDER BY sku")


@pytest.mark.parametrize(
    "error",
    [
        {"success": False, "errors": ["busy"]},
        {"success": False},
        {"errors": [{"message": "busy"}]},
        {"error": "busy"},
        {"Status": "ERROR"},
    ],
)
def test_error_under_200_fails_the_page(project, supplier, error):
    stock_up(project, supplier)
    supplier.serve(offers("AB"), offers("", **error))
    for _ in range(3):
        with pytest.raises(SupplierError, match=r"page 2: .* reports an error"):
            project.sweep("commerce")
    assert project.column("SELECT quantity FROM stock") == [5] * 6


@pytest.mark.parametrize("envelope", [{"errors": []}, {"error": None}, {"error": {"code": 0, "message": ""}}])
def test_empty_error_is_none(project, supplier, envelope):
    supplier.serve("AB", **envelope)
    assert project.sweep().records == 2


def test_declared_error_replaces_the_default_rule(project, supplier):
    project.declare(catalog={"error": "fault.text"})
    supplier.serve("AB", error="no more")
    assert project.sweep().records == 2
    supplier.serve("AB", fault={"text": "Stale cache"})
    with pytest.raises(SupplierError, match="reports an error: Stale cache"):
        project.sweep()


def test_partial_graphql_reply_fails_and_the_price_stays(project, supplier):
    project.declare(commerce={"records": "data.items", "cursor": {"kind": "opaque"}})
    supplier.serve(Answer({"data": {"items": [{"art": "A", "price": 10}]}}))
    project.sweep("commerce")
    supplier.serve(Answer({"data": {"items": [{"art": "A", "price": None}]}, "errors": [{"message": "timeout"}]}))
    with pytest.raises(SupplierError, match="partial GraphQL reply"):
        project.sweep("commerce")
    assert project.column("SELECT amount FROM prices") == [10]


def test_other_reply_with_records_and_errors_is_stored_with_a_warning(project, supplier, caplog):
    stock_up(project, supplier, "AB", {"kind": "opaque"})
    supplier.serve(offers("AC", errors=["B is locked"]))
    assert "B is locked" in project.sweep("commerce").caveat
    assert "B is locked" in caplog.text
    assert project.sql("SELECT sku, quantity FROM stock ORDER BY sku") == [("A", 5), ("B", 5), ("C", 5)]


@pytest.mark.parametrize(
    ("cursor", "pages"),
    [
        (NUMBERED, [offers("AB"), offers("DE"), offers("F")]),
        (TOTAL, [offers("AB", total=6), offers("DE"), offers("FG")]),
        (TOTAL, [offers("AB", total=6), offers("DE", total=4), offers("FG", total=6)]),
        (NUMBERED, [offers("")]),
        (FEED, [offers("AB", revision=2), offers("", revision=3), offers("EF", revision=4), offers("", revision=4)]),
        (FEED, [offers("AB", revision=2), offers("AB", revision=2)]),
    ],
    ids=["no total", "total on page 1", "total like what remains", "nothing", "gap in a feed", "repeat in a feed"],
)
def test_one_pass_that_no_total_vouches_for_zeroes_nothing(project, supplier, cursor, pages):
    stock_up(project, supplier, cursor=cursor)
    supplier.serve(*pages)
    assert project.sweep("commerce", full=True).caveat
    assert list_zeroed(project) == []


def test_without_a_total_the_second_absence_zeroes(project, supplier):
    stock_up(project, supplier)
    supplier.serve(offers("AB"), offers("DE"), offers("F"))
    project.sweep("commerce")
    supplier.serve(offers("BC"), offers("DE"), offers("F"))
    project.sweep("commerce")
    assert list_zeroed(project) == []
    project.sweep("commerce")
    assert list_zeroed(project) == ["A"]


@pytest.mark.parametrize(
    ("pages", "shortfall"),
    [
        ([offers("AB", total=6), offers("CD", total=6)], "total is 6 records, but it sent 4"),
        ([offers("AB", total=6), offers("DE", total=5), offers("F", total=5)], "changed from 6 to 5"),
        ([offers("AB", total=6), offers("BD", total=6), offers("EF", total=6)], "1 of the 6 that it sent were repeats"),
    ],
)
def test_sweeps_that_fall_short_never_close_a_row(project, supplier, pages, shortfall):
    stock_up(project, supplier, cursor=TOTAL)
    supplier.serve(*pages)
    for _ in range(3):
        assert shortfall in project.sweep("commerce").shortfall
    assert project.column("SELECT quantity FROM stock") == [5] * 6
    assert project.column("SELECT amount FROM prices") == [10] * 6


def test_signs_of_a_skip_among_changes_make_the_next_sweep_full(project, supplier):
    project.declare(catalog={"cursor": {"kind": "iso_date", "param": "since", "field": "at", "page_param": "page"}})
    a, b, c = ({"art": sku, "at": "2026-01-05T10:00:00Z"} for sku in "ABC")
    supplier.serve([a, b], [c])
    project.sweep()
    supplier.serve([a, b], [b, c])
    assert [project.sweep().is_full for _ in range(2)] == [False, True]


def test_guard_holds_renamed_products_until_they_are_approved(project, supplier):
    supplier.serve(make_skus(100))
    project.sweep()
    supplier.serve(make_skus(100, start=24))
    for _ in range(3):
        project.sweep()
    assert len(project.active_skus()) == 124
    assert project.count_held() == 24


@pytest.mark.parametrize("removed", ["items[?deleted].art", "items[?deleted]"])
@pytest.mark.parametrize(("order", "expected"), [(1, ("Anew", True)), (-1, ("Product A", False))])
def test_of_a_removal_and_a_record_on_one_page_the_later_stands(project, supplier, removed, order, expected):
    project.declare(catalog={"cursor": FEED | {"removed": removed}})
    supplier.serve("A", revision=2)
    project.sweep()
    supplier.serve("A", [{"art": "A", "deleted": True}, {"art": "A", "title": "Anew"}][::order], revision=3)
    project.sweep()
    assert project.sql("SELECT name, is_active FROM products") == [expected]


def test_sweeps_view_counts_what_is_missing_and_each_entity_apart(project, supplier):
    stock_up(project, supplier, "ABC", TOTAL)
    supplier.serve([{"art": "A", "price": 11, "stock": 5}, {"art": "B", "price": 10, "stock": 5}], total=2)
    project.sweep("commerce"), project.sweep("commerce")

    rows = project.sql("SELECT missing, counts FROM sweeps ORDER BY sweep_id")

    assert [missing for missing, _ in rows] == [0, 1, 0]
    assert [{(e, k): n for e, count in counts.items() for k, n in count.items() if n} for _, counts in rows] == [
        {("price", "added"): 3, ("stock", "added"): 3},
        {("price", "changed"): 1, ("stock", "changed"): 1},
        {("price", "retired"): 1},
    ]


def test_active_seconds_leave_out_the_time_between_runs(project, supplier):
    supplier.serve("AB", Answer(status=503))
    with pytest.raises(SupplierError):
        project.sweep()
    project.age("5 hours")
    supplier.serve("AB", "C")
    project.sweep()
    [(active, whole)] = project.sql("SELECT active_seconds, extract(epoch FROM finished_at - started_at) FROM sweeps")
    assert 0 < active <= float(whole) - 5 * 3600


@pytest.mark.slow
def test_flood_of_empty_records_is_refused_before_any_is_read(project, supplier, monkeypatch):
    monkeypatch.setattr(documents, "MAX_RECORDS", 100_000)
    flood = gzip.compress(b'{"items":[' + b"{}," * 34_000_000 + b"{}]}", 1)
    supplier.serve(Answer(flood, headers={"Content-Encoding": "gzip"}))
    with pytest.raises(SupplierError, match="has over 100,000 records"):
        project.sweep()
    assert project.column("SELECT count(*) FROM quarantine") == [0]


def test_flood_below_that_limit_is_refused_once_too_many_are_bad(project, supplier):
    supplier.serve(Answer(json.dumps({"items": [{}] * 20_000})))
    with pytest.raises(SweepError, match="At least 2001 of 20000 records are bad"):
        project.sweep()


@pytest.mark.parametrize("fact", Fact)
def test_every_fact_has_one_level(fact):
    assert sum(fact in rules for rules in completeness._RULES.values()) == 1
