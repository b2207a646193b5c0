"""Pages that are empty, wrong, slow or without their database, and the limits of an upload."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from ingestion_assets.offers.quotes.buyer_list import MAX_BYTES, MAX_LINES
from ingestion_assets.web import quotes, server
from tests.support.pages import open_site, read_text
from tests.support.project import wait_for
from tests.support.shops import stock_shop
from tests.support.ui import find_free_port

ANSWERS = {
    "/products": (200, "Find a product"),
    "/products?q=%00%27": (200, "No product is like that"),
    "/products/acme/no%00ne": (404, "acme has no product"),
    "/sources": (200, "acme never run"),
    "/sources/acme": (200, "It has not been swept yet"),
    "/sources/acme?held=9999999&sweeps=-1&quarantine=x&changes=2&show=x": (200, "The list ends before this page"),
    "/sources/none": (404, "There is no source"),
    "/deliveries": (200, "There is no delivery yet"),
    "/deliveries/99999999999999999999": (404, "There is no such delivery"),
    "/codes": (200, "No code is in ERROR"),
    "/codes?q=hello": (400, "That is"),
    "/codes?q=010460000000001521abcdefghijklm": (404, "has not been imported"),
    "/nowhere/at/all": (404, "Not Found"),
}


def test_an_empty_or_missing_page_says_so(project):
    with open_site() as site:
        for path, (status, words) in ANSWERS.items():
            answer = site.get(path)
            assert (answer.status_code, words in read_text(answer.text)) == (status, True), path


def test_each_page_says_that_the_database_is_down(project, monkeypatch):
    monkeypatch.setenv("INGEST_DATABASE_URL", f"postgresql://u:the-password@127.0.0.1:{find_free_port()}/d")
    with open_site() as site:
        answers = [site.get(p) for p in ("/products?q=a", "/products/a/b", "/sources/acme", "/deliveries/1", "/codes")]
        answers.append(site.post("/quote", data={"lines": "A 1"}))
    for answer in answers:
        assert (answer.status_code, "The database is not answering" in answer.text) == (503, True)
        assert "the-password" not in answer.text


def test_stuck_pages_take_a_few_connections_and_hold_up_no_probe(project):
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    with open_site() as site, ThreadPoolExecutor(50) as pool:
        with project.engine.begin() as holder:
            holder.execute(text("LOCK ingest.product_row"))
            pages = [pool.submit(site.get, "/products/acme/A") for _ in range(50)]
            wait_for(lambda: project.column(waiting) >= [4])
            assert [site.get(path).status_code for path in ("/healthz", "/metrics", "/")] == [200] * 3
            assert (project.column(waiting), any(page.done() for page in pages)) == ([4], False)
        assert {page.result().status_code for page in pages} == {404}


def test_a_slow_statement_is_ended(project, monkeypatch):
    monkeypatch.setattr(server, "QUICK_SECONDS", 0.2)
    with open_site() as site, project.engine.begin() as holder:
        holder.execute(text("LOCK ingest.product_row"))
        assert "This took too long" in site.get("/products/acme/A").text
        wait_for(lambda: not project.sql("SELECT 1 FROM pg_locks WHERE NOT granted"), 30)


@pytest.mark.parametrize(
    ("content", "fields", "status", "words"),
    [
        (b"", {}, 400, "has no line to quote"),
        (b"A 1\n" * (MAX_LINES + 1), {}, 400, "over 10,000 lines"),
        (b"A" * (MAX_BYTES + 1), {}, 400, "over 20 MiB"),
        (b"A" * (MAX_BYTES + 2**21), {}, 413, "over 20 MiB"),
        (b"a0 1", {"encoding": "klingon"}, 400, "klingon is unknown"),
        (b"Thing;Pieces\na0;3\n", {"article": "Thing", "quantity": "B"}, 200, "Total: 30.00 RUB"),
        (b"a0 1\na0 1\nnone 1\n", {}, 200, "These are 2 of 3 lines"),
    ],
    ids=["empty", "long", "large", "huge", "encoding", "columns", "capped"],
)
def test_an_upload_has_the_quotes_limits_and_leaves_no_file(project, monkeypatch, content, fields, status, words):
    stock_shop(project, "a", {"stock": 9})
    (spool := project.folder / "spool").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spool))
    monkeypatch.setattr(quotes, "MOST_SHOWN", 2)
    with open_site() as site:
        answer = site.post("/quote", data=fields, files={"file": ("order.csv", content)})
    assert (answer.status_code, words in read_text(answer.text)) == (status, True)
    assert list(spool.iterdir()) == []
