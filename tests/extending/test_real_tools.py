"""The Component under the real `create-dagster`, `dg` and dbt, in an environment of their own."""

import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest
import yaml
from sqlalchemy import make_url

from resources.packaged import PACKAGED_FILES
from tests.support.manual import read_examples
from tests.support.project import YEARLY_CRON, wait_for
from tests.support.ui import run_ui

pytestmark = [pytest.mark.slow, pytest.mark.install, pytest.mark.xdist_group("tools")]

UV = os.environ.get("UV", "uv")
# Installing dbt-core 1.12 fetches a program from outside the package index.
TOOLS = [f"create-dagster=={version('dagster')}", "dagster-dg-cli", "dagster-dbt", "dbt-postgres", "dbt-core<1.12"]
(REPORTS,) = read_examples("how-to/extend.md", "python")
DBT_SOURCES = read_examples("how-to/extend.md", "yml")[1]
THEIR_RESOURCES = """
import dagster as dg

class Mailer(dg.ConfigurableResource):
    to: str

@dg.asset
def newsletter(mailer: Mailer): ...

@dg.definitions
def resources():
    return dg.Definitions(assets=[newsletter], resources={"mailer": Mailer(to="buyers")})
"""
DBT_ASSETS = """
from pathlib import Path
import dagster as dg
from dagster_dbt import DbtCliResource, dbt_assets

FOLDER = Path(__file__).with_name("analytics")

@dbt_assets(manifest=FOLDER / "target/manifest.json")
def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
    yield from dbt.cli(["build"], context=context).stream()

defs = dg.Definitions(assets=[models], resources={"dbt": DbtCliResource(str(FOLDER), profiles_dir=str(FOLDER))})
"""


def run(*command):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600)
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    run(UV, "build", "--wheel", "--out-dir", folder, PACKAGED_FILES)
    run(UV, "venv", "--python", sys.executable, folder / "venv")
    run(UV, "pip", "install", "--no-compile-bytecode", "--python", folder / "venv", *folder.glob("*.whl"), *TOOLS)
    return folder / "venv"


@pytest.fixture(autouse=True)
def _activate(environment, project, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(environment))
    monkeypatch.setenv("PATH", f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}")
    # None of them may call home.
    (project.folder / "dagster.yaml").write_text("telemetry: {enabled: false}")
    (project.folder / "dg-user.toml").write_text("[cli.telemetry]\nenabled = false\n")
    monkeypatch.setenv("DAGSTER_HOME", str(project.folder))
    monkeypatch.setenv("DG_CLI_CONFIG", str(project.folder / "dg-user.toml"))
    monkeypatch.setenv("DAGSTER_DG_UPDATE_CHECK_ENABLED", "0")
    monkeypatch.setenv("DBT_SEND_ANONYMOUS_USAGE_STATS", "false")


def test_in_a_project_made_by_create_dagster(project, supplier, environment, monkeypatch):
    supplier.serve("AB")
    project.declare(catalog={"cron": YEARLY_CRON})
    project.configure(owners="team:data")
    run("create-dagster", "project", "shop", "--no-uv-sync")
    run(UV, "pip", "install", "--python", environment, "--no-deps", "--editable", "shop")
    monkeypatch.chdir(root := project.folder / "shop")
    monkeypatch.delenv("INGEST_CONFIG")
    (root / "src/shop/defs/reports.py").write_text(REPORTS)
    (root / "src/shop/defs/resources.py").write_text(THEIR_RESOURCES)

    *steps, serve = (line.split() for line in read_examples("how-to/extend.md", "sh")[0].splitlines())
    for step in steps:
        run(*step)
    project.config_path.replace(root / "ingest.yaml")
    assert "All definitions loaded successfully" in run("dg", "check", "defs")
    with run_ui(*serve) as ui:
        wait_for(lambda: {"acme/catalog", "assortment", "newsletter"} <= ui.list_assets().keys())
        wait_for(lambda: project.active_skus() == ["A", "B"])  # Our sensor starts a sweep that has never run.
        node = ui.ask("""{ assetNodeOrError(assetKey: {path: ["acme", "catalog"]}) { ... on AssetNode {
            kinds owners { ... on TeamAssetOwner { team } } dependedByKeys { path } } } }""")
    assert (set(node["kinds"]), node["owners"]) == ({"postgres", "python"}, [{"team": "data"}])
    assert {"path": ["assortment"]} in node["dependedByKeys"]

    (root / "src/resources.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(root / "src"))
    refused = subprocess.run(["dg", "check", "defs"], capture_output=True, text=True)
    assert refused.returncode
    assert "hides the package `resources`" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_a_dbt_model_is_downstream_of_the_sweep_and_reads_its_rows(project, supplier):
    url = make_url(os.environ["INGEST_DATABASE_URL"])
    target = {"type": "postgres", "host": url.query["host"], "port": 5432, "user": url.username, "password": ""}
    target |= {"dbname": url.database, "schema": "analytics"}
    (folder := project.folder / "analytics").joinpath("models").mkdir(parents=True)
    (folder / "dbt_project.yml").write_text("{name: analytics, profile: shop}")
    (folder / "profiles.yml").write_text(yaml.safe_dump({"shop": {"target": "own", "outputs": {"own": target}}}))
    (folder / "models/sources.yml").write_text(DBT_SOURCES)
    (folder / "models/on_sale.sql").write_text("SELECT sku FROM {{ source('ingest', 'products') }} WHERE is_active")
    (project.folder / "models.py").write_text(DBT_ASSETS)
    run("dbt", "parse", "--project-dir", folder, "--profiles-dir", folder)
    project.configure(definitions="models.py")
    supplier.serve("AB")

    location = ("--module-name", "ingestion_assets.code_location")
    run("dagster", "asset", "materialize", *location, "--select", "acme/catalog", "--partition", "default")
    run("dagster", "asset", "materialize", *location, "--select", "on_sale")
    parents = "build_definitions().resolve_asset_graph().get(dg.AssetKey('on_sale')).parent_keys"
    code = f"import dagster as dg; from ingestion_assets import *; print(*(k.to_string() for k in {parents}))"

    assert json.loads(run("python", "-c", code).splitlines()[-1]) == ["acme", "catalog"]
    assert project.column("SELECT sku FROM analytics.on_sale ORDER BY sku") == ["A", "B"]
