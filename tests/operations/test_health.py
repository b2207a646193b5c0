import json
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml
from dagster._daemon.types import DaemonHeartbeat

from ingestion_assets.operations.alerts import OutboxFile
from ingestion_assets.operations.health.inspection import Inspector
from ingestion_assets.operations.health.watchdog import PartWatch, Watchdog
from ingestion_assets.sweeps.status import watch
from ingestion_assets.web.server import serve_health
from resources.database.dagster_storage import IngestStorage
from resources.packaged import read_version
from resources.settings.environment import Environment
from tests.support.project import wait_for
from tests.support.ui import find_free_port

RULES = Path(__file__).parents[2] / "deploy" / "prometheus"
needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")


@pytest.fixture
def outage(project, template_url):
    @contextmanager
    def refuse_connections():
        name = project.engine.url.database
        with psycopg.connect(template_url.replace("/ingest?", "/postgres?"), autocommit=True) as admin:
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
            yield
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    return refuse_connections


def tick(project, ago="0"):
    project.sql("UPDATE monitor SET ticked_at = now() - CAST(:ago AS interval)", ago=ago)


def beat(project, ago="0"):
    project.sql(
        "INSERT INTO dagster.daemon_heartbeats (daemon_type, timestamp) "
        "VALUES ('SENSOR', now() AT TIME ZONE 'UTC' - CAST(:ago AS interval))",
        ago=ago,
    )


def make_stale(project):
    project.declare(catalog={"cron": "0 * * * *"})
    watch(
        project.engine,
        {partition: project.config.get_policy(partition).cron for partition in project.config.partitions},
    )
    project.age("1 day")


def start_watchdog(project):
    return Watchdog(Inspector(project.engine, Environment.load()), OutboxFile(project.folder / "book.json"))


def look(watchdog, times):
    for _ in range(times):
        watchdog.look()


@pytest.fixture
def outwait_start(monkeypatch):
    """As if the time that Dagster is given to start had passed."""
    monkeypatch.setattr(PartWatch, "is_in_grace", lambda self, seconds: False)


@pytest.mark.slow
def test_readyz_fails_on_the_third_failure_recovers_at_once_and_never_for_a_late_supplier(project, outage):
    project.configure(health={"interval_seconds": 3600})
    make_stale(project)
    tick(project)
    with socket.create_server(("127.0.0.1", 0)) as listener, serve_health(Environment.load(), listener):
        client = httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60)

        def ask(times):
            return [client.get("/readyz").status_code for _ in range(times)]

        assert ask(4) == [200] * 4
        assert client.get("/readyz").json()["stale"] == ["acme/catalog/default"]
        with outage():
            assert ask(2) == [200, 200]
        assert ask(1) == [200]
        with outage():
            assert ask(4) == [200, 200, 503, 503]
            assert client.get("/healthz").status_code == 200
            assert 'ingest_up{part="database"} 0.0' in client.get("/metrics").text
        assert ask(1) == [200]
        tick(project, "10 minutes"), beat(project, "10 minutes")
        assert ask(3) == [200, 200, 503]
        assert client.get("/readyz").json()["checks"]["daemon"] == "Its last heartbeat was 10 min ago."


def test_a_database_outage_is_one_alert_even_across_a_restart(project, webhook, outage):
    tick(project)
    watchdog = start_watchdog(project)
    with outage():
        look(watchdog, 2)
        assert webhook.titles == []
        look(watchdog, 2)
        watchdog = start_watchdog(project)
        look(watchdog, 4)
    look(watchdog, 2)
    assert webhook.titles == ["Alert: the database is down", "Recovered: the database is up again"]


def test_a_daemon_that_is_still_starting_is_not_dead(project, webhook):
    look(start_watchdog(project), 5)
    assert webhook.titles == []


def test_with_a_dead_daemon_it_alerts_on_that_and_on_the_data(project, webhook, outwait_start):
    make_stale(project)
    tick(project, "10 minutes"), beat(project, "10 minutes")
    watchdog = start_watchdog(project)
    look(watchdog, 5)
    tick(project)
    look(watchdog, 2)
    assert webhook.titles == [
        "Alert: acme/catalog/default is stale",
        "Alert: the Dagster daemon is dead",
        "Recovered: the Dagster daemon is alive again",
    ]


def test_a_live_daemon_with_a_silent_sensor_is_a_broken_location(project, webhook, dagster, outwait_start):
    beat(project)
    tick(project, "10 minutes")
    look(start_watchdog(project), 4)
    assert webhook.titles == ["Alert: the code location fails to load"]


@pytest.mark.parametrize(
    ("mistake", "title"),
    [
        ("  broken: {connector: nonesuch}\n", "Alert: the code location fails to load"),
        ("", "Alert: the code location fails to load, or the Dagster daemon is dead"),
    ],
)
def test_beside_a_dagster_with_its_own_storage_a_silent_sensor_is_not_called_a_dead_daemon(
    project, webhook, outwait_start, mistake, title
):
    tick(project, "10 minutes")
    project.config_path.write_text(project.config_path.read_text().replace("sources:\n", f"sources:\n{mistake}"))
    look(start_watchdog(project), 4)
    assert webhook.titles == [title]


def test_dagsters_heartbeat_is_read_right_on_a_server_that_is_not_in_utc(project):
    project.sql(f"ALTER DATABASE {project.engine.url.database} SET timezone = 'Asia/Yekaterinburg'")
    heartbeat = DaemonHeartbeat(time.time() - 600, "SENSOR", None, None)
    IngestStorage.from_config_value(None, {}).run_storage.add_daemon_heartbeat(heartbeat)
    assert (
        Inspector(project.engine, Environment.load()).inspect().faults["daemon"] == "Its last heartbeat was 10 min ago."
    )


@pytest.mark.parametrize("mistake", ["  broken: {connector: nonesuch}\n", "]["])
def test_a_config_that_no_longer_loads_is_an_alert(project, webhook, mistake):
    tick(project)
    watchdog = start_watchdog(project)
    project.config_path.write_text(project.config_path.read_text().replace("sources:\n", f"sources:\n{mistake}"))
    look(watchdog, 4)
    project.save()
    look(watchdog, 1)
    assert webhook.titles == ["Alert: the code location fails to load", "Recovered: the code location loads again"]
    assert "ingest.yaml, line" in webhook.messages[0]["message"]


def test_the_heartbeat_is_pinged_only_while_all_is_well(project, supplier):
    project.configure(heartbeat_url=f"{supplier.url}/ping?key=1")
    supplier.serve()
    watchdog = start_watchdog(project)
    look(watchdog, 2)
    assert supplier.requests == []
    tick(project)
    look(watchdog, 13)
    assert [(request.path, request.params) for request in supplier.requests] == [("/ping", {"key": "1"})] * 2


@pytest.mark.slow
@needs_prometheus
def test_prometheus_scrapes_ingest_health_and_the_shipped_rules_fire(project, supplier, codes, tmp_path):
    project.configure(marking=yaml.safe_load(project.config_path.read_text())["marking"])
    project.declare(catalog={"cron": "0 * * * *"})
    supplier.serve("A")
    project.sweep()
    make_stale(project)
    port, web = find_free_port(), f"127.0.0.1:{find_free_port()}"
    config = (RULES / "prometheus.yml").read_text().replace("3001", str(port)).replace("15s", "1s")
    (tmp_path / "prometheus.yml").write_text(config)
    shutil.copy(RULES / "rules.yml", tmp_path)
    subprocess.run(["promtool", "check", "config", "prometheus.yml"], check=True)

    def list_alerts():
        with suppress(httpx.TransportError, json.JSONDecodeError):
            alerts = httpx.get(f"http://{web}/api/v1/alerts").json()["data"]["alerts"]
            return {alert["labels"]["alertname"] for alert in alerts}

    with (
        project.start("health", "--port", str(port)) as health,
        subprocess.Popen(
            ["prometheus", f"--web.listen-address={web}", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        ) as prometheus,
    ):
        try:
            wait_for(lambda: list_alerts() == {"IngestDaemonDead", "IngestPartitionStale"})
            metrics = httpx.get(f"http://127.0.0.1:{port}/metrics").text
            tick(project)
            wait_for(lambda: list_alerts() == {"IngestPartitionStale"})
        finally:
            health.terminate(), prometheus.kill()
    assert health.returncode == 0
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
    assert 'ingest_sweep_records{credential="default",kind="catalog",source="acme"} 1.0' in metrics
    assert f'ingest_build_info{{version="{read_version()}"}} 1.0' in metrics
    assert (
        f'ingest_requests_total{{host="{supplier.url.removeprefix("http://")}"}} {len(supplier.requests)}.0' in metrics
    )
    for name in set(re.findall(r"ingest_\w+", (RULES / "rules.yml").read_text())):
        assert re.search(rf"^{name}[{{ ]", metrics, re.MULTILINE), name
