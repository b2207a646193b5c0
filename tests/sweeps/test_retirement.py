import pytest

from resources.errors import SupplierError
from tests.support.supplier import Answer, make_skus


def offers(skus):
    return [{"art": sku, "price": 10, "stock": 5} for sku in skus]


def sweep_each(project, *catalogs):
    for skus in catalogs:
        project.supplier.serve(skus)
        sweep = project.sweep()
    return sweep


def test_product_retires_after_two_sweeps_in_a_row_and_can_return(project):
    sweep_each(project, "AB", "A", "AB", "A")
    assert project.active_skus() == ["A", "B"]
    assert sweep_each(project, "A").retired == 1
    assert project.active_skus() == ["A"]
    sweep_each(project, "A", "AB")
    history = "SELECT is_active FROM product_history WHERE sku = 'B' ORDER BY valid_from"
    assert project.column(history) == [True, False, True]


def test_what_an_earlier_run_of_the_sweep_saw_counts_as_seen(project, supplier):
    for _ in range(3):
        supplier.serve("AB", Answer(status=503))
        with pytest.raises(SupplierError):
            project.sweep()
        supplier.serve("AB", "CD")
        project.sweep()
    assert project.active_skus() == list("ABCD")


def test_confirmed_at_moves_only_for_what_was_seen(project):
    sweep = sweep_each(project, "AB", "AB", "A")
    confirmed = dict(project.sql("SELECT sku, confirmed_at FROM products"))
    assert confirmed["A"] == sweep.started_at
    assert confirmed["B"] == project.column("SELECT started_at FROM sweeps ORDER BY sweep_id")[1]


def test_empty_catalog_is_held_until_the_goods_return(project):
    sweep_each(project, make_skus(100), [])
    assert project.count_held() == 100
    sweep_each(project, [], [])
    assert len(project.active_skus()) == 100
    sweep_each(project, make_skus(100))
    assert project.count_held() == 0
    assert project.column("SELECT count(*) FROM product_history") == [100]


@pytest.mark.parametrize(("total", "missing", "held"), [(12, 10, 0), (100, 20, 0), (100, 21, 21), (12, 11, 11)])
def test_guard_needs_more_than_ten_rows_and_more_than_the_ratio(project, total, missing, held):
    sweep_each(project, make_skus(total), make_skus(total - missing) + make_skus(500, start=1000))
    assert project.count_held() == held


def test_approval_retires_what_is_held(project):
    sweep_each(project, make_skus(100), make_skus(50))
    project.approve()
    assert (len(project.active_skus()), project.count_held()) == (50, 0)
    assert project.column("SELECT count(*) FROM product_history") == [150]


def test_credentials_are_swept_apart(project, supplier):
    project.declare(credentials={"north": {}, "south": {}})
    supplier.serve("AB")
    project.sweep(credential="north")
    supplier.serve("A")
    project.sweep(credential="south"), project.sweep(credential="south")
    assert project.sql("SELECT credential, count(*) FROM products WHERE is_active GROUP BY 1 ORDER BY 1") == [
        ("north", 2),
        ("south", 1),
    ]


def test_absent_price_and_stock_close_and_do_not_become_zero(project, supplier):
    for skus in ("AB", "A", "A"):
        supplier.serve(offers(skus))
        project.sweep("commerce")
    assert project.column("SELECT sku FROM prices UNION ALL SELECT sku FROM stock") == ["A", "A"]
    assert project.sql("SELECT quantity, valid_to IS NULL FROM stock_history WHERE sku = 'B'") == [(5, False)]


def test_prices_and_stock_omit_retired_products(project, supplier):
    supplier.serve(offers("AB"))
    project.sweep("commerce")
    sweep_each(project, "AB", "A", "A")
    assert project.column("SELECT sku FROM prices UNION ALL SELECT sku FROM stock") == ["A", "A"]


def test_absent_stock_is_zero_after_one_pass_where_declared(project, supplier):
    cursor = {"kind": "page_offset", "param": "page", "total": "total"}
    project.declare(commerce={"absent_stock": "zero", "cursor": cursor})
    for skus, expected in (("AB", 5), ("A", 0), ("A", 0), ("A", 0), ("AB", 5)):
        supplier.serve(offers(skus), total=len(skus))
        project.sweep("commerce")
        assert project.column("SELECT quantity FROM stock WHERE sku = 'B'") == [expected]
    assert project.column("SELECT quantity FROM stock_history WHERE sku = 'B' ORDER BY valid_from") == [5, 0, 5]


def test_absent_stock_is_not_zero_when_the_total_moved(project, supplier):
    cursor = {"kind": "page_offset", "param": "page", "total": "total"}
    project.declare(commerce={"absent_stock": "zero", "cursor": cursor})
    supplier.serve(offers("AB"), offers("CD"), total=4)
    project.sweep("commerce")
    supplier.serve(Answer({"items": offers("AB"), "total": 4}), offers("D"), total=3)
    project.sweep("commerce")
    assert project.column("SELECT quantity FROM stock") == [5] * 4


def test_mass_zeroing_is_held_too(project, supplier):
    project.declare(commerce={"absent_stock": "zero"})
    for skus in (make_skus(50), []):
        supplier.serve(offers(skus))
        project.sweep("commerce")
    assert project.column("SELECT DISTINCT quantity FROM stock") == [5]
    assert project.count_held("stock") == 50
