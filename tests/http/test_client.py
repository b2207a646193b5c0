import gzip
import itertools
import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from resources.errors import RequestRefusedError, SupplierError, SupplierUnavailableError
from resources.http import replies
from resources.http.pacing import parse_retry_after
from tests.support.supplier import Answer, make_records

ONE_PAGE = {"cursor": {"kind": "opaque"}}
GOOD = {"items": make_records("A")}


def answer_in_turn(supplier, *answers):
    remaining = iter(answers)
    supplier.answer = lambda request: next(remaining)


@pytest.mark.parametrize(
    ("auth", "credential", "header", "value"),
    [
        ({"type": "none"}, {}, "Authorization", None),
        ({"type": "basic"}, {"login": "иван", "password": "007"}, "Authorization", "Basic 0LjQstCw0L06MDA3"),
        ({"type": "bearer"}, {"token": "abc"}, "Authorization", "Bearer abc"),
        ({"type": "header", "name": "X-Key"}, {"token": "abc"}, "X-Key", "abc"),
    ],
)
def test_auth_headers(project, supplier, auth, credential, header, value):
    project.declare(auth=auth, credentials={"main": credential}, headers={"X-Region": "77"})
    supplier.serve("A")
    project.sweep()
    assert [(request.headers[header], request.headers["X-Region"]) for request in supplier.requests] == [
        (value, "77")
    ] * 2


def test_query_in_the_path_params_cursor_and_key_are_all_sent(project, supplier):
    catalog = {"path": "/products?a=1", "params": {"b": "x&y=z"}}
    project.declare(auth={"type": "query", "name": "key"}, credentials={"main": {"token": "k+/="}}, catalog=catalog)
    supplier.serve()
    project.sweep()
    assert supplier.requests[0].params == {"a": "1", "b": "x&y=z", "page": "1", "key": "k+/="}


@pytest.mark.parametrize(
    "fault",
    [Answer(status=502), Answer(status=429), Answer("<html>"), Answer('{"items": [', headers={"Content-Length": 99})],
)
def test_passing_fault_is_retried(project, supplier, fault):
    project.declare(max_attempts=2, catalog=ONE_PAGE)
    answer_in_turn(supplier, fault, GOOD)
    assert project.sweep().records == 1


@pytest.mark.slow
def test_retries_are_bounded(project, supplier):
    project.declare(max_attempts=3)
    supplier.serve(Answer("down", 500))
    with pytest.raises(SupplierUnavailableError, match=r"answered 500: down\. Gave up after 3 attempts"):
        project.sweep()
    assert len(supplier.requests) == 3


def test_refusal_is_not_retried(project, supplier):
    project.declare(max_attempts=3)
    supplier.serve(Answer("\x1b[2Jwho?\x00", 401))
    with pytest.raises(RequestRefusedError, match="Check the credential") as raised:
        project.sweep()
    assert len(supplier.requests) == 1
    assert str(raised.value).isprintable()


def test_redirect_on_the_same_origin_is_followed(project, supplier):
    project.declare(catalog=ONE_PAGE)
    answer_in_turn(supplier, Answer(status=301, headers={"Location": "/products/"}), GOOD)
    assert project.sweep().records == 1


@pytest.mark.slow
@pytest.mark.parametrize("header", ["2", "0.5", "date"])
def test_short_retry_after_is_obeyed(project, supplier, header):
    seconds = float(header) if header != "date" else 1.5
    header = header if header != "date" else format_datetime(datetime.now(UTC) + timedelta(seconds=3), usegmt=True)
    asked_at = time.monotonic()
    project.declare(max_attempts=2, catalog=ONE_PAGE)
    answer_in_turn(supplier, Answer(status=429, headers={"Retry-After": header}), GOOD)
    assert project.sweep().records == 1
    assert supplier.requests[1].at - asked_at >= seconds


@pytest.mark.parametrize(
    "header", ["Wed, 21 Oct 2015 07:28:00 GMT", "1 Mar 2026 9999999999:30", "2814, 2", "soon", "-1", "nan", "inf", ""]
)
def test_past_or_unreadable_retry_after_falls_back_to_backoff(project, supplier, header):
    assert parse_retry_after(header) is None
    project.declare(max_attempts=2, catalog=ONE_PAGE)
    answer_in_turn(supplier, Answer(status=503, headers={"Retry-After": header}), GOOD)
    assert project.sweep().state == "complete"


def test_long_retry_after_is_saved_and_ends_the_run(project, supplier):
    supplier.serve("A", Answer(status=429, headers={"Retry-After": "86400"}))
    sweep = project.sweep()
    assert (sweep.state, sweep.pages) == ("paused", 1)
    assert sweep.not_before > datetime.now(UTC) + timedelta(hours=23)

    supplier.serve("A", "B")
    assert project.sweep(full=True).state == "paused"
    assert supplier.requests == []

    project.end_waits()
    assert project.sweep().records == 2


@pytest.mark.slow
@pytest.mark.parametrize("failure", [429, 403, 404, "timeout"])
def test_failed_request_is_never_stored_as_data(project, supplier, failure):
    project.declare(commerce={"absent_stock": "zero"})
    supplier.serve([{"art": "A", "price": 10, "stock": 5}])
    project.sweep("commerce")
    before = project.snapshot("acme")
    project.declare(commerce={"absent_stock": "zero"}, timeout_seconds=0.2)
    never = threading.Event()
    supplier.answer = lambda request: never.wait(2) or GOOD if failure == "timeout" else Answer({"items": []}, failure)
    for _ in range(2):
        with pytest.raises(SupplierError):
            project.sweep("commerce")
    assert project.snapshot("acme") == before


def test_rate_holds_across_threads_and_the_environment_overrides_it(project, supplier, monkeypatch):
    monkeypatch.setenv("SUPPLIER_MY_SHOP_RATE_RPS", "20")
    project.declare(
        "my-shop", concurrency=8, catalog={"cursor": {"kind": "page_offset", "param": "page", "total_pages": "n"}}
    )
    supplier.serve(*"ABCDEFGHIJK", n=11)
    started_at = time.monotonic()
    project.sweep(source="my-shop")
    assert supplier.requests[-1].at - started_at >= 10 / 20


def test_compressed_reply_with_a_bom_is_read(project, supplier):
    body = gzip.compress('\ufeff{"items": [{"art": "Я"}]}'.encode())
    supplier.serve(Answer(body, headers={"Content-Encoding": "gzip"}))
    project.sweep()
    assert project.active_skus() == ["Я"]


def test_endless_reply_is_refused(project, supplier, monkeypatch):
    monkeypatch.setattr(replies, "MAX_REPLY_BYTES", 1_000_000)
    supplier.serve(Answer(itertools.repeat(b" " * 65536, 1000)))
    with pytest.raises(SupplierError, match="the limit for a reply"):
        project.sweep()


@pytest.mark.parametrize(
    ("make_body", "message"),
    [
        (lambda: "[" * 100_000, "nested too deeply"),
        (lambda: '{"items": [' + "[" * 3_000_000, "nested too deeply"),
        (lambda: '{"items": [{"art": "' + "x" * 40_000_000 + '"}]}', "over 16 MiB"),
        (lambda: '{"items": [{"art": "Я"}]}'.encode("cp1251"), "not UTF-8"),
    ],
)
def test_reply_past_the_limits_is_refused(project, supplier, make_body, message):
    supplier.serve(Answer(make_body()))
    with pytest.raises(SupplierError, match=message):
        project.sweep()


def test_403_with_retry_after_is_throttling(project, supplier):
    answers = iter([Answer(status=403, headers={"Retry-After": "1"}), {"items": [{"art": "A"}]}, {"items": []}])
    project.declare(max_attempts=2)
    supplier.answer = lambda request: next(answers)
    assert project.sweep().records == 1
    assert supplier.requests[1].at - supplier.requests[0].at >= 1
