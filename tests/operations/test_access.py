"""The login before the pages and Dagster's UI."""

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from resources.runtime import access
from resources.runtime.access import BEHIND_PROXY_VARIABLE
from tests.support.pages import open_site
from tests.support.project import INGEST
from tests.support.ui import run_ui

USERS = {"anna": {"password": "${ANNA}"}, "олег": {"password": "па:роль", "role": "Operator"}}
VIEWER, OPERATOR = ("anna", "her-word"), ("олег", "па:роль")


def add_users(project):
    (project.folder / ".env").write_text("ANNA=her-word\n")
    project.configure(web={"users": USERS})


def test_pages_and_metrics_need_a_login_but_the_probes_do_not(project):
    add_users(project)
    project.declare("secret_supplier", rate_rps="fast")  # The mistake names it.
    logins = [None, ("anna", "wrong"), ("nobody", "her-word"), ("anna", ""), VIEWER, OPERATOR]
    with open_site() as client:
        for path in ("/", "/metrics"):
            assert [client.get(path, auth=login).status_code for login in logins] == [401] * 4 + [200] * 2
        assert client.get("/", headers={"Authorization": b"Basic \xff="}).status_code == 401
        assert client.get("/healthz").status_code == 200
        assert "secret_supplier" not in client.get("/readyz").text
        assert "secret_supplier" in client.get("/readyz", auth=VIEWER).text


def test_ten_wrong_passwords_stop_the_login_but_not_where_its_user_already_works(project, monkeypatch):
    add_users(project)
    with open_site() as client:

        def log_in(login, address):  # As a proxy on this machine reports it.
            return client.get("/metrics", auth=login, headers={"X-Forwarded-For": address}).status_code

        assert {log_in(("anna", "old-word"), "desk") for _ in range(12)} == {401}
        assert log_in(VIEWER, "desk") == 200
        assert [log_in(("anna", f"typo{n}"), f"cafe{n}") for n in range(10)] == [401] * 9 + [429]
        assert [log_in(VIEWER, "cafe0"), log_in(VIEWER, "desk"), log_in(OPERATOR, "cafe0")] == [429, 200, 200]
        monkeypatch.setattr(access, "WRONG_PASSWORD_SECONDS", 0)
        assert log_in(VIEWER, "cafe0") == 200


def test_edits_apply_at_once_and_a_mistake_opens_nothing(project):
    with open_site() as client:
        assert client.get("/").status_code == 200
        add_users(project)
        assert [client.get("/", auth=login).status_code for login in (None, VIEWER)] == [401, 200]
        (project.folder / ".env").write_text("")
        assert [client.get("/", auth=("anna", word)).status_code for word in ("her-word", "${ANNA}", "")] == [401] * 3
        project.config_path.write_text("web: [")
        assert [client.get("/", auth=login).status_code for login in (None, OPERATOR)] == [401, 200]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8080"}, 200),
        ({"Host": "[::1]:3001"}, 200),
        ({"Host": "status.shop.example"}, 200),
        ({"Host": "rebound.example"}, 400),
        ({"Host": "127.0.0.1.rebound.example"}, 400),
        ({"Host": "["}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "https://status.shop.example"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
    ],
)
def test_with_no_users_only_our_own_names_and_pages_are_served(project, headers, status):
    project.configure(status_url="https://status.shop.example")
    with open_site() as client:
        assert client.get("/", headers=headers).status_code == status


def test_behind_a_proxy_any_name_is_served(project, monkeypatch):
    monkeypatch.setenv(BEHIND_PROXY_VARIABLE, "1")
    with open_site() as client:
        assert client.get("/", headers={"Host": "ingest.internal"}).status_code == 200


@pytest.mark.slow
@pytest.mark.parametrize("command", ["up", "webserver", "health"])
def test_another_address_is_refused_with_the_remedy(project, command):
    refused = project.run(command, "--host", "0.0.0.0")
    assert refused.returncode == 1
    assert "Add `web.users`" in refused.stderr
    assert "--behind-proxy" in refused.stderr


@pytest.mark.slow
def test_only_an_operator_reaches_dagster(project):
    add_users(project)
    with run_ui(INGEST, "up", auth=OPERATOR) as ui:
        url = f"127.0.0.1:{ui.port}"

        def open_socket(login, origin=f"http://{url}"):
            request = next(httpx.BasicAuth(*login).auth_flow(httpx.Request("GET", "/"))) if login else None
            headers = {"Authorization": request.headers["Authorization"]} if request else {}
            try:
                options = {"origin": origin, "subprotocols": ["graphql-ws"], "proxy": None}
                with connect(f"ws://{url}/graphql", additional_headers=headers, **options):
                    return 101
            except InvalidStatus as refusal:
                return refusal.response.status_code

        logins = (None, VIEWER, OPERATOR)
        for path in ("/", "/assets", "/server_info", "/graphql?query={version}"):
            assert [httpx.get(f"http://{url}{path}", auth=login).status_code for login in logins] == [401, 403, 200]
        assert list(map(open_socket, logins)) == [403, 403, 101]
        assert open_socket(OPERATOR, origin="http://other.example") == 403
        assert httpx.get(f"http://{url}/graphql?query=mutation{{reloadWorkspace}}", auth=OPERATOR).status_code == 403
