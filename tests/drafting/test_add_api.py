"""`ingest add` on a JSON API proposes a source that reads every page."""

import json

import pytest

from ingestion_assets.cli.add import add_source
from tests.support.supplier import Answer

GOODS = [{"sku": f"00{number}", "title": f"Lamp {number}", "price": 10 + number} for number in range(5)]


def take(start):
    return GOODS[start : start + 2]


def by_page(request):
    return take((request.page - 1) * 2)


def by_token(request):
    start = int(request.params.get("cursor", "t0")[1:])
    return {"data": take(start), "next_cursor": f"t{start + 2}", "has_more": start < 3}


APIS = {
    "a link in the body": (
        "/api/goods/",
        lambda r: {"count": 5, "next": f"?page={r.page + 1}" if r.page < 3 else None, "results": by_page(r)},
    ),
    "a Link header": (
        "/goods.json?limit=2",
        lambda r: Answer(
            by_page(r), headers={"X-Total-Count": 5, "Link": f"<?page={r.page + 1}>; rel=next" * (r.page < 3)}
        ),
    ),
    "a token": ("/goods", by_token),
    "a page in the URL": ("/goods?page=1&size=2", lambda r: {"result": {"items": by_page(r), "count": 2}}),
    "an offset": ("/goods", lambda r: {"meta": {"size": 5, "offset": 0}, "rows": take(int(r.params.get("offset", 0)))}),
    "only a total": ("/goods", lambda r: {"totalPages": 3, "tags": ["new"], "goods": by_page(r)}),
    "pages from 0, and a size above the total": (
        "/goods?cat=1&cat=2",
        lambda r: {"page": 0, "size": 20, "totalElements": 5, "content": take(int(r.params.get("page", 0)) * 2)},
    ),
    "one page": ("/goods", lambda r: GOODS),
}


@pytest.mark.parametrize("name", APIS)
def test_draft_sweeps_every_page(project, supplier, monkeypatch, capsys, name):
    monkeypatch.setenv("SUPPLIER_NEW_RATE_RPS", "1000")
    path, supplier.answer = APIS[name]
    assert add_source("new", supplier.url + path, None, write=True)
    assert "Lamp 1" in capsys.readouterr().out

    sweeps = [project.sweep(kind, "new") for kind in ("catalog", "commerce")]

    assert project.config.get_source("new").settings.connector == "rest"
    assert [sweep.shortfall for sweep in sweeps] == [None, None]
    assert project.sql("SELECT sku, name, amount FROM products JOIN prices USING (sku) ORDER BY sku") == [
        tuple(good.values()) for good in GOODS
    ]


def test_secrets_are_sent_and_stay_out_of_the_config(project, supplier, capsys, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter22")
    supplier.answer = lambda request: GOODS
    headers = ["Authorization: Bearer ${SHOP_TOKEN}", "X-Client: typed-out"]
    add_source("new", f"{supplier.url}/goods?api_key=s3cret%2Bkey&lang=ru", None, write=True, header_lines=headers)
    written = project.config_path.read_text() + capsys.readouterr().out
    assert [secret for secret in ("hunter22", "s3cret", "typed-out") if secret in written] == []

    project.sweep(source="new")
    sent = [(each.params, each.headers["Authorization"], each.headers["X-Client"]) for each in supplier.requests]
    assert sent == [({"api_key": "s3cret+key", "lang": "ru"}, "Bearer hunter22", "typed-out")] * 2


def test_json_file_without_paging_is_a_file(project, supplier):
    supplier.answer = lambda request: GOODS
    add_source("new", f"{supplier.url}/export.json", None, write=True)
    assert project.config.get_source("new").settings.connector == "file"


def test_json_lines_are_a_file_of_records(project, supplier):
    supplier.answer = lambda request: Answer("".join(json.dumps(each | {"tags": ["a"]}) + "\n" for each in GOODS))
    add_source("new", f"{supplier.url}/export.jsonl", None, write=True)
    project.sweep(source="new")
    assert project.sql("SELECT sku, amount FROM prices ORDER BY 1") == [(each["sku"], each["price"]) for each in GOODS]
