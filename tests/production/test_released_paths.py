"""The module paths that users' own files have held since 0.1.0. The texts below are theirs, so they never change."""

import subprocess
import sys

import dagster as dg
import pytest
import yaml
from resources.runtime.celery_launcher import IngestLauncher

DAGSTER_YAML = """
storage: {custom: {module: resources.database.dagster_storage, class: IngestStorage, config: {}}}
run_launcher: {module: resources.remote.launcher, class: IngestLauncher, config: {}}
"""
WORKSPACE_YAML = """
load_from:
  - python_module: {module_name: ingestion_assets.code_location, location_name: supplier_ingestion}
"""
COMPOSE_HEALTH_CHECK = "celery --app=resources.remote.worker"


def test_dagster_yaml(project, supplier):
    project.configure(celery={"broker": supplier.url.replace("http://", "redis://")})  # Loading asks no broker.
    (project.folder / "dagster.yaml").write_text(DAGSTER_YAML)
    with dg.DagsterInstance.from_config(str(project.folder)) as instance:
        instance.add_dynamic_partitions("kept", ["here"])
        assert isinstance(instance.run_launcher, IngestLauncher)
    assert project.column("SELECT partition FROM dagster.dynamic_partitions") == ["here"]


@pytest.mark.slow
def test_workspace_yaml(project):
    module = yaml.safe_load(WORKSPACE_YAML)["load_from"][0]["python_module"]["module_name"]
    listed = subprocess.check_output([sys.executable, "-m", "dagster", "asset", "list", "-m", module], text=True)
    assert {"acme/catalog", "acme/commerce"} <= set(listed.split())


@pytest.mark.slow
def test_compose_health_check(project, supplier):
    """`report` loads the application as `status` does, but asks no broker."""
    broker = supplier.url.replace("http://", "redis://")
    project.configure(celery={"broker": broker})
    report = subprocess.check_output([sys.executable, "-m", *COMPOSE_HEALTH_CHECK.split(), "report"], text=True)
    assert "transport:redis" in report
    assert "worker_max_tasks_per_child: 1" in report
