import html
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resources.errors import SweepError
from resources.redaction import Secrets
from tests.support.supplier import Answer


def in_json(text):
    return json.dumps(text)[1:-1]


def in_php_json(text):
    return json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/")


def in_python(text):
    return repr(text + "'\"")[1:-4]


@pytest.mark.parametrize("depth", [1, 2, 5])
def test_echoed_password_is_concealed(project, supplier, depth):
    def echo(request):
        body = request.body.decode()
        for _ in range(depth):
            body = json.dumps({"e": body})
        return Answer(body, 403)

    supplier.answer = echo
    credentials = {"default": {"login": "me", "password": 'QQ"ZZ\\XX'}}
    project.declare(auth={"type": "login", "path": "/login"}, credentials=credentials)
    with pytest.raises(SweepError) as raised:
        project.sweep()
    assert "403" in str(raised.value)
    assert "QQ" not in str(raised.value) + project.dump()


@pytest.mark.slow
@given(
    st.text("ab\"'\\/<& %\nж😀", min_size=1, max_size=8),
    st.lists(st.sampled_from([in_json, in_php_json, in_python]), max_size=5),
    st.sampled_from(
        [[], [quote], [quote, quote, quote], [html.escape], [html.escape, html.escape], [html.escape, quote]]
    ),
)
def test_secret_is_concealed_at_any_depth_of_escaping(middle, inner, outer):
    text = secret = f"QQQ{middle}ZZZ"
    for escape in [*inner, *outer]:
        text = escape(text)
    assert Secrets({"KEY": secret}).conceal(f"({text})") in ("(${KEY})", "(${KEY|url})")


@pytest.mark.parametrize("secret", ['"secret', "\\secret", "secret\\", "sec\\\\\\ret"])
def test_long_run_of_backslashes_is_read_once(secret):
    run = "sec" + "\\" * 300_000 + " "
    concealed = Secrets({"KEY": secret}).conceal(run + in_json(in_json(secret)))
    assert concealed == run + "${KEY|url}"
