"""A key in an address is sent to the supplier, and goes nowhere else."""

import pytest

from resources.errors import SweepError
from resources.redaction import Secrets, hide_url
from tests.support.files import declare_file, make_list
from tests.support.supplier import Answer

TARGETS = ["/export/plantedword/list.csv?u=planted%2Bother", "/planted4x9q2z7.csv", "/list.csv?token=plantedword"]


def read_state(project):
    files = project.config.environment.home.glob("files/acme-*/*.json")
    return project.dump() + "".join(path.read_text() for path in files)


@pytest.mark.parametrize("is_typed", [True, False])
@pytest.mark.parametrize("target", TARGETS)
def test_key_of_a_file_is_in_no_name_error_or_log(project, supplier, monkeypatch, caplog, target, is_typed):
    caplog.set_level("DEBUG")
    monkeypatch.setenv("FEED", supplier.url + target)
    declare_file(project, url=supplier.url + target if is_typed else "${FEED}")
    supplier.answer = lambda request: Answer(make_list([1]), headers={"ETag": '"1"'})
    project.sweep()
    assert supplier.requests[0].target == target
    shown = read_state(project)

    signed = "/signed/planted-by-them?expires=1&s=planted-too"
    for answer in (
        lambda request: Answer(f"No access to {request.target}, {request.params}", 403),
        lambda request: Answer(request.target, 404 if request.target == signed else 302, {"Location": signed}),
        lambda request: Answer(status=302, headers={"Location": f"ftp://127.0.0.1{signed}"}),
        lambda request: Answer(status=202),
        lambda request: Answer("<html>Sign in</html>"),
    ):
        supplier.answer = answer
        with pytest.raises(SweepError, match=r"127\.0\.0\.1") as failure:
            project.sweep()
        shown += str(failure.value) + read_state(project)
    assert "planted" not in shown + caplog.text


@pytest.mark.slow
def test_key_of_a_file_is_in_no_event_or_output(project, supplier):
    declare_file(project, url=supplier.url + TARGETS[0], max_file_age_days=1)
    supplier.answer = lambda request: Answer(make_list([1]), headers={"Last-Modified": "Sat, 01 Jan 2022 00:00:00 GMT"})
    results = [project.run("sweep", "acme"), project.run("preview", "acme", "--raw")]
    supplier.answer = lambda request: Answer(request.target, 403)
    results += [project.run("sweep", "acme"), project.run("status")]

    shown = (
        "".join(result.stdout + result.stderr for result in results)
        + (project.folder / "acme-catalog-raw.json").read_text()
    )
    assert f"GET {supplier.url}/…/list.csv answered 403" in shown
    assert "STEP_FAILURE" in project.dump()
    assert "planted" not in shown + read_state(project)


@pytest.mark.parametrize(
    "place",
    [
        {"params": {"api_key": "plantedword"}},
        {"path": "/products?token=plantedword"},
        {"path": "/rest/1/planted4x9q2z7/products"},
    ],
)
def test_key_typed_for_an_api_is_in_no_error_or_cursor(project, supplier, place):
    def answer(request):
        link = {"Link": f'<{request.target}{"&" if request.params else "?"}page=2>; rel="next"'}
        return Answer({"items": [{"art": "A"}]}, headers=link) if request.page == 1 else Answer(request.target, 403)

    step = {"path": "/products", "records": "items", "fields": {"sku": "art"}} | place
    project.declare_exactly("acme", connector="rest", base_url=supplier.url, catalog={"steps": [step]})
    supplier.answer = answer
    for _ in range(2):
        with pytest.raises(SweepError, match="answered 403") as failure:
            project.sweep()
    assert [("planted" in request.target, request.page) for request in supplier.requests] == [
        (True, n) for n in (1, 2, 2)
    ]
    assert "planted" not in str(failure.value) + project.dump()


def test_key_in_a_root_or_a_sign_in_address_is_in_no_error(project, supplier, monkeypatch):
    monkeypatch.setenv("ROOT", f"{supplier.url}/plantedword/")
    supplier.answer = lambda request: Answer(request.target, 403)
    auth = {"type": "oauth2", "token_url": "/token?key=plantedword"}
    account = {"main": {"client_id": "buyer", "client_secret": "hunter22"}}
    project.declare("api", base_url="${ROOT}")
    declare_file(project, url=f"{supplier.url}/list.csv", auth=auth, credentials=account)
    for source in ("api", "acme"):
        with pytest.raises(SweepError, match="answered 403") as failure:
            project.sweep(source=source)
        assert "planted" in supplier.requests[-1].target
        assert "planted" not in str(failure.value)


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/price_2026-10-01.xlsx?k=1#2", "/price_2026-10-01.xlsx"),
        ("/a/b/%D0%9F%D1%80%D0%B0%D0%B9%D1%81%20(1).xls", "/…/Прайс (1).xls"),
        ("/feed/0b9f6a1e-77c2-4d0e-9a55-3f2c8d1e4b70.xml.gz", "/….xml.gz"),
        ("/kJhGf-DsAq_WeR7.xlsx", "/….xlsx"),
        ("/feed/letmein", "/…"),
        ("/hunter.csv", "/….csv"),
    ],
)
def test_only_a_plain_name_is_shown(path, shown):
    assert hide_url(f"https://host:8443{path}", Secrets({"KEY": "hunter"})) == f"https://host:8443{shown}"


@pytest.mark.parametrize(
    "place",
    [
        {"headers": {"X-Api-Key": "plantedword"}},
        {"headers": {"Authorization": "Bearer plantedword"}},
        {"headers": {"Cookie": "lang=ru; session=plantedword"}},
        {"catalog": {"method": "POST", "body": {"auth": {"password": "plantedword"}}}},
    ],
)
def test_key_typed_in_a_header_or_a_body_is_in_no_error(project, supplier, place):
    project.declare(**place)
    supplier.answer = lambda request: Answer("No such key: plantedword", 400)
    with pytest.raises(SweepError, match=r"No such key: \$\{typed_key_1\}") as failure:
        project.sweep()
    assert "planted" not in str(failure.value) + project.dump()
