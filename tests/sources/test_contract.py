"""What every connector promises."""

import logging
import traceback
from contextlib import suppress
from pathlib import Path

import pytest

from ingestion_assets.cli.preview import show_preview
from resources.errors import IngestError, SweepError
from resources.sources.dkc import connector as dkc

pytestmark = pytest.mark.parametrize("connector", ["etm", "iek", "systeme", "russvet", "dkc", "rest"])


def die(sweep):
    raise SystemExit


def sweep_a_page_at_a_time(project, kind, source):
    for _ in range(100):
        with suppress(SystemExit):
            return project.sweep(kind, source, on_page=die)
    raise AssertionError("the sweep does not end")


@pytest.mark.slow
def test_sweep_interrupted_at_every_page_equals_an_undisturbed_one(project, stage, connector, monkeypatch):
    shop = stage(connector)
    shop.declare("interrupted")
    monkeypatch.setattr(dkc, "read_clock", lambda: shop.now)
    for _ in range(2):
        for undisturbed in shop.sweep_both():
            kind = project.column("SELECT kind FROM sweeps WHERE sweep_id = :id", id=undisturbed.sweep_id)[0]
            interrupted = sweep_a_page_at_a_time(project, kind, "interrupted")
            assert (interrupted.pages, interrupted.resumed_from) == (undisturbed.pages, undisturbed.pages + 1)
        assert project.snapshot("interrupted") == project.snapshot("shop")
        shop.now += 4 * 3600
    assert len(project.snapshot("shop")["price_history"]) > len(project.snapshot("shop")["prices"]) > 100
    assert project.column("SELECT count(*) FROM stock WHERE source = 'shop' AND quantity > 0")[0] > 50


@pytest.mark.slow
@pytest.mark.parametrize("status", [403, 404, 429, 500])
def test_failed_call_never_becomes_a_zero_or_an_absence(project, stage, connector, status):
    shop = stage(connector)
    shop.sweep_both()
    before = project.snapshot("shop")
    shop.declare(concurrency=1)
    for _ in range(100):  # Each run gets one call further than the last, so every call has its turn to fail.
        allowed = len(shop.paths) + 1 + any("login" in p or "auth" in p for p in shop.paths[-3:]) * (status == 403)
        shop.fail = lambda number, allowed=allowed: status if number > allowed else None
        project.end_waits()
        project.sql("UPDATE token SET attempted_at = '2000-01-01'")
        if hasattr(shop.simulator, "login_limit"):
            shop.simulator.login_limit = shop.simulator.limit
        with suppress(SweepError):
            project.sweep("commerce", "shop")
        assert project.snapshot("shop") == before
        if not project.cursor("commerce", "shop", "main"):
            break
    assert project.column("SELECT count(*) FROM sweeps WHERE kind = 'commerce' AND state = 'complete'") == [2]
    assert project.column("SELECT max(resumes) FROM sweeps")[0] > 0


@pytest.mark.slow
def test_planted_secret_is_found_nowhere(project, stage, connector, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    shop = stage(connector, **({"sends_links": True} if connector == "systeme" else {}))
    seen = []

    def attempt(work):
        project.sql("DELETE FROM token WHERE value IS NULL")
        try:
            work()
        except IngestError as error:
            seen.append("".join(traceback.format_exception(error)))
        seen.extend([project.dump(but="token"), *(path.read_text() for path in Path().glob("*-raw.json"))])

    for failing_from in (1, 3):  # The first is the sign-in, where there is one.
        shop.paths.clear()
        shop.fail = lambda number, first=failing_from: 400 if number >= first else None
        attempt(lambda: (project.sweep("catalog", "shop"), project.sweep("commerce", "shop")))
        attempt(lambda: show_preview("shop", "catalog", None, raw=True))
    shop.fail = lambda number: None
    attempt(lambda: show_preview("shop", "catalog", None, raw=True))

    everything = "\n".join([*seen, caplog.text, *capsys.readouterr()])
    assert "Cannot serve" in everything
    assert '"status": 200' in everything
    tokens = project.column("SELECT value FROM token")
    assert bool(tokens) == (connector in ("etm", "dkc"))
    assert [secret for secret in (shop.secret, "cGFydG5lcjpwbDRudGVk", *tokens) if secret in everything] == []
    assert shop.secret not in project.dump()
