from contextlib import closing

import pytest

from ingestion_assets.sweeps import paging_guards
from resources.errors import CursorLoopError, RequestRefusedError, SupplierError, SweepError
from resources.sources.mapper import CatalogMapper
from tests.support.supplier import Answer, Supplier, make_records, make_skus

TOKENS = {"cursor": {"kind": "opaque", "next": "next", "param": "cursor"}}
LINKS = {"cursor": {"kind": "opaque"}}
TOTAL = {"cursor": {"kind": "page_offset", "param": "page", "total": "total"}}


def serve_tokens(supplier, pages):
    """Maps each token to its SKUs and the next token, or to an `Answer`."""

    def answer(request):
        page = pages[request.params.get("cursor")]
        return page if isinstance(page, Answer) else {"items": make_records(page[0]), "next": page[1]}

    supplier.answer = answer


def test_interrupted_sweep_resumes_at_the_first_unsaved_page(project, supplier):
    supplier.serve("AB", "CD", Answer(status=503))
    with pytest.raises(SupplierError, match="acme/catalog/default, page 3"):
        project.sweep()
    assert project.sql("SELECT source, scope FROM incremental_sync_cursor") == [("acme", "catalog/credential/default")]
    supplier.serve("AB", "CD", "E")

    sweep = project.sweep()

    assert supplier.requested_pages == [3, 4]
    assert (sweep.state, sweep.resumed_from, sweep.added) == ("complete", 3, 5)
    assert project.active_skus() == list("ABCDE")
    assert project.cursor() is None


def test_short_page_is_not_the_end(project, supplier):
    supplier.serve("ABC", "DE", "FGH")
    assert project.sweep().records == 8


def test_offset_counts_the_records_received(project, supplier):
    project.declare(catalog={"cursor": {"kind": "page_offset", "offset_param": "skip"}})
    pages = {"0": "ABC", "3": "DE", "5": "F", "6": ""}
    supplier.answer = lambda request: {"items": make_records(pages[request.params["skip"]])}
    assert project.sweep().records == 6


def test_offsets_may_count_from_one(project, supplier):
    project.declare(catalog={"cursor": {"kind": "page_offset", "offset_param": "at", "first_offset": 1, "total": "n"}})
    supplier.answer = lambda request: {"items": make_records("ABCDE"[int(request.params["at"]) - 1 :][:2]), "n": 5}
    sweep = project.sweep()
    assert (project.active_skus(), sweep.duplicates, sweep.shortfall) == (list("ABCDE"), 0, None)


def test_pages_may_count_from_zero(project, supplier):
    project.declare(catalog={"cursor": {"kind": "page_offset", "param": "page", "first_page": 0, "total_pages": "n"}})
    supplier.answer = lambda request: {"items": make_records("AB"[request.page : request.page + 1]), "n": 2}
    assert project.sweep().records == 2
    assert supplier.requested_pages == [0, 1, 2]


def test_empty_page_before_the_stated_last_is_not_the_end(project, supplier):
    project.declare(catalog={"cursor": {"kind": "page_offset", "param": "page", "total_pages": "n"}})
    supplier.serve("A", "", "B", n=3)
    assert project.sweep().records == 2


def test_product_skipped_by_a_shifting_list_stays_active(project, supplier):
    project.declare(catalog=TOTAL)
    supplier.serve("AB", "CD", total=4)
    project.sweep()
    pages = {1: ("AB", 4), 2: ("D", 3), 3: ("", 3)}
    supplier.answer = lambda request: {"items": make_records(pages[request.page][0]), "total": pages[request.page][1]}

    sweep = project.sweep()

    assert project.active_skus() == list("ABCD")
    assert "from 4 to 3" in sweep.total_change


def test_fewer_records_than_the_total_is_reported(project, supplier):
    project.declare(catalog=TOTAL)
    supplier.serve("AB", total=9)
    assert project.sweep().total_change == "The supplier's total is 9 records, but it sent 2."


def test_tokens_that_go_round_fail_in_every_run(project, supplier):
    project.declare(catalog=TOKENS)
    serve_tokens(supplier, {None: ("1", "A"), "A": ("2", "B"), "B": ("3", "A")})
    for _ in range(2):
        with pytest.raises(CursorLoopError, match="page 3: It points back to page 2"):
            project.sweep()
    assert project.column("SELECT state FROM sweeps") == ["failed"]


def test_ignored_page_parameter_fails_in_every_run(project, supplier):
    supplier.answer = lambda request: {"items": make_records("AB")}
    for _ in range(2):
        with pytest.raises(CursorLoopError, match="page 2: It repeats page 1"):
            project.sweep()
    assert project.cursor().page_number == 2


def test_volatile_field_does_not_hide_a_repeating_page(project, supplier):
    supplier.answer = lambda request: {"items": [{"art": "A", "now": len(supplier.requests)}]}
    with pytest.raises(CursorLoopError, match="repeats page 1"):
        project.sweep()


def test_endless_empty_pages_fail(project, supplier, monkeypatch):
    monkeypatch.setattr(paging_guards, "MAX_EMPTY_PAGES_IN_A_ROW", 5)
    project.declare(catalog=TOKENS)
    supplier.answer = lambda request: {"items": [], "next": f"t{len(supplier.requests)}"}
    with pytest.raises(CursorLoopError, match="5 empty pages"):
        project.sweep()


def test_same_token_with_no_records_is_the_end(project, supplier):
    project.declare(catalog=TOKENS)
    serve_tokens(supplier, {None: ("A", "t"), "t": ("", "t")})
    assert project.sweep().state == "complete"


@pytest.mark.parametrize("body", ["<html>Maintenance</html>", {"error": "busy"}, {"items": None}, "", '{"items": [{"a'])
def test_error_that_looks_like_the_end_freezes_the_cursor(project, supplier, body):
    supplier.serve("AB", "CD")
    project.sweep()
    supplier.serve("AB", Answer(body))
    for _ in range(3):
        with pytest.raises(SupplierError, match="page 2"):
            project.sweep()
    assert project.cursor().page_number == 2
    assert project.active_skus() == list("ABCD")


@pytest.mark.parametrize("link", ["/v1/items?page=2", "items?page=2", "?page=2", "{url}/v1/items?page=2"])
def test_next_link_is_followed_as_given_with_auth(project, supplier, link):
    project.declare(
        base_url=f"{supplier.url}/v1/",
        auth={"type": "query", "name": "key"},
        credentials={"main": {"token": "hunter2222"}},
        catalog=LINKS | {"path": "items", "params": {"size": 2}},
    )
    headers = {"Link": f'</v1/items?page=9>; rel="last", <{link.format(url=supplier.url)}>; rel="next"'}
    supplier.serve(Answer({"items": make_records("AB")}, headers=headers), "C")

    assert project.sweep().records == 3
    assert (supplier.requests[1].path, supplier.requests[1].params) == ("/v1/items", {"page": "2", "key": "hunter2222"})


def test_next_link_may_be_in_the_body(project, supplier):
    project.declare(catalog={"cursor": {"kind": "opaque", "next": "links.next"}})
    supplier.serve(Answer({"items": make_records("A"), "links": {"next": "/products?page=2"}}), "B")
    assert project.sweep().records == 2


@pytest.mark.parametrize("how", ["link", "redirect"])
def test_other_origin_gets_no_request(project, supplier, how):
    project.declare(auth={"type": "bearer"}, credentials={"main": {"token": "hunter2222"}}, catalog=LINKS)
    with closing(Supplier()) as other:
        link = Answer({"items": make_records("A")}, headers={"Link": f'<{other.url}/products>; rel="next"'})
        supplier.serve(link if how == "link" else Answer(status=302, headers={"Location": other.url}))
        with pytest.raises(SupplierError, match="not on base_url's origin"):
            project.sweep()
        assert other.requests == []


@pytest.mark.parametrize("status", [400, 410])
def test_expired_saved_cursor_restarts_the_sweep(project, supplier, status):
    project.declare(catalog=TOKENS)
    serve_tokens(supplier, {None: ("A", "t2"), "t2": ("B", "t3"), "t3": Answer(status=503)})
    with pytest.raises(SupplierError):
        project.sweep()
    serve_tokens(supplier, {"t3": Answer(status=status), None: ("A", "u2"), "u2": ("BC", None)})

    sweep = project.sweep()

    assert sweep.restart_reason == f"The saved cursor has expired: page 3 answered {status}."
    assert project.column("SELECT state FROM sweeps ORDER BY sweep_id") == ["expired", "complete"]
    assert project.active_skus() == list("ABC")


def test_restarts_are_bounded_across_runs(project, supplier):
    project.declare(catalog=TOKENS)
    serve_tokens(supplier, {None: ("A", "t2"), "t2": Answer(status=410)})
    for _ in range(2):
        with pytest.raises(SweepError, match="expired 3 times"):
            project.sweep()
    assert project.column("SELECT count(*) FROM sweeps WHERE state = 'expired'") == [3]


def test_400_on_a_fresh_token_is_a_plain_failure(project, supplier):
    project.declare(catalog=TOKENS)
    serve_tokens(supplier, {None: ("A", "t2"), "t2": Answer(status=400)})
    with pytest.raises(RequestRefusedError):
        project.sweep()
    assert project.cursor().token == "t2"


def test_changed_page_size_restarts_the_sweep_and_says_why(project, supplier):
    project.declare(catalog={"params": {"size": 500}})
    supplier.serve("AB", Answer(status=503))
    with pytest.raises(SupplierError):
        project.sweep()
    project.declare(catalog={"params": {"size": 100}})
    supplier.serve("A", "B", "C")

    sweep = project.sweep()

    assert supplier.requested_pages[0] == 1
    assert sweep.restart_reason.startswith("catalog.params changed")


def test_new_secret_schedule_and_rate_keep_the_cursor(project, supplier, monkeypatch):
    def declare(secret, **catalog):
        monkeypatch.setenv("KEY", secret)
        project.declare(base_url=supplier.url + "/${KEY}", rate_rps=len(secret) * 100, catalog=LINKS | catalog)

    declare("old-secret")
    link = {"Link": '</old-secret/products?page=2>; rel="next"'}
    supplier.serve(Answer({"items": make_records("A")}, headers=link), Answer(status=503))
    with pytest.raises(SupplierError):
        project.sweep()
    declare("the-new-secret", cron="0 1 * * *")
    supplier.serve("A", "B")

    assert project.sweep().resumed_from == 2
    assert [(request.path, request.page) for request in supplier.requests] == [("/the-new-secret/products", 2)]


@pytest.mark.parametrize("concurrency", [1, 2, 5])
def test_no_more_than_concurrency_pages_are_uncommitted(project, supplier, concurrency):
    project.declare(
        concurrency=concurrency, catalog={"cursor": {"kind": "page_offset", "param": "page", "total_pages": "n"}}
    )
    ahead = []

    def answer(request):
        ahead.append(request.page - project.column("SELECT pages FROM sweeps")[0])
        return {"items": make_records(make_skus(200 * (request.page <= 12), request.page * 200)), "n": 12}

    supplier.answer = answer
    assert project.sweep().records == 2400
    assert max(ahead) <= concurrency
    assert sorted(supplier.requested_pages) == list(range(1, 14))


def test_page_that_cannot_be_read_leaves_the_ones_before_published(project, supplier, monkeypatch):
    map_batch = CatalogMapper.map

    def fail_on_c(mapper, batch):
        if "C" in batch.skus:
            raise KeyError("title")
        map_batch(mapper, batch)

    monkeypatch.setattr(CatalogMapper, "map", fail_on_c)
    project.declare(concurrency=2)
    supplier.serve(["A"], ["B"], ["C"])
    with pytest.raises(SweepError, match=r"(?s)page 3: .*KeyError"):
        project.sweep()
    assert (project.active_skus(), project.cursor().page_number) == (["A", "B"], 3)


def test_credential_is_percent_escaped_in_the_cursor_key(project, supplier):
    project.declare(credentials={"ООО/a b": {}})
    supplier.serve(Answer(status=500))
    with pytest.raises(SupplierError):
        project.sweep()
    assert project.column("SELECT scope FROM incremental_sync_cursor") == [
        "catalog/credential/%D0%9E%D0%9E%D0%9E%2Fa%20b"
    ]


def test_cursor_may_read_the_records_of_a_large_page(project, supplier):
    project.declare(catalog={"cursor": {"kind": "opaque", "next": "items[-1].art", "param": "after"}})
    pages = {None: [{"art": "A", "text": "x" * 3_000_000}], "A": [{"art": "B"}], "B": []}
    supplier.answer = lambda request: {"items": pages[request.params.get("after")]}
    assert project.sweep().records == 2


def test_empty_page_without_the_promised_total_is_an_error(project, supplier):
    project.declare(catalog=TOTAL)
    supplier.serve("AB", Answer({"items": [], "error": "backend timeout"}), total=4)
    with pytest.raises(SupplierError, match="page 2"):
        project.sweep()


@pytest.mark.parametrize("later", [["A", Answer(status=404)], ["X", "A", "B"]], ids=["shrank", "shifted by a page"])
def test_list_that_moved_while_the_sweep_was_stopped_restarts_it(project, supplier, later):
    project.declare(catalog={"cursor": {"kind": "page_offset", "param": "page", "total_pages": "n"}})
    supplier.serve("A", Answer(status=503), n=2)
    with pytest.raises(SupplierError):
        project.sweep()
    supplier.serve(*later, n=sum(isinstance(page, str) for page in later))
    assert project.sweep().restart_reason.startswith("The saved cursor")


def test_variable_that_is_no_secret_counts_as_a_setting(project, supplier, monkeypatch):
    project.declare(catalog={"params": {"category": "${CATEGORY}"}})
    supplier.serve("A", Answer(status=503))
    monkeypatch.setenv("CATEGORY", "lamps")
    with pytest.raises(SupplierError):
        project.sweep()
    supplier.serve("X", "Y")
    monkeypatch.setenv("CATEGORY", "cables")
    assert project.sweep().restart_reason.startswith("catalog.params changed")
