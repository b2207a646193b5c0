import json
from base64 import b64encode
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from ingestion_assets.cli.preview import show_preview
from resources.errors import IngestError, RequestRefusedError, SignInError
from tests.support.supplier import Answer, make_records

ACCOUNT = {"main": {"login": "partner", "password": "hunter22"}}


def serve_behind_a_sign_in(supplier, reply):
    supplier.answer = lambda request: (
        reply if request.path == "/auth" else {"items": make_records("A" * (request.page == 1))}
    )


@pytest.mark.parametrize("send_as", ["json", "form", "query"])
def test_login(project, supplier, send_as):
    auth = {
        "type": "login",
        "path": "/auth",
        "login_field": "user",
        "send_as": send_as,
        "token": "data.key",
        "header": "X-Key",
    }
    project.declare(auth=auth, credentials=ACCOUNT)
    serve_behind_a_sign_in(supplier, {"data": {"key": "issued"}})
    project.sweep(), project.sweep("commerce")

    login, *others = supplier.requests
    sent = json.loads(login.body) if send_as == "json" else dict(parse_qsl(login.body.decode())) or login.params
    assert (login.method, sent) == ("POST", {"user": "partner", "password": "hunter22"})
    assert {request.headers["X-Key"] for request in others} == {"issued"}


@pytest.mark.parametrize("send_as", ["basic", "form"])
def test_oauth2(project, supplier, send_as):
    auth = {"type": "oauth2", "token_url": f"{supplier.url}/auth", "scope": "read", "send_as": send_as}
    client = {"client_id": "app", "client_secret": "hunter22"}
    project.declare(auth=auth, credentials={"main": client})
    serve_behind_a_sign_in(supplier, {"access_token": "issued", "expires_in": 3600})
    project.sweep()

    form = {"grant_type": "client_credentials", "scope": "read"} | (client if send_as == "form" else {})
    assert dict(parse_qsl(supplier.requests[0].body.decode())) == form
    basic = f"Basic {b64encode(b'app:hunter22').decode()}" if send_as == "basic" else None
    assert [request.headers["Authorization"] for request in supplier.requests] == [
        basic,
        "Bearer issued",
        "Bearer issued",
    ]
    assert project.column("SELECT expires_at - attempted_at BETWEEN '58 min' AND '59 min' FROM token") == [True]


@pytest.mark.slow
def test_token_at_another_path_is_neither_quoted_nor_recorded(project, supplier):
    project.declare(auth={"type": "login", "path": "/auth"}, credentials=ACCOUNT)
    serve_behind_a_sign_in(supplier, {"jwt": "s3cret-token"})
    with pytest.raises(SignInError, match="no token at `token`"):
        project.sweep()
    result = project.run("preview", "acme", "--raw")
    (exchange,) = json.loads(Path("acme-catalog-raw.json").read_text())
    assert json.loads(exchange["body"]) == {"jwt": "…"}
    assert "hunter22" not in exchange["request_body"]
    assert "s3cret" not in result.stdout + result.stderr + project.dump()


def test_fresh_token_that_is_refused_is_not_renewed_for_ever(project, supplier):
    project.declare(auth={"type": "login", "path": "/auth"}, credentials=ACCOUNT)
    supplier.answer = lambda request: (
        {"token": f"t{len(supplier.requests)}"} if request.path == "/auth" else Answer(status=401)
    )
    with pytest.raises(RequestRefusedError):
        project.sweep()
    assert len(supplier.requests) == 4


def test_post_keeps_the_bodys_types_and_pages_in_it(project, supplier):
    project.config_path.write_text(
        f"""
        sources:
          acme:
            connector: rest
            base_url: {supplier.url}
            rate_rps: 1000
            catalog:
              path: /search
              method: POST
              params: {{lang: ru}}
              body: {{paging: {{size: 2}}, active: true, code: 007, group: "12", brands: [], note: null}}
              records: items
              cursor: {{kind: page_offset, param: paging.page}}
              fields: {{sku: art}}
        """
    )
    supplier.answer = lambda request: {
        "items": make_records({1: "AB"}.get(json.loads(request.body)["paging"]["page"], ""))
    }
    assert project.sweep().records == 2
    last = supplier.requests[-1]
    body = {"paging": {"size": 2, "page": 2}, "active": True, "code": "007", "group": "12", "brands": [], "note": None}
    assert (last.method, last.params, json.loads(last.body)) == ("POST", {"lang": "ru"}, body)


@pytest.mark.parametrize(
    ("nested", "warehouse", "quantity"),
    [([{"at": "msk", "n": 3}, {"at": "spb", "n": "Много"}], "at", "n"), ({"msk": 3, "spb": "Много"}, "key", "value")],
)
def test_stock_nested_by_warehouse(project, supplier, nested, warehouse, quantity):
    fields = {"sku": "art", "price": "price", "warehouse": warehouse, "quantity": quantity}
    project.declare(commerce={"stock_records": "stocks", "fields": fields})
    supplier.serve([{"art": "A", "price": 5, "stocks": nested}, {"art": "B", "price": 6}])
    project.sweep(), project.sweep("commerce")
    assert project.sql("SELECT sku, warehouse, quantity FROM stock ORDER BY 2") == [("A", "msk", 3), ("A", "spb", None)]
    assert project.column("SELECT attributes FROM products") == [{}, {}]


@pytest.mark.parametrize("reply", [Answer("s3cret-token"), Answer({}, headers={"X-Auth-Token": "s3cret-token"})])
def test_token_outside_the_json_is_not_recorded(project, supplier, reply):
    project.declare(auth={"type": "login", "path": "/auth"}, credentials=ACCOUNT)
    serve_behind_a_sign_in(supplier, reply)
    with pytest.raises(IngestError) as raised:
        show_preview("acme", "catalog", None, raw=True)
    assert "s3cret" not in Path("acme-catalog-raw.json").read_text() + str(raised.value)
