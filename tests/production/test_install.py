"""Installs into a clean environment outside the checkout, with today's newest allowed dependencies.

`make test-install` runs it. INSTALL_PYTHON names another Python, and INSTALL_PATH is put before PATH, so that the
embedded server can be another PostgreSQL.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from resources.packaged import PACKAGED_FILES
from tests.support.project import CATALOG, wait_for
from tests.support.ui import run_ui

pytestmark = pytest.mark.install

UV = os.environ.get("UV", "uv")
NOBODY = 65534


@pytest.fixture
def folder():
    """Not under pytest's own, which no other user may enter."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def install(folder, origin):
    requirement = f"supplier-ingestion @ git+{PACKAGED_FILES.as_uri()}"
    if origin == "wheel":
        subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", folder, PACKAGED_FILES], check=True)
        (requirement,) = folder.glob("*.whl")
    python = os.environ.get("INSTALL_PYTHON", sys.executable)
    subprocess.run([UV, "venv", "--quiet", "--python", python, folder / "venv"], check=True)
    subprocess.run([UV, "pip", "install", "--quiet", "--python", folder / "venv/bin/python", requirement], check=True)


@pytest.mark.parametrize("user", ["root", "ordinary"])
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_sweep_up_and_demo(folder, supplier, monkeypatch, origin, user):
    if user == "root" and os.geteuid():
        pytest.skip("Run it as root to try both kinds of user.")
    install(folder, origin)
    work = folder / "my work"
    work.mkdir()
    (work / "resources.py").write_text("raise SystemExit('the user has a module of the same name')")
    source = {"connector": "rest", "base_url": supplier.url, "catalog": CATALOG}
    (work / "ingest.yaml").write_text(json.dumps({"sources": {"acme": source}}))
    ingest = [folder / "venv/bin/ingest"]
    if user == "ordinary" and not os.geteuid():
        shutil.chown(work, NOBODY, NOBODY)
        ingest = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *ingest]
    monkeypatch.setenv("HOME", str(work))
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(work / "bytecode"))  # An ordinary user cannot write to the venv.
    monkeypatch.setenv("INGEST_HOME", str(work / "state home"))
    monkeypatch.setenv("PATH", os.pathsep.join(filter(None, [os.environ.get("INSTALL_PATH"), os.defpath])))
    monkeypatch.chdir(work)

    def run(*arguments):
        return subprocess.run([*ingest, *arguments], check=True, stdout=subprocess.PIPE, text=True, timeout=600).stdout

    supplier.serve("AB")
    try:
        assert "2 added" in run("sweep", "acme")
        print(run("db", "shell", "-Atc", "SELECT version()"))
        with run_ui(*ingest, "up") as ui:
            run_id = ui.materialize("acme/catalog", "default")
            wait_for(lambda: ui.get_status(run_id) == "SUCCESS")
        with run_ui(*ingest, "demo") as ui:
            materialized = "{ assetNodes { assetMaterializations(limit: 1) { partition } } }"
            assert "demo_etm/catalog" in ui.list_assets()
            wait_for(lambda: any(node["assetMaterializations"] for node in ui.ask(materialized)), 240)
    finally:
        run("db", "stop")
