"""`deploy/`, as far as it can be tried with no container engine."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from resources.packaged import PACKAGED_FILES
from tests.support.project import wait_for
from tests.support.ui import Ui, find_free_port

COMPOSE = PACKAGED_FILES / "deploy/compose.yaml"
SERVICES = yaml.safe_load(COMPOSE.read_text())["services"]


def test_every_service_is_watched_and_published_on_loopback_only():
    assert [
        name for name, service in SERVICES.items() if not {"healthcheck", "stop_grace_period"} <= set(service)
    ] == []
    assert {port.split(":")[0] for service in SERVICES.values() for port in service.get("ports", ())} == {"127.0.0.1"}


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed.")
def test_compose_accepts_the_file():
    command = ["docker-compose", "--file", COMPOSE, "--profile", "celery", "config", "--services"]
    listed = subprocess.check_output(command, env=os.environ | {"POSTGRES_PASSWORD": "a", "REDIS_PASSWORD": "b"})
    assert set(listed.decode().split()) == set(SERVICES)


@pytest.mark.slow
def test_the_services_commands_and_health_checks_work_as_plain_processes(project, supplier, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("DAGSTER_HOME", f"{os.environ['INGEST_HOME']}/dagster")
    ports = {"3000": find_free_port(), "3001": find_free_port()}
    supplier.serve("AB")
    project.configure(web={"users": {"engineer": {"password": "word", "role": "operator"}}})

    def localize(words):
        for published, free in ports.items():
            words = [str(free) if w == published else w.replace(f":{published}/", f":{free}/") for w in words]
        return [word.replace("0.0.0.0", "127.0.0.1") for word in words[1:]]

    def is_healthy(name):
        return subprocess.run(localize(SERVICES[name]["healthcheck"]["test"]), capture_output=True).returncode == 0

    assert not is_healthy("webserver")
    with ExitStack() as stack:
        names = ("webserver", "daemon", "health")
        running = [stack.enter_context(project.keep_running(*localize(SERVICES[name]["command"]))) for name in names]
        ui = Ui(running[0], ports["3000"], ("engineer", "word"))
        wait_for(ui.list_assets)
        ui.materialize("acme/catalog", "default")
        wait_for(lambda: project.active_skus() == ["A", "B"])
        for name in names:
            wait_for(lambda name=name: is_healthy(name))
        for process in running:
            process.terminate()
        assert [process.wait(60) for process in running] == [0, 0, 0]
