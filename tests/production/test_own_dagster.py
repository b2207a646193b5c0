"""A team that already runs Dagster, with its own instance and its own definitions."""

import os
import sys

import dagster as dg
import pytest

from ingestion_assets import build_definitions
from tests.support.project import YEARLY_CRON, wait_for
from tests.support.ui import run_ui

pytestmark = pytest.mark.slow

WORKSPACE = """
load_from:
  - python_file: theirs.py
  - python_module: {module_name: ingestion_assets.code_location, location_name: supplier_ingestion}
"""
INSTANCE = """
storage: {postgres: {postgres_url: {env: THEIR_URL}}}
telemetry: {enabled: false}
"""


def test_as_a_code_location_beside_theirs_on_their_own_postgresql(project, supplier, make_database, monkeypatch):
    supplier.serve("AB")
    project.declare(catalog={"cron": YEARLY_CRON})
    (project.folder / "theirs.py").write_text("import dagster\n@dagster.asset\ndef report(): ...")
    (project.folder / "workspace.yaml").write_text(WORKSPACE)
    (project.folder / "dagster.yaml").write_text(INSTANCE)
    ours = os.environ["INGEST_DATABASE_URL"]
    make_database("template0")
    monkeypatch.setenv("THEIR_URL", os.environ["INGEST_DATABASE_URL"])
    monkeypatch.setenv("INGEST_DATABASE_URL", ours)
    assert os.environ["THEIR_URL"].startswith("postgresql://")
    dg.DagsterInstance.from_config(str(project.folder)).dispose()  # Its tables, as a team that runs it has them.
    monkeypatch.setenv("DAGSTER_HOME", str(project.folder))
    with run_ui(sys.executable, "-m", "dagster", "dev") as ui:
        wait_for(lambda: {"report", "acme/catalog"} <= ui.list_assets().keys())
        wait_for(lambda: project.active_skus() == ["A", "B"])
        wait_for(lambda: project.sql("SELECT 1 FROM monitor WHERE ticked_at IS NOT NULL"))
    assert project.column("SELECT count(*) FROM dagster.runs") == [0]


def test_merged_into_their_definitions(project, supplier):
    @dg.asset(deps=[dg.AssetKey(["acme", "catalog"])])
    def report(): ...

    supplier.serve("AB")
    theirs = dg.Definitions(
        assets=[report], jobs=[dg.define_asset_job("reporting", [report])], executor=dg.multiprocess_executor
    )
    merged = dg.Definitions.merge(theirs, build_definitions())
    dg.Definitions.validate_loadable(merged)
    jobs = [merged.resolve_job_def(name) for name in ("reporting", "acme_catalog_sweep")]
    assert [job.executor_def.name for job in jobs] == ["multiprocess", "in_process"]
    assert jobs[1].execute_in_process(partition_key="default").success
    assert project.active_skus() == ["A", "B"]
