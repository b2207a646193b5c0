import json
import threading
from urllib.parse import unquote

import pytest

from ingestion_assets.cli.preview import show_preview
from ingestion_assets.sweeps.loop import RunOptions, dry_run_sweep
from resources.errors import ConfigError, SupplierError
from tests.support.supplier import Answer, make_records, make_skus

ONE_PAGE = {"kind": "opaque"}
BY_CATEGORY = {"for_each": {"path": "/categories", "records": "@"}, "path": "/categories/{each.id}", "cursor": ONE_PAGE}
CARDS = {"cursor": ONE_PAGE, "fields": {"sku": "art", "barcode": "detail.ean"}}
BY_SKU = {"for_each": {"skus": 4}, "params": {"codes": "{each}"}, "cursor": ONE_PAGE}


def serve_categories(supplier, categories):
    """Each category has its SKUs, or an `Answer`."""

    def answer(request):
        if request.path == "/categories":
            return [{"id": name} for name in categories]
        found = categories[unquote(request.path.rpartition("/")[2])]
        return found if isinstance(found, Answer) else {"items": make_records(found)}

    supplier.answer = answer
    supplier.requests.clear()


def serve_cards(supplier, records, fail=lambda sku: None):
    def answer(request):
        sku = request.path.rpartition("/")[2]
        return {"items": records} if sku == "products" else fail(sku) or {"ean": f"46-{sku}"}

    supplier.answer = answer
    supplier.requests.clear()


def list_cards(supplier):
    return sorted(request.path.rpartition("/")[2] for request in supplier.requests if "cards" in request.path)


def test_parent_that_has_gone_is_skipped_and_counted(project, supplier):
    project.declare(catalog=BY_CATEGORY)
    serve_categories(supplier, {"a": "AB", "gone": Answer(status=404), "c": "BC"})
    sweep = project.sweep()
    assert (sweep.skipped_parents, sweep.shortfall, sweep.added) == (1, None, 3)
    assert sweep.caveat.startswith("In /categories/gone: A parent answered 404")


def test_wrong_path_is_no_empty_catalog(project, supplier):
    project.declare(catalog=BY_CATEGORY)
    serve_categories(supplier, dict.fromkeys("ab", Answer(status=404)))
    assert "2 parents answered 404" in project.sweep().shortfall


def test_parent_that_fails_keeps_the_sweep_from_completing(project, supplier):
    project.declare(catalog=BY_CATEGORY)
    serve_categories(supplier, {"a": "A", "b": "B"})
    project.sweep()
    serve_categories(supplier, {"a": "A", "b": Answer(status=500)})
    for _ in range(3):
        with pytest.raises(SupplierError, match="/categories/b answered 500"):
            project.sweep()
    assert project.active_skus() == ["A", "B"]


def test_404_past_the_last_page_of_a_parent_is_not_a_parent_gone(project, supplier):
    project.declare(catalog={"for_each": {"values": ["a"]}, "path": "/{each}"})
    supplier.serve("AB", Answer(status=404))
    with pytest.raises(SupplierError, match="end_statuses"):
        project.sweep()


def test_cursor_holds_no_parents_and_their_list_cannot_shift_under_it(project, supplier):
    project.declare(catalog=BY_CATEGORY)
    categories = {sku: [sku] for sku in make_skus(30)}
    serve_categories(supplier, categories | {"P0003": Answer(status=503)})
    with pytest.raises(SupplierError):
        project.sweep()
    assert "P00" not in project.column("SELECT CAST(boundary AS text) FROM incremental_sync_cursor")[0]
    serve_categories(supplier, dict(reversed(categories.items())))

    assert project.sweep().records == 30
    assert sorted(request.path for request in supplier.requests) == [f"/categories/{sku}" for sku in make_skus(27, 3)]


def test_parent_listed_twice_is_read_once(project, supplier):
    block = {"for_each": {"values": ["msk", "msk"]}, "params": {"wh": "{each}"}, "duplicates": "sum"}
    project.declare(commerce=block)
    supplier.serve([{"art": "A", "stock": 3}])
    project.sweep("commerce")
    assert project.column("SELECT quantity FROM stock") == [3]


def test_parents_short_of_their_total_are_a_shortfall(project, supplier):
    parents = {"path": "/categories", "records": "items", "cursor": {"kind": "opaque", "total": "total"}}
    project.declare(catalog=BY_CATEGORY | {"for_each": parents})
    supplier.answer = lambda request: {"items": [{"id": 1, "art": "A"}], "total": 2}
    assert project.sweep().shortfall == "In for_each: The supplier's total is 2 records, but it sent 1."


def test_parent_without_its_key_is_named(project, supplier):
    project.declare(catalog=BY_CATEGORY)
    supplier.answer = lambda request: [{"slug": "lamps"}]
    with pytest.raises(SupplierError, match=r'\{each.id\} is missing or empty. The parent is \{"slug":"lamps"\}'):
        project.sweep()


@pytest.mark.parametrize("what", ["children", "details"])
def test_requests_are_made_side_by_side(project, supplier, what):
    meeting = threading.Barrier(3, timeout=30)

    def answer(request):
        if request.path in ("/categories", "/products"):
            records = [{"id": sku, "art": sku} for sku in "ABCDEF"]
            return records if what == "children" else {"items": records}
        meeting.wait()
        return {"items": make_records(request.path[-1])}

    block = BY_CATEGORY if what == "children" else CARDS | {"detail": {"path": "/cards/{record.art}"}}
    project.declare(concurrency=3, catalog=block)
    supplier.answer = answer
    project.sweep()
    assert project.column("SELECT sku FROM product_row ORDER BY id") == list("ABCDEF")


@pytest.mark.parametrize("value", ["a/b?c=d#e", "..", 'x" } evil { "', "it's", "{each}", "Лампы 100%"])
def test_values_stay_values(project, supplier, value):
    body = {"id": "{each}", "query": '{ goods(of: "{each}") { art } }', "note": "{other}"}
    block = {"for_each": {"values": [value]}, "path": "/of/{each}/goods", "method": "POST", "body": body}
    project.declare(catalog=block | {"params": {"$filter": "name eq '{each}'"}, "cursor": ONE_PAGE})
    supplier.serve("A")
    project.sweep()

    (request,) = supplier.requests
    assert [unquote(part) for part in request.path.split("/")] == ["", "of", value, "goods"]
    assert request.params == {"$filter": "name eq '{}'".format(value.replace("'", "''"))}
    query = f"{{ goods(of: {json.dumps(value, ensure_ascii=False)}) {{ art }} }}"
    assert json.loads(request.body) == {"id": value, "query": query, "note": "{other}"}


def test_unknown_sku_does_not_cost_its_batch(project, supplier):
    project.declare(commerce=BY_SKU)
    supplier.serve("ABCDE")
    assert project.sweep("commerce").state == "paused", "it waits for the catalog"
    project.sweep()

    def answer(request):
        skus = request.params["codes"].split(",")
        return Answer(status=404) if "B" in skus else {"items": [{"art": sku, "price": 1} for sku in skus]}

    supplier.answer = answer
    project.sweep("commerce")
    assert project.column("SELECT sku FROM prices ORDER BY sku") == list("ACDE")


def test_unchanged_record_costs_no_request_until_a_full_sweep_is_due(project, supplier):
    project.declare(catalog=CARDS | {"detail": {"path": "/cards/{record.art}", "when_changed": True}, "ignore": ["at"]})

    def sweep(version, **options):
        serve_cards(supplier, [{"art": "A", "at": len(asked)}, {"art": "B", "version": version}])
        project.sweep(**options)
        asked.append("".join(list_cards(supplier)))

    asked = []
    sweep(1), sweep(1), sweep(2), sweep(2, full=True)
    project.sql("UPDATE detail SET fetched_at = fetched_at - interval '7 days'")
    sweep(2)
    assert asked == ["AB", "", "B", "AB", "AB"]
    assert project.column("SELECT barcode FROM product_history WHERE sku = 'A'") == ["46-A"]


def test_failure_in_mid_page_keeps_the_details_already_fetched(project, supplier):
    project.declare(concurrency=1, catalog=CARDS | {"detail": {"path": "/cards/{record.art}"}})
    serve_cards(supplier, make_records("ABCD"), lambda sku: sku == "C" and Answer({"error": "busy"}))
    with pytest.raises(SupplierError, match="reports an error"):
        project.sweep()
    assert project.active_skus() == []
    serve_cards(supplier, make_records("ABCD"))
    assert (project.sweep().added, list_cards(supplier)) == (4, ["C", "D"])


def test_record_whose_detail_is_gone_keeps_its_values(project, supplier):
    project.declare(catalog=CARDS | {"detail": {"path": "/cards/{record.art}"}})
    for status in (None, 404):
        serve_cards(supplier, make_records("A"), lambda sku, status=status: status and Answer(status=status))
        sweep = project.sweep()
    assert (sweep.quarantined, project.column("SELECT barcode FROM products")) == (1, ["46-A"])


def test_lookup_reaches_each_of_a_records_prices(project, supplier):
    lookups = {"kind": {"path": "/types", "records": "@", "key": "id", "from": "type_id"}}
    fields = {"sku": "art", "price": "value", "price_type": "kind.name"}
    project.declare(commerce={"cursor": ONE_PAGE, "price_records": "prices", "lookups": lookups, "fields": fields})
    replies = {
        "/types": [{"id": 1, "name": "retail"}, {"id": 2, "name": "trade"}],
        "/offers": {"items": [{"art": "A", "prices": [{"type_id": "1", "value": 9}, {"type_id": 2, "value": 7}]}]},
    }
    supplier.answer = lambda request: replies[request.path]
    project.sweep("commerce")
    assert project.sql("SELECT price_type, amount FROM prices ORDER BY 1") == [("retail", 9), ("trade", 7)]


def test_parent_and_match_are_not_attributes(project, supplier):
    lookups = {"maker": {"path": "/categories", "records": "@", "key": "id", "from": "each.id"}}
    project.declare(catalog=BY_CATEGORY | {"lookups": lookups})
    serve_categories(supplier, {"a": "A"})
    project.sweep()
    assert project.column("SELECT attributes FROM products") == [{}]


def test_changes_since_a_date_are_asked_of_each_parent(project, supplier):
    project.declare(catalog=BY_CATEGORY | {"cursor": {"kind": "iso_date", "param": "since", "field": "at"}})
    serve_categories(supplier, {"a": [{"art": "A", "at": "2026-03-02"}], "b": [{"art": "B", "at": "2026-01-01"}]})
    project.sweep(), project.sweep()
    assert [request.params.get("since") for request in supplier.requests[3:]] == [None, "2026-03-01", "2026-03-01"]


def test_preview_shows_every_step_and_stores_nothing(project, supplier, capsys):
    step = {"records": "items", "fields": {"sku": "art", "name": "title", "brand": "nowhere"}}
    steps = [step | BY_CATEGORY, step | {"path": "/categories/b", "detail": {"path": "/categories/{record.art}"}}]
    project.declare_exactly("acme", connector="rest", base_url=supplier.url, catalog={"steps": steps})
    serve_categories(supplier, {"empty": "", "a": "A", "b": "B", "B": ""})
    show_preview("acme", "catalog", None, raw=False)

    output = " ".join(capsys.readouterr().out.split())
    for part in (
        "for_each: the first page has 4",
        "Product A",
        "step 2 (/categories/b)",
        "Product B",
        "`nowhere` matches",
    ):
        assert part in output
    assert project.column("SELECT count(*) FROM sweeps UNION ALL SELECT count(*) FROM detail") == [0, 0]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"for_each": {"values": ["a"]}}, "no {each}"),
        ({"for_each": {"skus": 5}, "path": "/{each}"}, "catalog's own SKUs"),
        ({"for_each": {"value": ["a"]}}, "catalog.for_each.value is not a known key"),
        ({"detail": {"path": "/cards"}}, "the same for every record"),
        ({"lookups": {"maker": {"path": "/brands", "records": "@", "key": "id"}}}, "lookups.maker.from is missing"),
        ({"steps": []}, "is not a known key"),
    ],
)
def test_mistake_is_refused_at_load(project, block, message):
    project.declare(catalog=block)
    with pytest.raises(ConfigError, match=message):
        project.config  # noqa: B018


def test_dry_run_uses_the_stored_details(project, supplier):
    project.declare(catalog={"detail": {"path": "/details/{record.art}", "when_changed": True}})
    supplier.answer = lambda r: {"kg": 1} if "details" in r.path else {"items": [{"art": "A"}] * (r.page == 1)}
    project.sweep()
    supplier.requests.clear()
    dry_run_sweep(project.config.get_source("acme"), project.config.partitions[0], project.engine, RunOptions("test"))
    assert {request.path for request in supplier.requests} == {"/products"}
