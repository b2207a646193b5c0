import httpx
import pytest

from resources.http.client import join_on_origin
from resources.http.replies import find_next_link
from tests.support.supplier import Answer, make_records


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ('</items?page=2;sort=id>; rel="next"', "/items?page=2;sort=id"),
        ('</items?ids=1,2>; rel="next"', "/items?ids=1,2"),
        ("</a>; rel=prev, </b>;rel=next", "/b"),
        ('</a>; REL="Next"', "/a"),
        ('</a> ; rel = "last next"', "/a"),
        ('</a>; crossorigin; rel="next"', "/a"),
        ('</a>; title="x, </c>; rel=next"; rel="prev", </b>; rel="next"', "/b"),
        (r'</a>; title="a \" ; rel=next"; rel=prev', None),
        ("</a>; title*=UTF-8'de'n%c3%a4chstes%20Kapitel; rel=next", "/a"),
        ('</a>; rel="prev"; rel="next"', None),
        ('</a>; rel="next"; anchor="/other"', None),
        ('</a>; rel="next-archive", </b>; rev="next"', None),
        ("", None),
        ("</a; rel=next", None),
        pytest.param("</a " * 500_000, None, id="never closed"),
    ],
)
def test_link_is_read_by_rfc_8288(header, expected):
    assert find_next_link(header) == expected


def test_link_goes_back_byte_for_byte_beside_the_key(project, supplier):
    auth = {"auth": {"type": "query", "name": "key"}, "credentials": {"main": {"token": "hunter22"}}}
    project.declare(catalog={"cursor": {"kind": "opaque"}}, **auth)
    link = "/items?page=2;sort=id&sig=a%2Fb+c%20d&f[]=1,2&flag"
    first = Answer({"items": make_records("AB")}, headers={"Link": f'<{link}>; rel="next"'})
    supplier.answer = lambda request: first if request.path == "/products" else {"items": make_records("CDE")}
    assert project.sweep().records == 5
    assert supplier.requests[1].target == f"{link}&key=hunter22"


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("http://shop.test/items?page=2", "https://shop.test/items?page=2"),
        ("http://shop.test:443/items", "https://shop.test/items"),
        ("http://shop.test:8080/items", None),
        ("https://shop.test.other.test/items", None),
        ("ftp://shop.test/items", None),
    ],
)
def test_link_stays_on_the_origin_and_is_never_downgraded(link, expected):
    assert join_on_origin(httpx.URL("https://shop.test/v1/"), link) == (expected and httpx.URL(expected))
