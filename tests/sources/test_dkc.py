from decimal import Decimal

import pytest

from resources.errors import SignInError, SupplierError
from resources.sources.dkc import connector as dkc

TRAY = {
    "id": "900001",
    "code": "EX35001",
    "name": "Лоток перфорированный 100х50",
    "unit": "м",
    "weight": 0.95,
    "price": 412.5,
    "barcode": ["4600000000015"],
    "additional_images": [],
    "attributes": {"Ширина, мм": "100"},
}
STOCK = {
    "create": 1773130200,
    "materials": [
        {
            "id": 900001,
            "status": 1,
            "code": "EX35001",
            "warehouse": [
                {"code": "1100", "amount": 0, "receipt": [{"date": 1773954000, "amount": 600}]},
                {"code": "1600", "amount": 84, "receipt": []},
            ],
        }
    ],
}


def serve(project, supplier, delta, updated, removed=(), **settings):
    settings["credentials"] = {"main": {"token": "master"}}
    project.declare_exactly("dkc", connector="dkc", base_url=supplier.url, **settings)
    replies = {
        "/auth.access.token/master": {"access_token": "issued"},
        "/revisions/materials": {
            "revision": {"delta": delta, "materials": {"updated": updated, "removed": list(removed)}}
        },
        "/catalog/material/stock": STOCK,
    }
    supplier.answer = lambda request: replies[request.path]


@pytest.mark.slow
def test_replies_as_integrators_describe_them(project, supplier):
    serve(project, supplier, False, [TRAY, {"id": 900003, "code": 35003, "price": 1, "no_price": True}])
    project.sweep("catalog", "dkc"), project.sweep("commerce", "dkc")

    assert [request.headers["AccessToken"] for request in supplier.requests] == [None, "issued", "issued", "issued"]
    assert project.sql("SELECT barcode, unit, attributes -> 'attributes' FROM products WHERE sku = 'EX35001'") == [
        ("4600000000015", "м", {"Ширина, мм": "100"})
    ]
    assert project.sql("SELECT sku, amount, on_request, vat_included FROM prices ORDER BY 1") == [
        ("35003", None, True, False),
        ("EX35001", Decimal("412.5"), False, False),
    ]
    assert project.sql("SELECT warehouse, quantity FROM stock ORDER BY 1") == [("1100", 0), ("1600", 84)]

    serve(project, supplier, True, [TRAY | {"additional_images": None}], ["900003"])
    sweep = project.sweep("catalog", "dkc")
    assert (sweep.changed, project.active_skus()) == (0, ["EX35001"])


def test_removal_by_id_works_though_the_id_is_ignored(project, supplier):
    serve(project, supplier, False, [{"id": 1, "code": "A"}, {"id": 2, "code": "B"}], catalog={"ignore": ["id"]})
    project.sweep("catalog", "dkc")
    serve(project, supplier, True, None, ["2"], catalog={"ignore": ["id"]})
    project.sweep("catalog", "dkc")
    assert project.active_skus() == ["A"]


def test_removed_key_that_fits_two_products_retires_neither(project, supplier):
    serve(project, supplier, False, [{"id": 1, "code": "2"}, {"id": 2, "code": "B"}])
    project.sweep("catalog", "dkc")
    serve(project, supplier, True, None, ["2"])
    assert project.sweep("catalog", "dkc").retired == 0


def test_whole_catalog_without_its_array_is_a_failure(project, supplier):
    serve(project, supplier, False, None)
    with pytest.raises(SupplierError, match="no array"):
        project.sweep("catalog", "dkc")


@pytest.mark.slow
@pytest.mark.parametrize("variants", [{}, {"removes_by_article": True, "empty_map": []}])
def test_deltas_follow_the_catalog_and_a_full_reload_comes_round(project, stage, monkeypatch, variants):
    shop = stage("dkc", **variants)
    monkeypatch.setattr(dkc, "read_clock", lambda: shop.now)
    first = project.sweep(source="shop")
    assert first.watermark == str(shop.now - dkc.OVERLAP_SECONDS)
    retired = 0
    for _ in range(8):
        shop.now += 3600
        sweep = project.sweep(source="shop")
        retired += sweep.retired
        assert not sweep.is_full
        assert sweep.records < first.records
        assert set(project.active_skus()) == {good.article for good in shop.shop.list_goods()}
    assert retired > 0
    project.sql("UPDATE sweep SET started_at = started_at - interval '7 days'")
    assert project.sweep(source="shop").is_full


def test_reply_that_is_no_delta_counts_as_a_full_sweep(project, stage):
    stage("dkc", always_sends_everything=True)
    assert [project.sweep(source="shop").is_full for _ in range(2)] == [True, True]


@pytest.mark.slow
def test_prices_are_read_in_full_unless_the_user_trusts_deltas(project, stage):
    shop = stage("dkc")
    assert [project.sweep("commerce", "shop").is_full for _ in range(2)] == [True, True]
    shop.declare(commerce={"full_every_days": 1})
    assert not project.sweep("commerce", "shop").is_full
    assert shop.paths[-1].startswith("/catalog/material/stock")


def test_403_renews_the_token(project, stage):
    shop = stage("dkc")
    project.sweep(source="shop")
    shop.simulator.sessions.token = None
    assert project.sweep("commerce", "shop").state == "complete"
    assert shop.simulator.counts["sign-ins"] == 2


def test_wrong_key_is_not_taken_for_an_expired_revision(project, stage):
    shop = stage("dkc")
    project.sweep(source="shop")
    shop.declare(credentials={"main": {"token": "mistyped"}})
    with pytest.raises(SignInError, match=r"MASTER KEY - FAIL: \$\{token\}"):
        project.sweep(source="shop")
    assert project.cursor(source="shop", credential="main").revision
