"""A user's own `resources`, which hides ours."""

import subprocess
import sys

import pytest

from tests.support.project import INGEST

REMEDY = "hides the package `resources` of supplier-ingestion. Rename it"


@pytest.mark.parametrize(("file", "named"), [("resources.py", "resources.py"), ("resources/__init__.py", "resources")])
def test_a_command_gives_one_line(tmp_path, monkeypatch, file, named):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("raise SystemExit('it must not even run')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = subprocess.run([INGEST, "status"], capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert line.startswith(f"Error: {tmp_path / named} {REMEDY}")


@pytest.mark.parametrize(
    "code",
    [
        "from ingestion_assets import build_definitions",
        "import resources; from ingestion_assets import SupplierIngestion",
        "from ingestion_assets.code_location import defs; defs()",
    ],
)
def test_an_import_gives_one_line(tmp_path, code):
    (tmp_path / "resources.py").write_text("warehouse = 1")
    (line,) = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()
    assert line.startswith(f"Error: {tmp_path / 'resources.py'} {REMEDY}")


def test_a_folder_of_data_by_that_name_hides_nothing(tmp_path):
    (tmp_path / "resources").mkdir()
    (tmp_path / "resources/logo.png").touch()
    assert subprocess.run([sys.executable, "-c", "from ingestion_assets import IngestError"]).returncode == 0
