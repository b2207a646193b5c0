import html
import json
import logging
import traceback
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resources.errors import SweepError
from resources.redaction import Secrets
from resources.sources.rest.connector import RestConnector
from tests.support.supplier import Answer

SECRET = "pl4nted+s3cret/=="
MARK = "s3cret"
PLACES = {
    "query": {"auth": {"type": "query", "name": "key"}, "credentials": {"default": {"token": SECRET}}},
    "params": {"catalog": {"params": {"key": "${KEY}"}}},
    "path": {"catalog": {"path": "/${KEY}/products"}},
    "header": {"headers": {"X-Key": "${KEY}"}},
}


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_planted_secret_is_found_nowhere(project, supplier, monkeypatch, place):
    monkeypatch.setenv("KEY", SECRET)
    settings = PLACES[place]
    project.declare(**settings | {"catalog": settings.get("catalog", {}) | {"cursor": {"kind": "opaque"}}})
    link = {"Link": f'<?page=2&key={quote_plus(SECRET)}>; rel="next"'}
    first = Answer({"items": [{"title": f"no SKU, but {SECRET}"}]}, headers=link)
    supplier.serve(first, Answer({"error": f"bad key {SECRET}", "url": quote(SECRET)}, 400))

    result = project.run("sweep", "acme")
    status = project.run("status")

    assert supplier.requests[1].params["key"] == SECRET
    assert result.returncode == 1
    assert "answered 400" in result.stderr
    assert "Traceback" not in result.stderr
    database = project.dump()
    assert "STEP_FAILURE" in database
    assert "no SKU, but" in database
    assert MARK not in result.stdout + result.stderr + status.stdout + database


@pytest.mark.parametrize("fault", ["refused", "unsendable", "a bug"])
def test_secret_is_in_no_log_and_no_chained_exception(project, supplier, caplog, monkeypatch, fault):
    caplog.set_level(logging.DEBUG)
    project.declare(**PLACES["query"])
    supplier.serve(Answer(status=400))
    if fault == "unsendable":
        project.declare(auth={"type": "bearer"}, credentials={"default": {"token": f"{SECRET}\n"}})
    if fault == "a bug":
        monkeypatch.setattr(RestConnector, "fetch", lambda self, request: {}[SECRET])

    with pytest.raises(SweepError) as raised:
        project.sweep()

    assert (raised.value.__cause__, raised.value.__context__) == (None, None)
    assert MARK not in "".join(traceback.format_exception(raised.value)) + caplog.text + project.dump()


@pytest.mark.slow
@given(
    st.text(min_size=6, max_size=20),
    st.sampled_from([str, quote, quote_plus, html.escape, lambda text: json.dumps(text)[1:-1]]),
)
def test_any_secret_is_concealed_in_any_spelling(secret, spell):
    concealed = Secrets({"KEY": f"a{secret}z"}).conceal(f"?key=a{spell(secret)}z&page=2")
    assert concealed in ("?key=${KEY}&page=2", "?key=${KEY|url}&page=2")


def test_short_secret_does_not_garble_other_words():
    secrets = Secrets({"token": "to"})
    assert secrets.conceal(secrets.conceal("total?key=to")) == "total?key=${token}"
