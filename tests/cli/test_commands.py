import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import tomllib
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from ingestion_assets.cli.foreground import RunFailedError, run_job
from ingestion_assets.runs.lateness import find_due_time
from ingestion_assets.sweeps.defs import assets
from ingestion_assets.sweeps.status import watch
from resources.config.loader import load_config
from resources.errors import SweepError
from resources.packaged import PACKAGED_FILES
from resources.settings.environment import Environment
from resources.settings.source import Partition
from tests.support.forked import run_forked
from tests.support.project import INGEST, wait_for
from tests.support.supplier import Answer, make_records, make_skus


def run(*arguments):
    return run_forked([INGEST, *arguments], Path.cwd(), dict(os.environ), timeout=300)


def test_connection_that_is_cut_outside_the_sweep_is_told_without_its_statement(
    project, supplier, dagster, monkeypatch
):
    supplier.serve("A")
    monkeypatch.setattr(
        assets, "run_sweep", lambda *_, **__: project.sql("SELECT pg_terminate_backend(pg_backend_pid())")
    )
    with pytest.raises(
        RunFailedError, match=r"^PostgreSQL failed: terminating connection [\w ]+\. Nothing is lost[^\n]+$"
    ):
        run_job(dagster.instance, "acme_catalog_sweep", {}, partition_key="default")


@pytest.mark.slow
def test_init_writes_a_config_whose_examples_load_and_never_overwrites():
    assert run("init").returncode == 0
    assert load_config(Environment.load()).sources == {}
    uncommented = re.sub(r"(?m)^(  )# |^# (?=marking:|  )", r"\1", Path("ingest.yaml").read_text())
    Path("ingest.yaml").write_text(uncommented)
    assert {"iek", "acme"} <= load_config(Environment.load()).sources.keys()
    assert load_config(Environment.load()).marking
    assert "already exists" in run("init").stderr
    assert Path("ingest.yaml").read_text() == uncommented


@pytest.mark.slow
def test_db_commands_start_reach_and_stop_the_embedded_server():
    assert run("db", "url").stdout.startswith("postgresql://")
    assert run("db", "shell", "-Atc", "SELECT count(*) FROM products").stdout == "0\n"
    assert "has stopped" in run("db", "stop").stdout
    assert "not running" in run("db", "stop").stdout


@pytest.mark.slow
def test_preview_shows_the_first_page_as_text_and_stores_nothing(project, supplier):
    supplier.serve([{"art": "007", "title": "[red]Я\x1b[2J", "colour": 1}, {"title": "orphan"}], "B")
    output = project.run("preview", "acme").stdout
    for expected in ("007", "[red]Я\ufffd[2J", "attributes: colour", "sku is missing", "Next: page 2"):
        assert expected in output
    assert supplier.requested_pages == [1]
    assert project.sql("SELECT 1 FROM sweeps UNION SELECT 1 FROM products UNION SELECT 1 FROM quarantine") == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["preview", "acm"], "Did you mean `acme`?"),
        (["preview", "acme", "--credential", "x"], "Choose from: default"),
        (["export", "product", "out.csv"], "Did you mean `products`?"),
        (["export", "products", "out.xls"], "End it in .csv"),
        (["export", "products", "nowhere/out.csv"], "cannot be written"),
        (["quote", "list.csv", "--encoding", "russian"], "is unknown"),
    ],
)
def test_bad_argument_gets_a_remedy_and_no_traceback(project, arguments, expected):
    result = project.run(*arguments)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert expected in result.stderr


@pytest.mark.slow
def test_up_refuses_a_port_in_use(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another --port" in project.run("up", "--port", str(taken.getsockname()[1])).stderr


@pytest.mark.slow
def test_sweep_goes_on_past_a_failing_credential(project, supplier):
    project.declare(credentials={"a": {"token": "${NOT_SET}"}, "b": {}})
    supplier.serve("AB")
    result = project.run("sweep", "acme")
    assert result.returncode == 1
    assert "NOT_SET" in result.stderr
    assert "acme/catalog/b is complete" in result.stdout


@pytest.mark.slow
def test_sweep_waits_through_a_pause_and_exits_0_despite_a_failed_check(project, supplier):
    supplier.serve(["A", {}], Answer(status=429, headers={"Retry-After": "3600"}))
    with project.start("sweep", "acme") as sweep:
        assert "waits until" in sweep.stdout.readline()
        supplier.serve([], "B")
        project.end_waits()
        assert "quarantine check failed" in sweep.stdout.read()
    assert sweep.returncode == 0
    assert project.active_skus() == ["A", "B"]


@pytest.mark.slow
def test_sweep_names_and_follows_the_run_that_holds_it(project, supplier):
    supplier.serve("A", "B")
    followers = []

    def be_followed(sweep):
        if sweep.pages == 1:
            followers.append(project.start("sweep", "acme"))
            assert "held by run the-leader. Following" in followers[0].stdout.readline()

    project.sweep(holder="the-leader", on_page=be_followed)
    assert "is complete" in followers[0].communicate(timeout=60)[0]
    assert followers[0].returncode == 0
    assert supplier.requested_pages == [1, 2, 3]


@pytest.mark.slow
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, "CANCELED"), (signal.SIGTERM, "FAILURE")])
def test_signal_stops_a_sweep_whose_request_hangs(project, supplier, number, status):
    never = threading.Event()
    supplier.answer = lambda request: {"items": make_records("A")} if request.page == 1 or never.wait(100) else {}
    with project.start("sweep", "acme") as sweep:
        wait_for(lambda: project.sql("SELECT 1 FROM sweeps WHERE pages = 1"))
        sweep.send_signal(number)
        output = sweep.communicate(timeout=60)[0]
    assert "the same command resumes" in output
    assert "Traceback" not in output
    assert project.column("SELECT status FROM dagster.runs") == [status]
    assert project.cursor().page_number == 2


@pytest.mark.slow
def test_status_exits_1_only_while_a_scheduled_partition_is_stale(project, supplier):
    project.declare(catalog={"cron": "0 * * * *"})
    watch(
        project.engine,
        {Partition("acme", "catalog", "default"): project.config.sources["acme"].get_policy("catalog").cron},
    )
    assert project.run("status").returncode == 0

    project.sql("UPDATE partition SET watched_since = now() - interval '6 hours'")
    result = project.run("status", "--json")
    states = [(p["kind"], p["state"], p["stale"]) for p in json.loads(result.stdout)["partitions"]]
    assert (result.returncode, states) == (1, [("catalog", "never run", True), ("commerce", "never run", False)])

    supplier.serve("A")
    project.sweep()
    assert project.run("status").returncode == 0


def test_due_time_follows_the_time_zone():
    completed_at = datetime(2026, 3, 28, 12, tzinfo=UTC)
    due_at = find_due_time("0 6 * * *", ZoneInfo("Europe/Berlin"), datetime(2026, 1, 1, tzinfo=UTC), completed_at)
    assert due_at == datetime(2026, 3, 29, 4, tzinfo=UTC)


@pytest.mark.slow
def test_status_says_what_needs_a_person_and_reset_and_approve_settle_it(project, supplier):
    for pages in ([make_skus(50)], []):
        supplier.serve(*pages)
        project.sweep()
    supplier.serve(["X"], Answer("no such page", 404))
    with pytest.raises(SweepError):
        project.sweep()
    output = project.run("status").stdout
    assert "answered 404: no such page" in output
    assert "has 50 held changes" in output

    assert project.run("reset", "acme").returncode == project.run("approve", "acme").returncode == 0
    assert (project.cursor(), project.active_skus()) == (None, ["X"])


@pytest.mark.parametrize("command", ["--help", "status"])
def test_quick_commands_import_neither_dagster_nor_pandas(project, command):
    result = subprocess.run([sys.executable, "-X", "importtime", INGEST, command], capture_output=True, text=True)
    imported = set(re.findall(r"\| +(\w+)\n", result.stderr))
    assert result.returncode == 0
    assert imported & {"typer", "dagster", "pandas"} == {"typer"}


@pytest.mark.slow
def test_version_is_in_every_report(project):
    version = tomllib.loads((PACKAGED_FILES / "pyproject.toml").read_text())["project"]["version"]

    assert project.run("--version").stdout == f"supplier-ingestion {version}\n"
    assert f"supplier-ingestion {version}." in project.run("doctor").stdout
    assert json.loads(project.run("status", "--json").stdout)["version"] == version
