"""The named connectors end on evidence too, and take no error for data."""

import pytest

from resources.errors import SupplierError
from tests.support.stage import SETTINGS
from tests.support.supplier import Answer

ERROR = {"success": False, "errors": ["busy"]}


def declare(project, supplier, connector, **settings):
    project.declare_exactly("acme", connector=connector, base_url=supplier.url, **SETTINGS[connector] | settings)


def get_page(pages, request):
    return pages[request.page - 1] if request.page <= len(pages) else ""


def serve_catalog(project, supplier, connector, pages, totals):
    """`totals` are those of records and of pages. A page is its SKUs, or what its reply has in their place."""

    def answer(request):
        skus = get_page(pages, request)
        items = {"items": [], **skus} if isinstance(skus, dict) else {"items": [{key: sku} for sku in skus]}
        if connector == "iek":
            return items | dict(zip(("totalElements", "totalPage"), totals, strict=True))
        meta = dict(zip(("rows_count", "last_page"), totals, strict=True))
        return items | {"meta": meta, "Stocks": [{"ORGANIZATION_ID": 1}]}

    key = "art" if connector == "iek" else "CODE"
    supplier.answer = answer
    declare(project, supplier, connector, **({} if connector == "iek" else {"categories": ["all"]}))


def serve_russvet_commerce(supplier, pages, headers, price=None):
    def answer(request):
        if request.path == "/massprice":
            return [{"RSCode": "A", "Price": price or {"Personal": 10}}]
        residues = [{"CODE": sku, "RESIDUE": 5} for sku in get_page(pages, request)]
        return Answer({"residues": residues, "Stocks": [{"ORGANIZATION_ID": 1}]}, headers=headers)

    supplier.answer = answer


@pytest.mark.parametrize("connector", ["iek", "russvet"])
@pytest.mark.parametrize("totals", [(2, 1), (0, 0)])
def test_capped_total_is_read_past(project, supplier, connector, totals):
    serve_catalog(project, supplier, connector, ["AB", "CD", "E"], totals)
    assert (project.sweep().shortfall, project.active_skus()) == (None, list("ABCDE"))


@pytest.mark.parametrize("connector", ["iek", "russvet"])
def test_empty_page_before_the_end_is_reported_and_retires_nothing(project, supplier, connector):
    serve_catalog(project, supplier, connector, ["AB", "CD", "EF"], (6, 3))
    assert project.sweep().caveat is None
    serve_catalog(project, supplier, connector, ["AB", "", "EF"], (6, 3))
    for _ in range(2):
        assert "total is 6 records, but it sent 4" in project.sweep().shortfall
    assert project.active_skus() == list("ABCDEF")


@pytest.mark.parametrize("connector", ["iek", "russvet"])
def test_error_under_200_fails_its_page(project, supplier, connector):
    serve_catalog(project, supplier, connector, ["AB", ERROR, "E"], (5, 3))
    with pytest.raises(SupplierError, match="reports an error"):
        project.sweep()


@pytest.mark.parametrize(
    ("connector", "reply"),
    [
        ("dkc", {"access_token": "issued", "revision": {"delta": False, "materials": {"updated": []}}}),
        ("systeme", {"result": "success", "data": []}),
        ("etm", {"status": {"code": 200}, "data": {"session": "issued", "uuid": "job", "rows": []}}),
    ],
)
def test_error_under_200_is_no_empty_catalog(project, supplier, connector, reply):
    declare(project, supplier, connector)
    supplier.answer = lambda request: reply | ERROR
    with pytest.raises(SupplierError, match="busy"):
        project.sweep()


def test_systeme_follows_a_link_with_a_semicolon(project, supplier):
    def answer(request):
        skus, link = ("CDE", "") if ";" in request.target else ("AB", '</getdata?p=2;sort=id>; rel="next"')
        return Answer({"result": "success", "data": [{"commercialRef": sku} for sku in skus]}, headers={"Link": link})

    declare(project, supplier, "systeme")
    supplier.answer = answer
    assert project.sweep().records == 5


def test_russvet_without_its_paging_headers_keeps_the_stock_and_says_so(project, supplier):
    serve_catalog(project, supplier, "russvet", ["ABCD"], (4, 1))
    project.sweep()
    serve_russvet_commerce(supplier, ["AB", "CD"], {"x-pagination-page-count": 2, "x-pagination-total-count": 4})
    project.sweep("commerce")
    serve_russvet_commerce(supplier, ["AB"], {})
    for _ in range(2):
        assert "lacks x-pagination-total-count" in project.sweep("commerce").shortfall
    assert project.column("SELECT quantity FROM stock") == [5] * 4


@pytest.mark.parametrize(("flag", "amounts"), [("N", []), ("Y", [170, 200])])
def test_russvets_mrc_is_a_minimum_only_where_it_applies(project, supplier, flag, amounts):
    serve_catalog(project, supplier, "russvet", ["A"], (1, 1))
    project.sweep()
    price = {"Personal": 150, "MRC": 170, "MRC_w_VAT": 200, "AvailabilityMRC": flag}
    serve_russvet_commerce(supplier, ["A"], {"x-pagination-total-count": 1}, price)
    project.sweep("commerce")
    assert project.column("SELECT amount FROM prices WHERE amount > 0 ORDER BY amount") == [150, *amounts]


def test_etms_code_that_is_listed_twice_for_a_warehouse_is_summed(project, supplier):
    def answer(request):
        rows = {
            "/job/abc": [{"state": "1", "urls": [{"url": f"{supplier.url}/goods.json"}]}],
            "/goods/remains": [{"GdsCode": "7", "RemInfo": count} for count in ("120", "5", "5")],
        }.get(request.path, [{"gdscode": 7, "price": 1}])
        data = {"session": "issued", "uuid": "abc", "rows": rows}
        return [{"id": "7"}] if request.path == "/goods.json" else {"status": {"code": 200}, "data": data}

    declare(project, supplier, "etm", warehouses=[14])
    supplier.answer = answer
    project.sweep(), project.sweep("commerce"), project.sweep("commerce")
    assert project.column("SELECT quantity FROM stock_history") == [130]
