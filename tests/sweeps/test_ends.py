"""How a `rest` sweep knows its end, and what it says when the supplier's figures do not add up."""

import pytest

from resources.errors import CursorLoopError, CursorSpoiltError, IngestError, SupplierError
from tests.support.supplier import Answer, make_records

PAGES = ("AB", "CD", "E")
NUMBERED = {"kind": "page_offset", "param": "page"}
TOKENS = {"kind": "opaque", "next": "next", "param": "page"}
FEED = {"kind": "revision", "param": "page", "revision": "revision"}
DATED = {"kind": "iso_date", "param": "since", "field": "at"}


def declare(project, cursor, **keys):
    project.declare(catalog={"cursor": cursor | keys})


def page(skus, headers=None, **envelope):
    return Answer({"items": make_records(skus), **envelope}, headers=headers or {})


def serve_scroll(supplier):
    def answer(request):
        nonlocal position
        position = position + 1 if "page" in request.params else 0
        return page((*PAGES, "")[min(position, 3)], next="s1")

    position = 0
    supplier.answer = answer


@pytest.mark.parametrize(("key", "claim"), [("total", 2), ("total", 0), ("total_pages", 1), ("total_pages", 0)])
def test_capped_total_is_read_past(project, supplier, key, claim):
    declare(project, NUMBERED, **{key: "n"})
    supplier.serve(*PAGES, n=claim)
    sweep = project.sweep()
    assert (project.active_skus(), sweep.shortfall) == (list("ABCDE"), None)
    assert sweep.caveat


@pytest.mark.parametrize("paging", ["page", "offset", "feed"])
def test_empty_page_before_the_end_is_read_past_and_reported(project, supplier, paging):
    cursors = {"page": NUMBERED, "offset": {"kind": "page_offset", "offset_param": "skip"}, "feed": FEED}
    declare(project, cursors[paging], total="total")

    def answer(request):
        number = int(request.params["skip"]) // 2 + 1 if paging == "offset" else request.page
        return page({1: "AB", 3: "EF"}.get(number, ""), total=6, revision=min(number + 1, 4))

    supplier.answer = answer
    assert project.sweep().shortfall == "The supplier's total is 6 records, but it sent 4."
    assert project.active_skus() == list("ABEF")


@pytest.mark.parametrize(("key", "claim"), [("total", 5), ("total_pages", 3)])
def test_total_may_be_on_the_first_page_alone(project, supplier, key, claim):
    declare(project, NUMBERED, **{key: "meta.n"})
    supplier.serve(page("AB", meta={"n": claim}), "CD", "E")
    assert (project.sweep().shortfall, project.active_skus()) == (None, list("ABCDE"))


@pytest.mark.parametrize(
    ("key", "claim", "shortfall"),
    [
        ("total_header", 5, None),
        ("total_header", 6, "The supplier's total is 6 records, but it sent 5."),
        ("total_pages_header", 3, None),
        ("total_pages_header", 5, "The supplier's total is 5 pages, but only 3 had records."),
    ],
)
def test_total_may_be_in_a_header(project, supplier, key, claim, shortfall):
    declare(project, NUMBERED, **{key: "X-Count"})
    supplier.serve(*(page(skus, {"x-count": claim}) for skus in PAGES))
    assert (project.sweep().shortfall, project.active_skus()) == (shortfall, list("ABCDE"))


@pytest.mark.parametrize("totals", [{"total": "total"}, {"total_pages": "pages"}])
@pytest.mark.parametrize("past_end", [Answer(status=404), Answer(status=400), Answer(status=500), "E"])
def test_api_with_totals_may_answer_anything_past_its_end(project, supplier, totals, past_end):
    declare(project, NUMBERED, **totals)
    supplier.serve("AB", "CD", "EX", total=6, pages=3)
    project.sweep()
    supplier.serve(*PAGES, past_end, past_end, total=5, pages=3)
    assert [project.sweep().shortfall for _ in range(2)] == [None, None]
    assert project.active_skus() == list("ABCDE")


@pytest.mark.parametrize(("status", "says"), [(400, "caveat"), (500, "shortfall")])
def test_failure_after_a_full_last_page_may_be_a_limit_and_retires_nothing(project, supplier, status, says):
    declare(project, NUMBERED, total="total")
    supplier.serve(*PAGES, total=5)
    project.sweep()
    supplier.serve("AB", "CD", Answer(status=status), total=4)
    assert all(str(status) in getattr(project.sweep(), says) for _ in range(2))
    assert project.active_skus() == list("ABCDE")


def test_scroll_is_read_with_same_token(project, supplier):
    declare(project, TOKENS, same_token=True)
    serve_scroll(supplier)
    assert project.sweep().records == 5


def test_scroll_without_same_token_never_completes_and_names_that_key(project, supplier):
    declare(project, TOKENS)
    serve_scroll(supplier)
    for _ in range(4):
        with pytest.raises(CursorSpoiltError, match="same_token"):
            project.sweep()
    assert "complete" not in project.column("SELECT state FROM sweeps")


def test_scroll_that_was_stopped_starts_again(project, supplier):
    project.declare(concurrency=1, catalog={"cursor": TOKENS | {"same_token": True}})
    serve_scroll(supplier)
    with pytest.raises(IngestError):
        project.sweep(on_page=lambda sweep: 1 / (2 - sweep.pages))
    serve_scroll(supplier)
    sweep = project.sweep()
    assert (sweep.records, sweep.restart_reason) == (5, "It is a scroll (same_token), which cannot be resumed.")


def test_next_that_matches_nothing_is_reported_and_next_header_reads_on(project, supplier):
    supplier.serve(page("AB", {"X-Next-Token": 2}), page("CD", {"X-Next-Token": 3}), "E")
    declare(project, TOKENS, next='"X-Next-Token"')
    assert "next_header" in project.sweep().shortfall
    declare(project, {"kind": "opaque", "param": "page"}, next_header="X-Next-Token")
    assert (project.sweep().shortfall, project.active_skus()) == (None, list("ABCDE"))


def test_next_that_is_left_out_of_the_only_page_is_no_doubt_if_the_total_is_met(project, supplier):
    supplier.serve("AB", total=2)
    declare(project, TOKENS)
    assert "`next` matched nothing" in project.sweep().caveat
    declare(project, TOKENS, total="total")
    assert project.sweep().caveat is None


@pytest.mark.parametrize("keys", [{"next": "next", "token_param": "page"}, {"offset_param": "skip"}])
def test_changes_since_a_date_may_be_paged_by_token_or_offset(project, supplier, keys):
    declare(project, DATED, overlap_seconds=0, **keys)

    def answer(request):
        start = int(request.params.get("skip", (request.page - 1) * 2))
        records = [{"art": sku, "at": "2026-01-05T10:00:00Z"} for sku in "ABCDE"[start : start + 2]]
        return page(records, next=str(request.page + 1) if start < 4 else None)

    supplier.answer = answer
    assert project.sweep().records == 5
    supplier.requests.clear()
    assert project.sweep().records == 5
    assert {request.params["since"] for request in supplier.requests} == {"2026-01-05T10:00:00Z"}


def test_token_that_is_not_declared_holds_the_watermark_back(project, supplier):
    declare(project, DATED)
    supplier.serve(page([{"art": "A", "at": "2026-01-05T10:00:00Z"}], next="2"))
    sweep = project.sweep()
    assert "its `next` says that there is more" in sweep.shortfall
    assert sweep.watermark is None


@pytest.mark.parametrize(
    ("cursor", "pages"),
    [
        (NUMBERED, [*PAGES, Answer(status=204)]),
        (TOKENS, [page("AB", next=2), page("CDE", next=3), Answer({"items": None, "next": None})]),
        (NUMBERED, ["AB", "CD", Answer({"items": {"art": "E"}})]),
    ],
    ids=["204", "null list", "lone record"],
)
def test_other_ends_need_no_key(project, supplier, cursor, pages):
    declare(project, cursor)
    supplier.serve(*pages)
    assert (project.sweep().shortfall, project.active_skus()) == (None, list("ABCDE"))


@pytest.mark.parametrize(
    ("key", "value", "pages"),
    [
        ("end_statuses", [404], [*PAGES, Answer(status=404)]),
        ("has_more", "more", [page("AB", more=True), page("CDE", more=False), page("CDE", more=False)]),
    ],
)
def test_other_ends_take_the_key_that_the_error_names(project, supplier, key, value, pages):
    supplier.serve(*pages)
    with pytest.raises((SupplierError, CursorLoopError), match=key):
        project.sweep()
    declare(project, NUMBERED, **{key: value})
    assert (project.sweep().shortfall, project.active_skus()) == (None, list("ABCDE"))


def test_end_status_on_the_first_page_is_a_failure(project, supplier):
    declare(project, NUMBERED, end_statuses=[404])
    supplier.serve(Answer(status=404))
    with pytest.raises(SupplierError, match="404"):
        project.sweep()


@pytest.mark.parametrize("cursor", [DATED, FEED])
def test_204_for_no_changes_keeps_the_watermark(project, supplier, cursor):
    declare(project, cursor, has_more="more")
    supplier.serve(page([{"art": "A", "at": "2026-01-05T10:00:00Z"}], revision=7, more=False))
    first = project.sweep()
    supplier.answer = lambda request: Answer(status=204)
    second = project.sweep()
    assert (second.is_full, second.shortfall, second.watermark) == (False, None, first.watermark)


def test_has_more_reads_past_an_empty_page(project, supplier):
    declare(project, NUMBERED, has_more="more")
    supplier.serve(page("AB", more="Y"), page("", more=1), page("C", more="false"))
    assert (project.sweep().records, supplier.requested_pages) == (3, [1, 2, 3])


def test_has_more_without_a_way_on_fails(project, supplier):
    declare(project, TOKENS, has_more="more")
    supplier.serve("AB", more=True)
    with pytest.raises(SupplierError, match="says that there is more"):
        project.sweep()
