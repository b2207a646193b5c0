"""`ingestion_assets.SupplierIngestion`, in a folder laid out as `create-dagster` lays it out."""

import importlib
import sys

import dagster as dg
import pytest

from tests.support.manual import read_examples

DEFS_YAML = read_examples("how-to/extend.md", "yml")[0]
(REPORTS,) = read_examples("how-to/extend.md", "python")
PYPROJECT = '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "shop"\n'


@pytest.fixture
def load(project, monkeypatch):
    monkeypatch.delenv("INGEST_CONFIG")
    (defs := project.folder / "src/shop/defs").joinpath("suppliers").mkdir(parents=True)
    (project.folder / "pyproject.toml").write_text(PYPROJECT)
    (defs.parent / "__init__.py").touch()
    (defs / "__init__.py").touch()
    (defs / "reports.py").write_text(REPORTS)
    sys.path.insert(0, str(project.folder / "src"))
    monkeypatch.chdir("/")

    def load(defs_yaml):
        (defs / "suppliers/defs.yaml").write_text(defs_yaml)
        importlib.invalidate_caches()
        return dg.load_from_defs_folder(path_within_project=defs)

    return load


@pytest.mark.slow
def test_their_asset_gets_our_database_and_the_rows_of_our_sweep(project, supplier, load):
    supplier.serve("AB")
    definitions = load(DEFS_YAML)
    dg.Definitions.validate_loadable(definitions)
    assert definitions.resolve_job_def("acme_catalog_sweep").execute_in_process(partition_key="default").success
    job = definitions.resolve_implicit_global_asset_job_def()
    result = job.execute_in_process(asset_selection=[dg.AssetKey("assortment")])
    assert result.asset_materializations_for_node("assortment")[0].metadata["products"].value == 2


@pytest.mark.parametrize(
    ("attributes", "variable", "place"),
    [
        ("", None, "ingest.yaml"),
        ("", None, "src/shop/defs/suppliers/ingest.yaml"),
        ("", "other.yaml", "other.yaml"),
        ("attributes: {config: mine.yaml}", "other.yaml", "src/shop/defs/suppliers/mine.yaml"),
        ("attributes: {config: '{{ project_root }}/src/mine.yaml'}", None, "src/mine.yaml"),
    ],
)
def test_where_the_config_is_sought(project, load, monkeypatch, attributes, variable, place):
    (project.folder / place).write_text(project.config_path.read_text().replace("acme:", "found:"))
    if variable:
        monkeypatch.setenv("INGEST_CONFIG", str(project.folder / variable))
    definitions = load(f"type: ingestion_assets.SupplierIngestion\n{attributes}")
    assert definitions.resolve_job_def("found_catalog_sweep").asset_layer.executable_asset_keys == {
        dg.AssetKey(["found", "catalog"])
    }
