import pytest

from resources.errors import CursorLoopError, RequestRefusedError, SupplierError
from tests.support.supplier import Answer

CARD = {
    "commercialRef": "EX9F116",
    "description": "Автоматический выключатель 1P 16А",
    "eComeProductDescriptions": "Подробное описание товара.",
    "images": [{"url": "https://example.test/i/1.png", "type": "PNG", "size": "max"}],
}
STOCKS = [
    {"id": "70001", "warehouse": "Лобня", "count": "140", "last_update": "2026-03-10 12:00:00"},
    {"id": "70002", "warehouse": "Екатеринбург", "count": "0", "last_update": "2026-03-10 12:00:00"},
]


def declare(project, supplier, **settings):
    replies = {"/getdata": [CARD], "/getstock": [{"commercialRef": "EX9F116", "stocks": STOCKS}]}
    supplier.answer = lambda request: {"result": "success", "data": replies[request.path]}
    credentials = {"main": {"token": "hunter22"}}
    project.declare_exactly("se", connector="systeme", base_url=supplier.url, credentials=credentials, **settings)


def test_replies_as_integrators_describe_them(project, supplier):
    declare(project, supplier, articles=["ex9f116", "EX9F125"])
    project.sweep("catalog", "se"), project.sweep("commerce", "se")

    assert supplier.requests[0].params == {"commercialRef": "ex9f116,EX9F125", "accessCode": "hunter22"}
    assert project.sql("SELECT sku, name, attributes -> 'images' FROM products") == [
        ("ex9f116", CARD["description"], CARD["images"])
    ]
    assert project.sql("SELECT sku, amount, vat_included FROM prices") == [("ex9f116", None, None)]
    assert project.sql("SELECT sku, warehouse_name, quantity FROM stock ORDER BY 3") == [
        ("ex9f116", "Екатеринбург", 0),
        ("ex9f116", "Лобня", 140),
    ]


def test_guessed_page_parameter_that_is_ignored_fails(project, supplier):
    declare(project, supplier)
    with pytest.raises(CursorLoopError):
        project.sweep("catalog", "se")


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["sends_links", "numeric_stock", "one_article_per_stock_call", "articles"])
def test_every_way_gives_the_same_rows(project, stage, variant):
    stage("systeme").sweep_both()
    other = stage("systeme", **({} if variant == "articles" else {variant: True}))
    unknown = [f"UNKNOWN-{number}" for number in range(100)]
    other.declare("other", articles=unknown + project.active_skus() if variant == "articles" else [])
    other.sweep_both("other")

    goods = other.shop.list_goods()
    stock = {(good.article, count) for good in goods if good.price for count in good.stock[:2]}
    assert project.column("SELECT count(*) FROM products WHERE source = 'other'") == [len(goods)] != [0]
    assert set(project.sql("SELECT sku, quantity FROM stock WHERE source = 'other'")) == stock
    assert project.snapshot("other") == project.snapshot("shop")
    # Only numbered pages need an empty one after the last.
    assert any("page=4" in path for path in other.paths) == (variant not in ("sends_links", "articles"))


@pytest.mark.parametrize("inside_200", [False, True])
def test_refusal_is_never_an_empty_catalog(project, stage, inside_200):
    stage("systeme", errors_inside_200=inside_200).declare(credentials={"main": {"token": "mistyped"}})
    with pytest.raises(RequestRefusedError):
        project.sweep(source="shop")


def test_one_unknown_article_does_not_cost_its_batch(project, supplier):
    declare(project, supplier, articles=["A", "B", "TYPO", "C"])

    def answer(request):
        articles = request.params["commercialRef"].split(",")
        return {"result": "success", "data": None if "TYPO" in articles else [{"commercialRef": a} for a in articles]}

    supplier.answer = answer
    project.sweep("catalog", "se")
    assert project.active_skus() == ["A", "B", "C"]


def test_cursor_that_was_saved_in_the_middle_of_a_halving_resumes(project, supplier):
    declare(project, supplier, articles=list("ABCDE"), batch_size=2, max_attempts=1)
    broken = set()

    def answer(request):
        articles = request.params["commercialRef"].split(",")
        if broken.intersection(articles):
            return Answer(status=503)
        return {"result": "success", "data": [{"commercialRef": a, "tariff": {"value": 1}} for a in articles]}

    supplier.answer = answer
    project.sweep("catalog", "se")
    broken.add("C")
    with pytest.raises(SupplierError):
        project.sweep("commerce", "se")
    project.sql("UPDATE incremental_sync_cursor SET boundary = jsonb_set(boundary, '{extra,batch_size}', '1')")
    broken.clear()
    supplier.requests.clear()

    project.sweep("commerce", "se")

    assert supplier.requests[0].params["commercialRef"] == "C,D"
    assert project.column("SELECT sku FROM prices ORDER BY sku") == list("ABCDE")
