"""What a `rest` source sends is what was meant, and what the supplier gave goes back as it came."""

import pytest

from ingestion_assets.cli.doctor import examine
from ingestion_assets.cli.preview import show_preview
from resources.errors import ConfigError, IngestError
from tests.support.supplier import Answer

NUMBERED = {"kind": "page_offset", "param": "page"}
TOKENS = {"kind": "opaque", "next": "next", "param": "after"}
FEED = {"kind": "revision", "revision": "next", "param": "after"}
DATED = {"kind": "iso_date", "param": "since", "field": "at"}


def serve_one_step(supplier, value):
    """The first reply leads on by `value`, which is JSON, and the others are empty."""
    records = iter(['{"art": "A"}'])
    supplier.answer = lambda request: f'{{"items": [{next(records, "")}], "next": {value}}}'


@pytest.mark.parametrize("cursor", [TOKENS, FEED])
@pytest.mark.parametrize(
    "value", ["7", '"7"', '"007"', "1700000000.1234567890", "12345678901234567890123", '[17,"a"]', '"json:7"']
)
def test_token_and_revision_go_into_a_body_with_their_type_and_digits(project, supplier, cursor, value):
    project.declare(concurrency=1, catalog={"method": "POST", "body": {}, "cursor": cursor})
    serve_one_step(supplier, value)
    with pytest.raises(IngestError):  # So that the value goes through the saved cursor.
        project.sweep(on_page=lambda sweep: 1 / 0)
    project.sweep()
    assert supplier.requests[-1].body.decode() == f'{{"after":{value}}}'


@pytest.mark.parametrize("cursor", [TOKENS, FEED])
@pytest.mark.parametrize("value", ['"a+b/c= d&e%2F#я"', "1700000000.1234567890", '"007"', "0.00000010"])
def test_token_and_revision_go_into_a_query_as_they_were_spelt(project, supplier, cursor, value):
    project.declare(catalog={"cursor": cursor})
    serve_one_step(supplier, value)
    project.sweep()
    assert supplier.requests[1].params == {"after": value.strip('"')}


def test_numbers_in_a_body_keep_their_digits(project, supplier):
    project.declare(catalog={"method": "POST", "body": "BODY", "cursor": NUMBERED | {"param": "paging.page"}})
    body = '{a: 1.10, b: 12345678901234567.89, c: "7", d: 7, e: true, paging: {size: 2}}'
    project.config_path.write_text(project.config_path.read_text().replace("BODY", body))
    supplier.serve()
    project.sweep()
    assert supplier.requests[0].body == (
        b'{"a":1.10,"b":12345678901234567.89,"c":"7","d":7,"e":true,"paging":{"size":2,"page":1}}'
    )


@pytest.mark.parametrize(
    ("date_format", "date", "sent"),
    [
        (None, "2026-01-05T10:00:00.887-0800", "2026-01-05T09:59:00.887-0800"),
        (None, "20260105T100000Z", "20260105T095900Z"),
        (None, "2026-01-05 10:00:00.1234567+03:00", "2026-01-05 09:59:00.1234560+03:00"),
        (None, "2026-01-05", "2026-01-04"),
        ("%d.%m.%Y %H:%M", "05.01.2026 10:00", "05.01.2026 09:59"),
        ("%d.%m.%Y", "2026-01-05T10:00:00", "05.01.2026"),
        ("%a, %d %b %Y %H:%M:%S GMT", "Mon, 05 Jan 2026 10:00:00 GMT", "Mon, 05 Jan 2026 09:59:00 GMT"),
        ("unix", 1767607200, "1767607140"),
        ("unix_ms", 1767607200000, "1767607140000"),
    ],
)
def test_date_goes_back_in_the_suppliers_spelling(project, supplier, date_format, date, sent):
    project.declare(catalog={"cursor": DATED | {"overlap_seconds": 60, "date_format": date_format}})
    project.configure(timezone="Europe/Moscow")
    supplier.serve([{"art": "A", "at": date}])
    project.sweep(), project.sweep()
    assert supplier.requests[-1].params == {"since": sent}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cursor": NUMBERED | {"offset_param": "skip"}}, "needs either `param`"),
        ({"cursor": {"kind": "page_offset", "offset_param": "skip", "first_page": 1}}, "sends no page number"),
        ({"cursor": {"kind": "page_offset", "offset_param": "skip", "first_page": 0}}, "sends no page number"),
        ({"cursor": NUMBERED | {"first_offset": 1}}, "no `offset_param`"),
        ({"cursor": NUMBERED | {"total": "n", "total_header": "N"}}, "both `total` and `total_header`"),
        ({"cursor": NUMBERED | {"same_token": True}}, "same_token"),
        ({"cursor": NUMBERED | {"end_statuses": [429]}}, "cannot mean the end"),
        ({"cursor": NUMBERED | {"send_in": "body"}}, "only a POST"),
        ({"cursor": {"kind": "opaque", "param": "after"}}, "has `param` but no `next`"),
        ({"cursor": TOKENS | {"next_header": "X-Next"}}, "both `next` and `next_header`"),
        ({"cursor": DATED | {"token_param": "after"}}, "has `token_param` but no `next`"),
        ({"cursor": DATED | {"page_param": "page", "next": "next"}}, "paged in two ways"),
        ({"cursor": DATED | {"first_page": 0}}, "sends no page number"),
        ({"cursor": DATED | {"date_format": "YYYY-MM-DD"}}, "is not a date format"),
        ({"cursor": FEED | {"total_pages": "n"}}, "which a feed does not have"),
        ({"body": {"size": 2}}, "only a POST"),
    ],
)
def test_key_that_could_have_no_effect_is_refused(project, keys, message):
    project.declare(catalog=keys)
    with pytest.raises(ConfigError, match=message):
        project.sweep()


def test_oauth2_token_url_keeps_its_query(project, supplier):
    auth = {"type": "oauth2", "token_url": f"{supplier.url}/token?p=b2c_1&tenant=7"}
    project.declare(auth=auth, credentials={"main": {"client_id": "shop", "client_secret": "hunter22"}})
    supplier.answer = lambda request: {"access_token": "t0ken-value", "items": []}
    project.sweep()
    assert (supplier.requests[0].path, supplier.requests[0].params) == ("/token", {"p": "b2c_1", "tenant": "7"})


@pytest.mark.parametrize(
    ("auth", "status"), [({"type": "basic"}, 401), ({"type": "basic"}, 403), ({"type": "login", "path": "/in"}, 401)]
)
def test_rejected_credential_names_its_variable(project, supplier, monkeypatch, auth, status):
    monkeypatch.setenv("ACME_PASSWORD", "hunter22")
    project.declare(auth=auth, credentials={"main": {"login": "shop", "password": "${ACME_PASSWORD}"}})
    supplier.answer = lambda request: Answer(status=status)
    with pytest.raises(IngestError, match=r"The credential is in \S*ACME_PASSWORD"):
        project.sweep()


@pytest.mark.parametrize(
    ("keys", "phrases"),
    [
        ({"cursor": NUMBERED}, ["It ends at an empty page", "It has no `total`"]),
        (
            {"cursor": NUMBERED | {"total": "n", "has_more": "moer", "end_statuses": [404]}},
            ["when `moer` is false", "at status 404", "checked against `n`", "`moer` matched nothing"],
        ),
        ({"cursor": TOKENS}, ["when `next` gives nothing", "`next` matched nothing"]),
        ({"cursor": DATED}, ["the Link header has no next page", "has a date at `at`"]),
        ({"cursor": FEED | {"revision": "n"}}, ["when `n` stands still"]),
        ({"fields": {"sku": "art", "name": "titel"}}, ["titel"]),
    ],
)
@pytest.mark.parametrize("command", ["preview", "doctor"])
def test_preview_and_doctor_say_how_it_ends_and_what_matched_nothing(project, supplier, capsys, command, keys, phrases):
    project.declare(catalog=keys)
    del project.sources["acme"]["commerce"]
    project.save()
    supplier.serve("AB", n=5)
    show_preview("acme", "catalog", None, raw=False) if command == "preview" else examine()
    output = " ".join(capsys.readouterr().out.split())
    assert [phrase for phrase in phrases if phrase not in output] == []
