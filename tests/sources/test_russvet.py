import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from ingestion_assets.demo.simulator import RateLimit
from resources.errors import CursorExpiredError, SupplierError
from tests.support.supplier import Answer


def test_replies_as_the_manual_describes_them(project, supplier):
    item = {
        "CODE": "7000101",
        "NAME": "Выключатель автоматический 1п 16А",
        "BRAND": "Пример",
        "VENDOR_CODE": "EX-1-016",
        "UOM": "Штука",
    }
    prices = {
        "Personal": 150,
        "Personal_w_VAT": 183,
        "Retail": 210.5,
        "Retail_w_VAT": 256.81,
        "MRC": 170,
        "MRC_w_VAT": 207.4,
        "AvailabilityMRC": "Y",
    }
    residue = {"CODE": "7000101", "RESIDUE": 48.5, "UOM": "Штука", "UOM_OKEI": "796", "CATEGORY": "СКЛ"}
    replies = {
        "stocks": {"Stocks": [{"ORGANIZATION_ID": 501, "NAME": "Москва"}, {"ORGANIZATION_ID": 502, "NAME": "Самара"}]},
        "position": {
            "items": [item | {"CATEGORY": "СКЛ", "MULTIPLICITY": 12}],
            "meta": {"rows_count": 1, "last_page": 1},
        },
        "massprice": [{"RSCode": "7000101", "Price": prices}],
        "residue": Answer(
            {"residues": [residue]}, headers={"x-pagination-page-count": 1, "x-pagination-total-count": 1}
        ),
    }
    supplier.answer = lambda request: replies[request.path.split("/")[1]] if request.page == 1 else Answer(status=404)
    credentials = {"main": {"login": "partner", "password": "hunter22"}}
    project.declare_exactly("rs", connector="russvet", base_url=supplier.url, credentials=credentials)
    project.sweep("catalog", "rs"), project.sweep("commerce", "rs")

    assert [request.path for request in supplier.requests[1:9:2]] == [
        f"/position/{warehouse}/{category}" for warehouse in (501, 502) for category in ("instock", "custom")
    ]
    assert (supplier.requests[9].method, json.loads(supplier.requests[9].body)) == ("POST", {"items": ["7000101"]})
    assert supplier.requests[-2].params == {"page": "1", "rows": "200", "category": "all"}
    assert project.sql("SELECT sku, name, brand, article, unit FROM products") == [tuple(item.values())]
    assert project.sql("SELECT price_type, amount, vat_included FROM prices ORDER BY amount") == [
        ("personal", 150, False),
        ("minimum_retail", 170, False),
        ("personal_with_vat", 183, True),
        ("minimum_retail_with_vat", Decimal("207.4"), True),
        ("retail", Decimal("210.5"), False),
        ("retail_with_vat", Decimal("256.81"), True),
    ]
    assert project.sql("SELECT warehouse, warehouse_name, quantity FROM stock ORDER BY 1") == [
        ("501", "Москва", Decimal("48.5")),
        ("502", "Самара", Decimal("48.5")),
    ]


@pytest.mark.slow
def test_prices_are_matched_by_code_and_absent_stock_is_zero(project, stage):
    russvet = stage("russvet", sends_base_price=True)
    russvet.sweep_both()
    russvet.now += 3600
    russvet.sweep_both()
    goods = {str(1_200_000 + good.number): good for good in russvet.shop.list_goods()}
    prices = dict(project.sql("SELECT sku, amount FROM prices WHERE price_type = 'personal_with_vat'"))
    assert {sku: prices.get(sku) for sku in goods} == {sku: good.price for sku, good in goods.items()}
    assert project.column("SELECT sum(quantity) FROM stock") == [sum(sum(good.stock) for good in goods.values())]
    assert project.column("SELECT count(*) FROM stock WHERE quantity = 0")[0] > 0


def test_lockout_is_saved_and_waited_out_by_every_credential(project, stage):
    russvet = stage("russvet", limit=RateLimit(3, 30))
    russvet.declare("second", credentials={"other": {"login": "other", "password": "other-secret"}})
    sweep = project.sweep(source="shop")
    assert sweep.state == "paused"
    assert sweep.not_before > datetime.now(UTC) + timedelta(minutes=59)
    assert "locks out" in project.sweep(source="second").message
    assert len(russvet.paths) == 4

    russvet.simulator.limit, russvet.simulator.locked_until = RateLimit(150, 30), 0
    project.end_waits()
    assert project.sweep(source="shop").resumed_from == 4


def test_unknown_warehouse_in_the_config_is_named(project, stage):
    stage("russvet").declare(warehouses=[501, 999])
    with pytest.raises(SupplierError, match="501, 502, 503"):
        project.sweep(source="shop")


@pytest.mark.slow
def test_warehouse_that_is_no_longer_read_closes_and_is_not_zeroed(project, stage):
    russvet = stage("russvet")
    russvet.sweep_both()
    russvet.declare(warehouses=[501], max_retire_ratio=1)
    project.sweep("commerce", "shop")
    assert project.column("SELECT count(*) FROM stock WHERE quantity = 0") == [0]
    project.sweep("commerce", "shop")
    assert project.column("SELECT DISTINCT warehouse FROM stock") == ["501"]
    assert project.column(
        "SELECT DISTINCT quantity FROM offers WHERE amount > 0 AND sku NOT IN (SELECT sku FROM stock)"
    ) == [0]


def test_404_that_lasts_restarts_the_sweep(project, stage):
    russvet = stage("russvet")
    russvet.fail = lambda number: 404 if number == 4 else None
    with pytest.raises(CursorExpiredError, match="404"):
        project.sweep(source="shop")
    assert project.cursor(source="shop", credential="main").listing == "warehouses"


def test_passing_fault_on_the_page_after_the_total_is_retried(project, stage):
    shop = stage("russvet")

    def fail_once(number):
        return 500 if "page=2" in shop.paths[-1] and shop.paths.count(shop.paths[-1]) == 1 else None

    shop.fail = fail_once
    sweep = project.sweep("catalog", "shop")
    assert any("page=2" in path for path in shop.paths)
    assert (sweep.state, sweep.shortfall, sweep.caveat) == ("complete", None, None)
