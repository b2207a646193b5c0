import json
import time
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resources.errors import BadRecordError, SweepError
from resources.sources.values import parse_price, parse_quantity, read_price, split_currency, split_unit
from tests.support.supplier import Answer, make_skus


def serve_raw(supplier, *records):
    supplier.serve(Answer(f'{{"items": [{", ".join(records)}]}}'))


def test_unmapped_fields_are_kept_and_prices_are_not(project, supplier):
    project.declare(catalog={"fields": {"sku": "art", "brand": "maker.name"}, "ignore": ["meta.now"]})
    record = {"art": "A", "maker": {"name": "M", "country": "RU"}, "meta": {"now": 1}, "price": 5, "tags": [1.5]}
    supplier.serve([record])
    project.sweep()
    supplier.serve([record | {"meta": {"now": 2}, "price": 6}])
    project.sweep()
    assert project.sql("SELECT brand, attributes FROM product_history") == [
        ("M", {"maker": {"country": "RU"}, "tags": [1.5]})
    ]


def test_keys_need_no_quotes_in_any_alphabet(project, supplier):
    project.declare(catalog={"fields": {"sku": "Артикул производителя", "unit": '"Ед.изм"', "barcode": "codes[0]"}})
    supplier.serve([{"Артикул производителя": "1", "Ед.изм": "шт", "codes": [4600000000015]}])
    project.sweep()
    assert project.sql("SELECT sku, unit, barcode FROM products") == [("1", "шт", "4600000000015")]


def test_text_that_postgresql_rejects_is_cleaned_except_in_a_sku(project, supplier):
    serve_raw(
        supplier,
        r'{"art": "A", "title": "a\u0000b", "k\u0000": ["\udc00"]}',
        r'{"art": "B", "title": "x\ud800", "literal": "\\u0000", "vast": 1e999999}',
        r'{"art": "C\u0000", "title": "\ud800"}',
    )
    project.sweep()
    assert project.sql("SELECT name, attributes FROM products ORDER BY sku") == [
        ("a\ufffdb", {"k\ufffd": ["\ufffd"]}),
        ("x\ufffd", {"literal": "\\u0000", "vast": "1e999999"}),
    ]
    assert project.column("SELECT reason FROM quarantine") == ["sku holds a NUL or a lone surrogate."]


@pytest.mark.parametrize("on_one_page", [True, False])
def test_full_sweep_keeps_the_first_of_a_repeated_key(project, supplier, on_one_page):
    first, second = {"art": 1, "price": 10}, {"art": 1, "price": 11}
    supplier.serve(*([[first, second]] if on_one_page else [[first], [second]]))
    project.declare(commerce={"fields": {"sku": "art", "price": "price"}})
    assert [project.sweep("commerce").duplicates for _ in range(3)] == [1, 1, 1]
    assert project.column("SELECT amount FROM price_history") == [10]


def test_first_of_a_repeated_key_is_remembered_across_runs(project, supplier):
    supplier.serve([{"art": 1, "title": "first"}], Answer(status=503))
    with pytest.raises(SweepError):
        project.sweep()
    supplier.serve([], [{"art": 1, "title": "second"}])
    assert project.sweep().duplicates == 1
    assert project.column("SELECT name FROM product_history") == ["first"]


def test_money_is_exact_and_what_is_not_money_is_quarantined(project, supplier):
    prices = {"A": "12345678901234567.89", "B": '" 1 234,50 "', "C": "NaN", "D": '"1,234"', "E": "null"}
    serve_raw(supplier, *(f'{{"art": "{sku}", "price": {price}}}' for sku, price in prices.items()))
    project.sweep("commerce")
    assert project.sql("SELECT sku, amount FROM prices ORDER BY sku") == [
        ("A", Decimal("12345678901234567.89")),
        ("B", Decimal("1234.50")),
        ("E", None),
    ]
    reasons = dict(project.sql("SELECT sku, reason FROM quarantine"))
    assert reasons.keys() == {"C", "D"}
    assert "decimal_separator" in reasons["D"]


def test_unchanged_values_cost_no_row_write(project, supplier):
    versions = "SELECT CAST(xmin AS text) FROM price_row UNION ALL SELECT CAST(xmin AS text) FROM product_row"
    serve_raw(supplier, '{"art": "A", "price": 1.10, "size": {"w": 2.50, "h": 1}}')
    project.sweep(), project.sweep("commerce")
    before = project.column(versions)
    serve_raw(supplier, '{"size": {"h": 1.0, "w": 2.5}, "price": 1.1, "art": "A"}')
    assert (project.sweep().changed, project.sweep("commerce").changed) == (0, 0)
    assert project.column(versions) == before


@pytest.mark.parametrize(
    ("text", "separator", "expected"),
    [
        ("1\u00a0234,50", None, "1234.50"),
        ("1,234.50", None, "1234.50"),
        ("1.234,50", None, "1234.50"),
        ("1,234,567", None, "1234567"),
        ("1'234.5", None, "1234.5"),
        ("0,125", None, "0.125"),
        ("1234,567", None, "1234.567"),
        ("1.234", None, "1.234"),
        (".5", None, "0.5"),
        ("5.551115123125783e-21", None, "0"),
        ("1e3", None, "1000"),
        ("1,234", ",", "1.234"),
        ("1,234", ".", "1234"),
        ("1.234", ",", "1234"),
    ],
)
def test_spellings_of_a_number(text, separator, expected):
    assert parse_price(text, "price", separator).number == Decimal(expected)


@pytest.mark.parametrize(
    "value", ["1,23,4", "1.2.3", "12 34", "12 руб", "-5", "inf", "1e99", "1e99999999999999999999", True, [1]]
)
def test_what_is_no_price(value):
    with pytest.raises(BadRecordError):
        parse_price(value, "price")


@pytest.mark.parametrize("run", ["9", " "])
def test_long_text_is_not_read_by_its_start_nor_in_quadratic_time(run):
    text, started = f"5{run * 60_000}to order", time.thread_time()
    assert parse_quantity(text, "quantity").number is None
    assert split_unit(text, None) == split_currency(text) == read_price(text) == (text, None)
    assert time.thread_time() - started < 1


@given(st.decimals(min_value=0, max_value=10**17, places=2), st.sampled_from([",.", ".,", " ,", " .", "\u202f,"]))
def test_any_grouped_amount_is_read_exactly(amount, marks):
    assert parse_price(f"{amount:,}".translate(str.maketrans(",.", marks)), "price").number == amount


@given(st.text("0123456789,.'+- eEх>\u00a0", max_size=12))
def test_any_text_is_a_number_or_words_or_refused(text):
    try:
        reading = parse_quantity(text, "quantity")
    except BadRecordError:
        return
    assert (reading.number is None) != (reading.words is None) or not text.strip()


def test_identifiers_are_text(project, supplier):
    for sku in (7000101, "7000101", 7000101.0):
        supplier.serve([{"art": "00123"}, {"art": sku}])
        project.sweep()
    assert project.column("SELECT sku FROM product_history ORDER BY sku") == ["00123", "7000101"]


def test_words_for_numbers_are_kept_and_never_zero(project, supplier):
    supplier.serve([{"art": "A", "price": "on request", "stock": "Много"}, {"art": "B", "price": 5, "stock": ">100"}])
    project.sweep("commerce")
    assert project.sql("SELECT quantity, quantity_text FROM stock ORDER BY sku") == [(None, "Много"), (None, ">100")]
    assert project.sql("SELECT amount, amount_text, on_request FROM prices ORDER BY sku") == [
        (None, "on request", True),
        (5, None, False),
    ]


def test_several_prices_and_warehouses(project, supplier):
    fields = {"sku": "art", "price": {"retail": "r", "ours": "o"}, "quantity": "n", "warehouse": "at"}
    project.declare(commerce={"fields": fields, "currency": "rub"})
    supplier.serve([{"art": "A", "r": 10, "o": 8, "n": n, "at": at} for n, at in ((1, "north"), (2, 7))])
    project.sweep("commerce")
    assert project.sql("SELECT price_type, amount, currency FROM prices ORDER BY 1") == [
        ("ours", 8, "RUB"),
        ("retail", 10, "RUB"),
    ]
    assert project.sql("SELECT warehouse, quantity FROM stock ORDER BY 1") == [("7", 2), ("north", 1)]


def test_record_that_stays_bad_keeps_its_last_good_values(project, supplier):
    supplier.serve("AB", "CDE")
    project.sweep()
    supplier.serve("AB", ["C", {"art": "D", "title": {"ru": "?"}}, "E"])
    assert [project.sweep().quarantined for _ in range(3)] == [1, 1, 1]
    assert project.active_skus() == list("ABCDE")
    assert project.column("SELECT name FROM products WHERE sku = 'D'") == ["Product D"]
    assert project.column("SELECT payload FROM quarantine") == [{"art": "D", "title": {"ru": "?"}}]
    assert project.column("SELECT sku FROM products ORDER BY confirmed_at LIMIT 1") == ["D"]


@pytest.mark.parametrize(
    ("bad", "good", "ratio", "fails"),
    [(10, 0, 0.1, False), (11, 99, 0.1, False), (11, 98, 0.1, True), (1, 500, 0, True), (50, 0, 1, False)],
)
def test_page_fails_when_too_much_of_it_is_bad(project, supplier, bad, good, ratio, fails):
    project.declare(max_bad_ratio=ratio)
    supplier.serve([*make_skus(good), *({"title": n} for n in range(bad))])
    if not fails:
        assert project.sweep().quarantined == bad
        return
    with pytest.raises(SweepError, match=r"max_bad_ratio.*sku is missing"):
        project.sweep()
    assert project.sql("SELECT (SELECT count(*) FROM products), (SELECT count(*) FROM quarantine)") == [(0, 0)]


def test_records_that_are_no_objects_or_too_deep_are_quarantined(project, supplier):
    deep = json.loads("[" * 100 + "]" * 100)
    supplier.serve([None, 5, [], {"art": "A", "deep": deep}, {"art": "x" * 5000}, {"art": "B", "wide": [[]] * 100}])
    assert project.sweep().quarantined == 5
    assert project.active_skus() == ["B"]


def test_corrected_mapping_remaps_every_record(project, supplier):
    supplier.serve([{"art": sku, "maker": "right", "seller": "wrong"} for sku in "AB"])
    for brand in ("seller", "maker"):
        project.declare(catalog={"fields": {"sku": "art", "brand": brand}})
        project.sweep()
    assert project.column("SELECT brand FROM products") == ["right", "right"]


def test_state_that_returns_is_a_third_history_row(project, supplier):
    for value in (1, 2, 1):
        supplier.serve([{"art": "A", "title": value, "price": value, "stock": value}])
        project.sweep(), project.sweep("commerce")
    for view, column in (("product", "name"), ("price", "amount"), ("stock", "quantity")):
        values, starts, ends = zip(
            *project.sql(f"SELECT {column}, valid_from, valid_to FROM {view}_history ORDER BY 2"), strict=True
        )
        assert [int(value) for value in values] == [1, 2, 1]
        assert ends == (*starts[1:], None)


def test_hostile_text_stays_text(project, supplier):
    sku = '\'); DROP TABLE ingest.product_row; -- %s :x {0} \\ "{a,b}"'
    supplier.serve([sku, "NULL"])
    project.sweep()
    assert project.sweep().added == 0
    assert set(project.active_skus()) == {sku, "NULL"}
