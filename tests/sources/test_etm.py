import json
import time
from decimal import Decimal

import pytest

from ingestion_assets.demo.goods import Shop
from ingestion_assets.demo.simulator import RateLimit
from resources.errors import RequestRefusedError, SignInError, SweepError
from resources.http.pacing import Pacer
from tests.support.project import wait_for


def stop_at(page):
    def stop(sweep):
        if sweep.pages == page:
            raise SystemExit

    return stop


def test_replies_as_the_manual_describes_them(project, supplier):
    def ok(data):
        return {"status": {"code": 200, "message": ""}, "data": data}

    urls = [{"type": "", "url": f"{supplier.url}/upload/report/cligds_100001.json"}]
    job = {"id": "0x00000000000a01f2", "state": "1", "state_desc": "Ожидает", "msg": "", "uuid": "", "urls": urls}
    good = {
        "id": "7000101",
        "name": "Выключатель автоматический 1P 16А",
        "brand": "Примерэлектро",
        "article": "PX-1-016",
    }
    prices = [
        {"gdscode": 7000101, "price": 250.5, "pricewnds": 305.61, "price_tarif": 410.2, "price_retail": 399},
        {"gdscode": 7000102, "price": 0, "pricewnds": 0, "price_tarif": 0, "price_retail": 0},
    ]
    remains = [
        {"StoreCode": "14", "GdsCode": "7000101", "Article": "PX-1-016", "RemInfo": "120"},
        {"StoreCode": "14", "GdsCode": "7000103", "Article": "", "RemInfo": "5", "": ""},
    ]
    replies = {
        "POST /user/login": ok({"session": "opaque-key"}),
        "POST /job/create/40029846": ok({"uuid": "abc123", "message": "Создано"}),
        "GET /job/abc123": ok({"page": "1", "total": 1, "records": 1, "rows": [job]}),
        "GET /upload/report/cligds_100001.json": [good | {"brand_code": "901", "cli_code": ""}, {"id": 7000102}],
        "GET /goods/7000101%2C7000102/price": ok({"rows": prices}),
        "GET /goods/remains": ok({"rows": remains}),
    }
    supplier.answer = lambda request: replies[f"{request.method} {request.path}"]
    credentials = {"main": {"login": "partner", "password": "p&ss w0rd"}}
    project.declare_exactly("etm", connector="etm", base_url=supplier.url, credentials=credentials, warehouses=[14])
    project.sweep("catalog", "etm"), project.sweep("commerce", "etm")

    assert (supplier.requests[0].params, supplier.requests[0].body) == ({"log": "partner", "pwd": "p&ss w0rd"}, b"")
    assert supplier.requests[-1].params == {"type": "etm", "session-id": "opaque-key"}
    assert project.sql("SELECT sku, name, brand, article FROM products WHERE name IS NOT NULL") == [
        tuple(good.values())
    ]
    assert project.sql("SELECT price_type, amount, vat_included FROM prices WHERE NOT on_request ORDER BY amount") == [
        ("personal", Decimal("250.5"), False),
        ("personal_with_vat", Decimal("305.61"), True),
        ("retail", 399, None),
        ("tariff", Decimal("410.2"), None),
    ]
    assert project.sql("SELECT sku, amount FROM prices WHERE on_request") == [("7000102", None)] * 4
    assert project.sql("SELECT sku, warehouse, quantity FROM stock ORDER BY 1") == [
        ("7000101", "14", 120),
        ("7000103", "14", 5),
    ]

    # The lots of a code are added up, though the first is a known record. A bad one leaves the last good sum.
    for amount, total, quarantined in (("7", 127, 0), ("120", 240, 0), ({"not": "a number"}, 240, 1)):
        remains[2:] = [{"gdsCode": 7000101, "RemInfo": amount}]
        assert project.sweep("commerce", "etm").quarantined == quarantined
        assert project.column("SELECT quantity FROM stock ORDER BY sku") == [total, 5]


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["errors_inside_200", "openapi_spelling", "file_has_bom"])
def test_every_reported_spelling_gives_the_same_rows(project, stage, variant):
    stage("etm").sweep_both()
    other = stage("etm", **{variant: True})
    other.declare("other", warehouses=[], batch_size=1 if variant == "openapi_spelling" else 50)
    other.sweep_both("other")
    assert project.snapshot("other") == project.snapshot("shop")


@pytest.mark.slow
def test_job_and_session_survive_a_kill(project, stage):
    etm = stage("etm", job_seconds=3600)
    with project.start("sweep", "shop") as run:
        wait_for(
            lambda: (
                any(path.startswith("/job/") and "create" not in path for path in etm.paths)
                and project.column("SELECT pages FROM sweeps") == [1]
            )
        )
        run.kill()
    etm.simulator.job_seconds = 0
    assert project.sweep(source="shop").records == len(etm.shop.list_goods())
    assert etm.simulator.counts == {"sign-ins": 1, "jobs": 1}


def test_polling_slows_to_a_minute_and_then_ends_the_run(project, stage, monkeypatch):
    etm = stage("etm", job_seconds=3600)
    waits, now = [], time.time()
    monkeypatch.setattr(Pacer, "sleep", lambda self, seconds, *reason: waits.append(seconds))
    monkeypatch.setattr(time, "time", lambda: now + sum(waits))

    sweep = project.sweep(source="shop")

    polls = [wait for wait in waits if wait >= 1]
    assert (polls[0], polls[-1] > 30, polls == sorted(polls)) == (1, True, True)
    assert (sweep.state, etm.simulator.counts["jobs"]) == ("paused", 1)
    assert "building" in sweep.message


def test_different_file_restarts_the_offset_without_a_new_job(project, stage):
    etm = stage("etm")
    with pytest.raises(SystemExit):
        project.sweep(source="shop", on_page=stop_at(3))
    assert project.cursor(source="shop", credential="main").offset == 50
    ((_, goods),) = etm.simulator.jobs.values()
    goods.reverse()

    sweep = project.sweep(source="shop")

    assert "not the one" in sweep.restart_reason
    assert len(project.active_skus()) == sweep.records == len(goods)
    assert etm.simulator.counts["jobs"] == 1


@pytest.mark.parametrize("page", [1, 3])
def test_job_or_file_that_etm_has_forgotten_is_made_again(project, stage, page):
    etm = stage("etm")
    with pytest.raises(SystemExit):
        project.sweep(source="shop", on_page=stop_at(page))
    etm.simulator.jobs.clear()
    assert project.sweep(source="shop").state == "complete"
    assert etm.simulator.counts["jobs"] == 2


def test_failed_job_gives_its_reason_and_the_next_run_makes_another(project, stage):
    etm = stage("etm", job_fails=True)
    with pytest.raises(SweepError, match="Нет спецпрайса"):
        project.sweep(source="shop")
    etm.simulator.job_fails = False
    assert project.sweep(source="shop").state == "complete"
    assert etm.simulator.counts["jobs"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("inside_200", [False, True])
def test_lost_session_waits_out_the_login_limit(project, stage, inside_200):
    etm = stage("etm", errors_inside_200=inside_200)
    project.sweep(source="shop")
    etm.simulator.sessions.token = None
    with pytest.raises(RequestRefusedError, match="403"):
        project.sweep("commerce", "shop")

    project.sql("UPDATE token SET attempted_at = attempted_at - interval '125 seconds'")
    etm.simulator.login_limit = RateLimit(1, 120)
    assert project.sweep("commerce", "shop").state == "complete"
    assert (etm.simulator.counts["sign-ins"], etm.simulator.counts["breaches"]) == (2, 0)


def test_wrong_password_is_tried_once_and_another_programs_login_is_waited_out(project, stage):
    etm = stage("etm")
    etm.declare("wrong", credentials={"main": {"login": "partner", "password": "mistyped"}}, max_attempts=5)
    with pytest.raises(SignInError, match="Неверный логин или пароль"):
        project.sweep(source="wrong")
    assert project.sweep(source="wrong").state == "paused"
    assert len(etm.paths) == 1
    assert "Another program" in project.sweep(source="shop").message


def test_prices_go_fifty_to_a_call_over_a_list_that_cannot_shift(project, stage):
    etm = stage("etm")
    project.sweep(source="shop")
    skus = project.active_skus()
    with pytest.raises(SystemExit):
        project.sweep("commerce", "shop", on_page=stop_at(4))
    project.sql("UPDATE product_row SET is_active = false WHERE sku < :sku", sku=skus[30])
    project.sweep("commerce", "shop")
    assert project.column("SELECT DISTINCT sku FROM price_row ORDER BY sku") == skus
    assert max(path.count(",") + 1 for path in etm.paths) == 50


@pytest.mark.slow
def test_one_unknown_code_does_not_cost_its_batch(project, stage):
    stage("etm", unknown_code_fails_batch=True)
    project.sweep(source="shop")
    project.sql("UPDATE product_row SET sku = sku || '9' WHERE sku = '7000060'")
    project.sweep("commerce", "shop")
    assert project.column("SELECT sku FROM products EXCEPT SELECT sku FROM prices") == ["70000609"]


def test_warehouse_that_the_user_named_may_not_be_refused(project, stage):
    etm = stage("etm")
    etm.declare(warehouses=[14, 36])
    with pytest.raises(RequestRefusedError, match="Склад недоступен"):
        etm.sweep_both()


@pytest.mark.slow
def test_commerce_waits_for_the_catalog_and_never_completes_over_an_empty_one(project, stage):
    etm = stage("etm")
    sweep = project.sweep("commerce", "shop")
    assert (sweep.state, etm.paths) == ("paused", [])
    assert "waits for the catalog" in json.loads(project.run("status", "--json").stdout)["partitions"][-1]["notes"][0]

    project.sweep(source="shop")
    project.sql("UPDATE product_row SET is_active = false")
    with pytest.raises(SweepError, match="no active product"):
        project.sweep("commerce", "shop")


@pytest.mark.slow
def test_command_sweeps_the_catalog_that_commerce_waits_for(project, stage):
    stage("etm")
    result = project.run("sweep", "shop", "--kind", "commerce")
    assert "waits for the catalog" in result.stderr
    assert project.sql("SELECT kind, state FROM sweeps ORDER BY sweep_id") == [
        ("catalog", "complete"),
        ("commerce", "complete"),
    ]


@pytest.mark.slow
def test_warehouse_that_has_had_stock_is_not_passed_over(project, stage):
    etm = stage("etm")
    etm.declare(warehouses=[])
    etm.sweep_both()
    project.sql("UPDATE stock_row SET warehouse = '11' WHERE warehouse = '14'")
    with pytest.raises(RequestRefusedError, match="store=11"):
        project.sweep("commerce", "shop")


@pytest.mark.slow
@pytest.mark.parametrize("openapi_spelling", [False, True])
def test_cards_are_opt_in_and_asked_once(project, stage, openapi_spelling):
    etm = stage("etm", openapi_spelling=openapi_spelling)
    etm.shop = etm.simulator.shop = Shop("etm", range(1, 9), lambda: etm.now)
    project.sweep(source="shop")
    assert (etm.simulator.counts["cards"], project.column("SELECT DISTINCT unit FROM products")) == (0, [None])

    etm.declare(product_cards=True)
    sweeps = [project.sweep(source="shop", full=True) for _ in range(2)]

    goods = etm.shop.list_goods()
    assert (etm.simulator.counts["cards"], sweeps[1].changed) == (len(goods), 0)
    assert project.sql("SELECT unit, barcode, order_multiple, attributes ? 'detail' FROM products ORDER BY sku") == [
        (good.unit, good.barcode, 1 if good.unit == "шт" else 100, False) for good in goods
    ]
