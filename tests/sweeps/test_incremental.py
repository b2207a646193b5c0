from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from resources.errors import CursorLoopError, SupplierError
from resources.formats.dates import format_date_like
from tests.support.supplier import Answer, make_records

T = "2026-03-01T10:00:00Z"
BY_DATE = {"cursor": {"kind": "iso_date", "param": "since", "field": "at", "page_param": "page"}}
BY_REVISION = {"cursor": {"kind": "revision", "param": "since", "revision": "rev", "removed": "gone"}}


def serve_dated(supplier, records):
    def answer(request):
        changed = [record for record in records if record["at"] > request.params.get("since", "")]
        return {"items": changed[(request.page - 1) * 2 : request.page * 2]}

    supplier.answer = answer
    supplier.requests.clear()


def serve_feed(supplier, feed):
    """Each entry of the feed is one revision: its records and its removals."""

    def answer(request):
        since = int(request.params.get("since", 0))
        records, gone = feed[since] if since < len(feed) else ([], [])
        return {"items": make_records(records), "gone": list(gone), "rev": min(since + 1, len(feed))}

    supplier.answer = answer
    supplier.requests.clear()


def test_ties_at_the_watermark_lose_nothing(project, supplier):
    project.declare(catalog=BY_DATE)
    records = [{"art": sku, "at": T} for sku in "ABCDE"]
    serve_dated(supplier, records)
    assert project.sweep().watermark == "2026-03-01T09:55:00Z"
    records.append({"art": "F", "at": T})

    sweep = project.sweep()

    assert (sweep.is_full, sweep.added, sweep.changed) == (False, 1, 0)
    assert project.active_skus() == list("ABCDEF")


def test_watermark_is_never_later_than_the_sweeps_first_start(project, supplier):
    project.declare(catalog=BY_DATE)
    supplier.serve([{"art": "A", "at": "2999-01-01T00:00:00Z"}], Answer(status=503))
    with pytest.raises(SupplierError):
        project.sweep()
    project.sql("UPDATE sweep SET started_at = '2026-05-01 12:00Z'")
    supplier.serve([], [])
    assert project.sweep().watermark == "2026-05-01T11:55:00Z"


def test_incremental_sweeps_retire_nothing_that_is_merely_absent(project, supplier):
    project.declare(catalog=BY_DATE)
    serve_dated(supplier, [{"art": "A", "at": T}])
    first = project.sweep()
    serve_dated(supplier, [])
    assert {project.sweep().watermark for _ in range(3)} == {first.watermark}
    assert project.active_skus() == ["A"]


@pytest.mark.parametrize("why", ["asked", "a week has passed", "the mapping changed"])
def test_incremental_source_sweeps_in_full(project, supplier, why):
    project.declare(catalog=BY_DATE)
    serve_dated(supplier, [{"art": "A", "at": T}])
    project.sweep()
    if why == "a week has passed":
        project.sql("UPDATE sweep SET started_at = started_at - interval '7 days'")
    if why == "the mapping changed":
        project.declare(catalog=BY_DATE | {"fields": {"sku": "art", "brand": "maker"}})

    assert project.sweep(full=why == "asked").is_full
    assert not any("since" in request.params for request in supplier.requests)
    assert not project.sweep().is_full


def test_full_replaces_an_unfinished_incremental_sweep_and_survives_a_failure(project, supplier):
    project.declare(catalog=BY_DATE)
    serve_dated(supplier, [{"art": "A", "at": T}])
    project.sweep()
    supplier.serve(Answer(status=503))
    for full in (False, True):
        with pytest.raises(SupplierError):
            project.sweep(full=full)
    serve_dated(supplier, [])
    assert project.sweep().is_full


def test_incremental_sweep_keeps_the_last_of_a_repeated_key_and_does_not_flip(project, supplier):
    project.declare(catalog=BY_DATE)
    supplier.serve([{"art": "A", "title": "first", "at": T}])
    project.sweep()
    supplier.serve([{"art": "A", "title": "second", "at": T}], [{"art": "A", "title": "third", "at": T}])

    assert [project.sweep().changed for _ in range(3)] == [1, 0, 0]
    assert project.column("SELECT name FROM product_history ORDER BY valid_from") == ["first", "third"]


def test_revision_outlives_the_sweep_and_removals_retire_at_once(project, supplier):
    project.declare(catalog=BY_REVISION)
    feed = [("AB", ""), ("C", "")]
    serve_feed(supplier, feed)
    assert project.sweep().watermark == "2"
    feed += [("", "A"), ("D", ["unknown"])]
    serve_feed(supplier, feed)

    sweep = project.sweep()

    assert supplier.requests[0].params == {"since": "2"}
    assert (sweep.retired, sweep.watermark) == (1, "4")
    assert project.active_skus() == list("BCD")


def test_change_made_during_a_full_revision_sweep_is_not_lost(project, supplier):
    project.declare(catalog=BY_REVISION)
    serve_feed(supplier, [("AB", ""), ([{"art": "A", "title": "renamed"}], "B")])
    project.sweep()
    assert project.sql("SELECT name, is_active FROM product_history ORDER BY sku") == [
        ("renamed", True),
        ("Product B", False),
    ]


def test_feed_that_includes_the_revision_asked_for_ends(project, supplier):
    project.declare(catalog=BY_REVISION)
    supplier.answer = lambda request: {"items": make_records("A"), "rev": 7}
    assert project.sweep().watermark == "7"


@pytest.mark.slow
def test_feed_that_ignores_the_revision_fails(project, supplier):
    project.declare(catalog=BY_REVISION)
    supplier.answer = lambda request: {"items": make_records("A"), "rev": len(supplier.requests)}
    with pytest.raises(CursorLoopError):
        project.sweep()


def test_reply_without_its_revision_fails(project, supplier):
    project.declare(catalog=BY_REVISION)
    supplier.serve("A")
    with pytest.raises(SupplierError, match=r"catalog\.cursor\.revision"):
        project.sweep()


def test_revision_that_the_supplier_has_forgotten_leads_to_a_full_sweep(project, supplier):
    project.declare(catalog=BY_REVISION)
    serve_feed(supplier, [("A", "")])
    project.sweep()
    replies = {"1": Answer(status=410), None: {"items": make_records("AB"), "rev": 9}, "9": {"items": [], "rev": 9}}
    supplier.answer = lambda request: replies[request.params.get("since")]
    sweep = project.sweep()
    assert (sweep.is_full, sweep.watermark) == (True, "9")


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("2026-01-01T00:00:00Z", "2026-02-28T21:30:00Z"),
        ("2026-01-01T00:00:00.123Z", "2026-02-28T21:30:00.500Z"),
        ("2026-01-01T00:00:00+05:00", "2026-03-01T02:30:00+05:00"),
        ("2026-01-01 00:00:00", "2026-03-01 00:30:00"),
        ("2026-01-01", "2026-03-01"),
    ],
)
def test_watermark_is_spelt_as_the_supplier_spells_dates(example, expected):
    moment = datetime(2026, 2, 28, 21, 30, tzinfo=UTC) + timedelta(milliseconds=500)
    assert format_date_like(moment, example, ZoneInfo("Europe/Moscow")) == expected


def test_feed_may_list_one_product_again_and_again(project, supplier):
    project.declare(catalog=BY_REVISION)
    serve_feed(supplier, [("A", "")] * 5)
    assert project.sweep().watermark == "5"


def test_replayed_feed_adds_no_history(project, supplier):
    project.declare(catalog=BY_REVISION)
    serve_feed(supplier, [("AB", ""), ("", "A")])
    sweeps = [project.sweep(full=True) for _ in range(3)]
    assert (sweeps[-1].changed, sweeps[-1].retired) == (0, 0)
    assert project.column("SELECT count(*) FROM product_history") == [2]


def test_record_flagged_as_deleted_retires_with_its_values(project, supplier):
    project.declare(catalog={"cursor": BY_DATE["cursor"] | {"removed": "items[?deleted].art"}})
    for record in ({"title": "kept"}, {"deleted": True}):
        supplier.serve([{"art": "A", "at": T} | record])
        project.sweep()
    assert project.sql("SELECT name, is_active FROM products") == [("kept", False)]
