from datetime import timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from ingestion_assets.demo.goods import Shop
from ingestion_assets.demo.iek import Iek
from ingestion_assets.demo.simulator import serve
from resources.errors import ConfigError, CursorLoopError, SupplierError
from tests.support.supplier import Answer

NORTH, UNLISTED = "00000000-0000-1000-8000-00000000000a", "00000000-0000-1000-8000-00000000000b"
ITEMS = [
    {
        "art": "PX10-1-016-C",
        "name": "Выключатель автоматический 1P 16А",
        "TM": "IEK",
        "groupId": "01.04.01",
        "price": 305.61,
        "saleprice": False,
        "extra": "Срок поставки уточняйте",
        "vat": 22,
        "vat_included": True,
        "rrc": 229.2,
        "PriceIndividualPost": "",
        "PriceIndividualPre": 0,
        "Description": [{"desc_ru": "Пример описания"}],
    },
    {"art": "PX90-3-630", "name": "Шкаф заказной", "TM": "IEK", "price": 7, "extra": "Цена по запросу"},
    {"art": "PX99", "name": "Без цены", "TM": None},
]
RESIDUES = {
    "stores": {NORTH: {"name": "Склад Север", "abbr": "СЕВ"}},
    "shopItems": [
        {"sku": "PX10-1-016-C", "zakaz": 0, "residues": {NORTH: 480, UNLISTED: None}},
        {"sku": "PX99", "residues": []},
    ],
}


def declare(project, url, **settings):
    credentials = {"main": {"login": "partner", "password": "hunter22"}}
    project.declare_exactly("iek", **{"connector": "iek", "base_url": url, "credentials": credentials, **settings})


def serve_replies(supplier, products, residues=RESIDUES):
    supplier.answer = lambda request: {"/products": products, "/residues/json/": residues}[request.path]


@pytest.mark.parametrize("products", [ITEMS, {"totalElements": 3, "totalPage": 1, "items": ITEMS}])
def test_replies_as_integrators_describe_them(project, supplier, products):
    declare(project, supplier.url)
    serve_replies(supplier, products)
    project.sweep(source="iek"), project.sweep("commerce", "iek")

    assert project.sql("SELECT sku, brand, article, attributes FROM products ORDER BY sku LIMIT 1") == [
        (
            "PX10-1-016-C",
            "IEK",
            "PX10-1-016-C",
            {"groupId": "01.04.01", "Description": [{"desc_ru": "Пример описания"}]},
        )
    ]
    assert project.sql("SELECT sku, price_type, amount, on_request, vat_included FROM prices ORDER BY 1, 2") == [
        ("PX10-1-016-C", "base", Decimal("305.61"), False, True),
        ("PX10-1-016-C", "recommended_retail", Decimal("229.2"), False, None),
        ("PX90-3-630", "base", None, True, None),
        ("PX99", "base", None, False, None),
    ]
    assert project.sql("SELECT warehouse, warehouse_name, quantity FROM stock ORDER BY 1") == [
        (NORTH, "Склад Север", 480),
        (UNLISTED, None, None),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("bare_arrays", [False, True])
def test_sweep_of_the_simulator_equals_its_goods(project, bare_arrays):
    now = 1_800_000_000
    shop = Shop("iek", range(1, 251), lambda: now)
    with serve(Iek(shop, "partner", "hunter22", bare_arrays=bare_arrays)) as url:
        declare(project, url, page_size=100)
        project.sweep(source="iek"), project.sweep("commerce", "iek")
        goods = shop.list_goods()
        assert dict(project.sql("SELECT sku, amount FROM prices WHERE price_type = 'base'")) == {
            g.article: g.price for g in goods
        }
        assert project.column("SELECT sum(quantity) FROM stock") == [sum(sum(good.stock) for good in goods)]
        now += 3600
        assert project.sweep(source="iek").changed == 0, "a price change is no product change"
        assert project.sweep("commerce", "iek").changed > 0


@pytest.mark.parametrize("failure", [Answer(status=502), Answer({}), Answer("")])
def test_failed_stock_call_resumes_without_the_prices(project, supplier, failure):
    declare(project, supplier.url)
    serve_replies(supplier, ITEMS, failure)
    with pytest.raises(SupplierError):
        project.sweep("commerce", "iek")
    serve_replies(supplier, Answer(status=500))
    assert project.sweep("commerce", "iek").state == "complete"


def test_ignored_paging_is_an_error_not_a_complete_catalog(project, supplier):
    declare(project, supplier.url, page_size=3)
    serve_replies(supplier, ITEMS)
    with pytest.raises(CursorLoopError):
        project.sweep(source="iek")


def test_credential_without_a_password_says_so(project, supplier):
    declare(project, supplier.url, credentials={"main": {"login": "partner"}})
    with pytest.raises(ConfigError, match=r"credentials\.main has no `password`"):
        project.sweep(source="iek")


@pytest.mark.parametrize("variants", [{}, {"bare_arrays": True}, {"omits_total_page": True}])
def test_changed_since_sweeps_between_full_ones(project, stage, variants):
    iek = stage("iek", **variants)
    iek.declare(changed_since=True)
    full = project.sweep(source="shop")
    assert full.records == len(iek.shop.list_goods())
    assert full.watermark == str(full.started_at.astimezone(ZoneInfo("Europe/Moscow")).date() - timedelta(days=1))

    sweeps = [project.sweep(source="shop") for _ in range(2)]

    assert [(sweep.is_full, sweep.records, sweep.retired) for sweep in sweeps] == [(False, 0, 0)] * 2
    assert f"updatedAtFrom={full.watermark}" in iek.paths[-1]


def test_warehouse_missing_from_stores_keeps_its_stock(project, stage):
    stage("iek", omits_stores=True)
    project.sweep("commerce", "shop")
    assert project.sql("SELECT count(DISTINCT warehouse), count(warehouse_name) FROM stock") == [(3, 0)]
