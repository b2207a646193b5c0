"""Replies under parents, details and lookups that would pass for data, and must not."""

import pytest

from ingestion_assets.sweeps.repairs import replay_quarantine
from resources.errors import SupplierError
from tests.sources.test_rest_nesting import BY_CATEGORY, BY_SKU, CARDS, ONE_PAGE, serve_cards, serve_categories
from tests.support.supplier import Answer

CURRENCIES = {"cur": {"path": "/currencies", "records": "@", "key": "id", "from": "cur"}}
IN_CURRENCY = {"sku": "art", "price": "value", "currency": "cur.code"}
BY_WAREHOUSE = {"for_each": {"values": ["msk"]}, "path": "/{each}", "cursor": ONE_PAGE, "absent_stock": "zero"}


def declare_steps(project, steps, **keys):
    project.declare_exactly("acme", connector="rest", base_url=project.supplier.url, commerce={"steps": steps, **keys})


def serve_by_sku(supplier, unknown=""):
    def answer(request):
        skus = request.params["codes"].split(",")
        if set(skus) & set(unknown):
            return Answer(status=404)
        page = int(request.params.get("page", 1))
        skus = skus[page - 1 : page] if "page" in request.params else skus
        return {"items": [{"art": sku, "price": 1, "stock": 5} for sku in skus]}

    supplier.answer = answer


def serve_currencies(supplier, records):
    currencies = [{"id": 1, "code": "RUB"}, {"id": 2, "code": "USD"}]
    supplier.answer = lambda request: currencies if request.path == "/currencies" else {"items": records}


@pytest.mark.parametrize(("unknown", "is_short"), [("ABCD", False), ("ABCDEFGH", True)])
def test_refused_batch_zeroes_nothing(project, supplier, unknown, is_short):
    project.declare(commerce=BY_SKU | {"absent_stock": "zero"})
    supplier.serve("ABCDEFGH")
    project.sweep()
    serve_by_sku(supplier)
    project.sweep("commerce")
    serve_by_sku(supplier, unknown)
    project.sweep("commerce")
    sweep = project.sweep("commerce")
    assert (sweep.skipped_parents, bool(sweep.shortfall), bool(sweep.caveat)) == (len(unknown), is_short, not is_short)
    assert project.column("SELECT quantity FROM stock") == [5] * 8


def test_halves_of_a_refused_batch_are_paged(project, supplier):
    project.declare(commerce=BY_SKU | {"cursor": {"kind": "page_offset", "param": "page"}})
    supplier.serve("ABCD")
    project.sweep()
    serve_by_sku(supplier, "B")
    assert project.sweep("commerce").skipped_parents == 1
    assert project.column("SELECT sku FROM prices ORDER BY 1") == list("ACD")


def test_sku_with_a_comma_is_asked_about_alone(project, supplier):
    project.declare(commerce=BY_SKU)
    supplier.serve(["A", "B", "VVG-3x2,5"])
    project.sweep()
    supplier.serve([])
    project.sweep("commerce")
    assert {r.params["codes"] for r in supplier.requests if "codes" in r.params} == {"A,B", "VVG-3x2,5"}


def test_step_with_a_wrong_path_is_not_covered_by_another(project, supplier):
    prices = {"path": "/prices", "records": "items", "fields": {"sku": "art", "price": "price"}}
    stock = {"for_each": {"values": ["a"]}, "path": "/{each}", "records": "@", "fields": {"sku": "a", "quantity": "q"}}
    declare_steps(project, [prices, stock])
    reply = {"items": [{"art": "A", "price": 1}]}
    supplier.answer = lambda request: reply if request.path == "/prices" else Answer(status=404)
    assert "Check commerce.steps.1.path" in project.sweep("commerce").shortfall


def test_bad_price_does_not_freeze_another_steps_stock(project, supplier):
    prices = {"path": "/prices", "records": "@", "fields": {"sku": "art", "price": "price"}}
    stock = {"path": "/stock", "records": "@", "fields": {"sku": "art", "quantity": "stock"}}
    declare_steps(project, [prices, stock], absent_stock="zero")
    replies = {"/prices": [{"art": "A", "price": 1}], "/stock": [{"art": sku, "stock": 5} for sku in "AB"]}
    supplier.answer = lambda request: replies[request.path]
    project.sweep("commerce")
    replies = {"/prices": [{"art": "A", "price": -1}], "/stock": [{"art": "B", "stock": 5}]}
    project.sweep("commerce")
    assert project.sql("SELECT amount, quantity FROM prices JOIN stock USING (sku) WHERE sku = 'A'") == [(1, 0)]


def test_parent_that_is_refused_for_good_names_the_way_out(project, supplier):
    project.declare(catalog=BY_CATEGORY)
    serve_categories(supplier, {"a": Answer(status=400)})
    with pytest.raises(SupplierError, match="ingest reset"):
        project.sweep()


def test_changes_under_a_skipped_parent_are_not_lost(project, supplier):
    project.declare(catalog=BY_CATEGORY | {"cursor": {"kind": "iso_date", "param": "since", "field": "at"}})
    listed = {name: [{"art": name.upper(), "at": "2026-03-02"}] for name in "ab"}
    serve_categories(supplier, listed)
    project.sweep()
    confirmed = project.column("SELECT confirmed_at FROM products WHERE sku = 'B'")
    serve_categories(supplier, listed | {"b": Answer(status=404)})
    assert not project.sweep().is_full
    assert project.column("SELECT confirmed_at FROM products WHERE sku = 'B'") == confirmed
    assert project.sweep().is_full


def test_first_parent_wins_in_a_sweep_of_changes_too(project, supplier):
    cursor = {"kind": "iso_date", "param": "since", "field": "at"}
    project.declare(catalog=BY_CATEGORY | {"cursor": cursor, "fields": {"sku": "art", "brand": "each.id"}})
    serve_categories(supplier, {name: [{"art": "A", "at": "2026-03-02"}] for name in "ab"})
    project.sweep(), project.sweep()
    assert project.column("SELECT brand FROM product_history") == ["a"]


def test_entrys_reference_comes_before_its_records(project, supplier):
    block = {"cursor": ONE_PAGE, "price_records": "prices", "lookups": CURRENCIES, "fields": IN_CURRENCY}
    project.declare(commerce=block)
    prices = {"A": {"value": 10, "cur": 2}, "B": {"value": 10}, "C": {"value": 10, "cur": 3}}
    serve_currencies(supplier, [{"art": sku, "cur": 1, "prices": [price]} for sku, price in prices.items()])
    project.sweep("commerce")
    assert project.sql("SELECT sku, currency FROM prices ORDER BY 1") == [("A", "USD"), ("B", "RUB")]
    assert project.sql("SELECT sku, reason FROM quarantine") == [("C", 'lookups.cur has no entry "3".')]


def test_record_from_before_a_lookup_is_not_replayed(project, supplier):
    project.declare(commerce={"cursor": ONE_PAGE, "currency": "RUB", "fields": {"sku": "art", "price": "value"}})
    serve_currencies(supplier, [{"art": "A", "value": "1,234", "currency_id": 2}])
    project.sweep("commerce")
    lookups = {"cur": CURRENCIES["cur"] | {"from": "currency_id"}}
    mended = {"currency": "RUB", "decimal_separator": ".", "lookups": lookups, "fields": IN_CURRENCY}
    project.declare(commerce={"cursor": ONE_PAGE} | mended)
    source = project.config.get_source("acme")
    replay_quarantine(source, source.list_partitions("commerce")[0], project.engine, "test")
    assert project.column("SELECT sku FROM quarantine") == ["A"]


@pytest.mark.parametrize(
    ("inside", "is_empty"),
    [("", True), ("<total>0</total><status>OK</status>", True), ("<message>Database is locked</message>", False)],
)
def test_words_in_place_of_xml_records_are_no_empty_list(project, supplier, inside, is_empty):
    project.declare(commerce=BY_WAREHOUSE | {"format": "xml", "records": "stock.row"})
    supplier.answer = lambda request: Answer(f'<stock warehouse="Moscow">{inside}</stock>'.encode())
    if is_empty:
        assert project.sweep("commerce").records == 0
    else:
        with pytest.raises(SupplierError, match="has words, and no records"):
            project.sweep("commerce")


def test_parent_names_the_warehouse_of_nested_entries(project, supplier):
    fields = {"sku": "art", "warehouse": "each", "quantity": "qty"}
    project.declare(commerce=BY_WAREHOUSE | {"stock_records": "lots", "fields": fields})
    supplier.serve([{"art": "A", "lots": [{"qty": 2}]}])
    project.sweep("commerce")
    assert project.sql("SELECT warehouse, quantity FROM stock") == [("msk", 2)]


def test_failed_detail_is_neither_stored_nor_kept(project, supplier):
    project.declare(catalog=CARDS | {"error": "rc", "detail": {"path": "/cards/{record.art}", "when_changed": True}})
    serve_cards(supplier, [{"art": "A"}], lambda sku: Answer(b"", status=204))
    assert project.sweep().quarantined == 1
    serve_cards(supplier, [{"art": "A"}], lambda sku: {"rc": 7})
    with pytest.raises(SupplierError, match="reports an error"):
        project.sweep()
    serve_cards(supplier, [{"art": "A"}])
    project.sweep()
    assert project.column("SELECT barcode FROM products") == ["46-A"]


def serve_lots(supplier, pages, total):
    lots = [[{"art": "A", "lot": lot, "stock": lot} for lot in page] for page in [*pages, [], [], []]]
    supplier.answer = lambda request: {"items": lots[int(request.params["page"]) - 1], "total": total}


def test_sum_that_may_lack_a_lot_is_not_stored(project, supplier):
    project.declare(
        commerce={"duplicates": "sum", "cursor": {"kind": "page_offset", "param": "page", "total": "total"}}
    )
    serve_lots(supplier, [[5], [7]], 2)
    assert project.sweep("commerce").caveat is None
    serve_lots(supplier, [[5]], 2)
    assert project.sweep("commerce").shortfall
    assert project.column("SELECT quantity FROM stock") == [12]
    serve_lots(supplier, [[5, 7], [7, 2]], 4)
    assert "1 records came again" in project.sweep("commerce").caveat
