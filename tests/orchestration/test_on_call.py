"""Alerts, health and signals, with the real UI and daemon."""

import signal
import threading
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.support.project import INGEST, YEARLY_CRON, wait_for
from tests.support.supplier import make_records
from tests.support.ui import find_free_port, run_ui

pytestmark = pytest.mark.slow

YEARLY = {"cron": YEARLY_CRON}
TROUBLED = ("endless", "hangs", "never_ran")


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def spell_command(process):
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""


def wait_for_ticks(project, count):
    for _ in range(count):
        last = project.column("SELECT ticked_at FROM monitor")
        wait_for(lambda last=last: project.column("SELECT ticked_at FROM monitor") != last)


def test_three_alerts_three_recoveries_and_no_more_across_a_restart(project, supplier, webhook):
    project.sources.clear()
    for name in ("endless", "hangs", "well"):
        project.declare(name, catalog=YEARLY | {"path": f"/{name}"})
    secret = {"auth": {"type": "bearer"}, "credentials": {"default": {"token": "${LATE_TOKEN}"}}}
    project.declare("never_ran", catalog=YEARLY, **secret)
    mended = threading.Event()

    def answer(request):
        mended.wait({"/hangs": 240, "/endless": 1}.get(request.path, 0))
        has_more = request.page == 1 or (request.path == "/endless" and not mended.is_set())
        return {"items": make_records([f"P{request.page}"] * has_more)}

    supplier.answer = answer
    port, log = find_free_port(), project.folder / "up.log"
    with log.open("w") as stderr, run_ui(INGEST, "up", "--health-port", str(port), stderr=stderr) as ui:
        states = [("endless", "running"), ("hangs", "running"), ("well", "complete")]
        wait_for(lambda: project.sql("SELECT source, state FROM sweeps ORDER BY 1") == states)
        wait_for(lambda: project.sql("SELECT 1 FROM failure"))
        project.sql("UPDATE partition SET watched_since = watched_since - interval '400 days'")
        wait_for(lambda: len(webhook.titles) == 3)
        ready = httpx.get(f"http://127.0.0.1:{port}/readyz", timeout=60)
        assert (ready.status_code, ready.json()["stale"]) == (200, [f"{name}/catalog/default" for name in TROUBLED])

        ui.process.send_signal(signal.SIGUSR1)
        wait_for(lambda: log.read_text().count("in _sweep_pages") == 2)
        assert project.sql("SELECT source, state FROM sweeps ORDER BY 1") == states
        processes = ui.list_processes()
        ui.process.terminate()
        assert ui.process.wait(60) == 0
        assert [p for p in processes if is_alive(p)] == []

    with run_ui(INGEST, "up"):
        wait_for_ticks(project, 1)
        assert webhook.titles == [f"Alert: {name}/catalog/default is stale" for name in TROUBLED]
        assert "LATE_TOKEN, which is not set" in webhook.messages[2]["message"]
        (project.folder / ".env").write_text("LATE_TOKEN=now-it-is-set")
        mended.set()
        wait_for(lambda: len(webhook.titles) == 6)
        wait_for_ticks(project, 1)
    assert sorted(webhook.titles[3:]) == [f"Recovered: {name}/catalog/default is fresh again" for name in TROUBLED]


def test_up_tells_of_a_dead_daemon_and_starts_it_again(project, webhook, capfd):
    project.configure(health={"interval_seconds": 1})
    with run_ui(INGEST, "up") as ui:
        wait_for(lambda: "The UI is at" in capfd.readouterr().out)  # A death before that is a failure to start.
        wait_for(lambda: project.sql("SELECT 1 FROM monitor WHERE ticked_at IS NOT NULL"))
        for messages, victim in ((2, "launch dagster._daemon"), (4, "launch dagster dev")):
            processes = ui.list_processes()
            (doomed,) = [process for process in processes if victim in spell_command(process)]
            doomed.kill()
            wait_for(lambda messages=messages: len(webhook.titles) == messages)
            assert [p for p in processes if p.pid != ui.process.pid and is_alive(p)] == []
    assert webhook.titles == ["Alert: the Dagster daemon is dead", "Recovered: the Dagster daemon is alive again"] * 2
