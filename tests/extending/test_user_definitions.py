"""`definitions` in the config."""

import dagster as dg
import pytest

from ingestion_assets import IngestDatabase, build_definitions, code_location
from resources.errors import ConfigError
from tests.support.manual import read_examples
from tests.support.project import INGEST, wait_for
from tests.support.ui import run_ui

(REPORTS,) = read_examples("how-to/extend.md", "python")
ASSET = "import dagster as dg\n@dg.asset\ndef mine(): ...\n"
UNLISTED = "@dg.asset\ndef unlisted(): ...\n"


def declare(project, name, files):
    for path, code in files.items():
        (project.folder / path).parent.mkdir(exist_ok=True)
        (project.folder / path).write_text(code)
    project.configure(definitions=name)


@pytest.mark.slow
def test_the_manuals_asset_is_downstream_of_the_sweep_and_reads_its_rows(project, supplier):
    declare(project, ["reports.py"], {"reports.py": REPORTS})
    supplier.serve("ABC")
    project.sweep()
    definitions = code_location.defs()
    dg.Definitions.validate_loadable(definitions)
    assortment = definitions.assets[-1]
    assert assortment.dependency_keys == {dg.AssetKey(["acme", "catalog"])}
    for database in (definitions.resources["ingest_database"], IngestDatabase(config_path="ingest.yaml")):
        result = dg.materialize([assortment], resources={"ingest_database": database})
        assert result.asset_materializations_for_node("assortment")[0].metadata["products"].value == 3


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("own.py", {"own.py": ASSET}),
        ("own", {"own.py": ASSET}),
        ("resources.py", {"resources.py": ASSET + "from ingestion_assets import IngestDatabase"}),
        ("shop.own", {"shop/__init__.py": "", "shop/own.py": "from .base import mine", "shop/base.py": ASSET}),
        ("my code/own.py", {"my code/own.py": "from neighbour import mine", "my code/neighbour.py": ASSET}),
        ("own.py", {"own.py": ASSET + UNLISTED + "everything = dg.Definitions([mine])"}),
        ("own.py", {"own.py": ASSET + UNLISTED + "@dg.definitions\ndef defs(): return dg.Definitions([mine])"}),
        ("own.py:b", {"own.py": ASSET + UNLISTED + "a, b = dg.Definitions([unlisted]), dg.Definitions([mine])"}),
        ("own.py", {"own.py": ASSET + "defs = dg.Definitions([mine], executor=dg.multiprocess_executor)"}),
    ],
)
def test_each_way_of_naming_them(project, name, files):
    ours = set(code_location.defs().resolve_all_asset_keys())
    declare(project, name, files)
    assert set(code_location.defs().resolve_all_asset_keys()) == ours | {dg.AssetKey("mine")}


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        ("absent.py", "", "names absent.py, which cannot be loaded: FileNotFoundError"),
        ("absent.module", "", "No module named 'absent'"),
        ("own.py", "\n\n1 / 0", r"ZeroDivisionError: division by zero \(own.py, line 3\)"),
        ("own.py", "def (", r"SyntaxError: .* \(own.py, line 1\)"),
        ("own.py", "mine = 1", "defines nothing"),
        ("own.py", "defs = []", "`defs` is not a dagster.Definitions"),
        ("own.py", ASSET + "a, b = dg.Definitions(), dg.Definitions()", "several"),
        ("own.py", "import ingestion_assets\ndefs = ingestion_assets.build_definitions()", "calls build_definitions"),
    ],
)
def test_a_mistake_is_named(project, name, code, expected):
    declare(project, name, {"own.py": code})
    with pytest.raises(ConfigError, match=expected):
        build_definitions()


@pytest.mark.slow
def test_under_ingest_up_it_follows_a_sweep_unaided(project, supplier):
    declare(project, "reports.py", {"reports.py": REPORTS, "resources.py": "raise SystemExit('not ours')"})
    supplier.serve("AB")
    with run_ui(INGEST, "up") as ui:
        wait_for(lambda: project.sql("SELECT 1 FROM dagster.asset_daemon_asset_evaluations WHERE asset_key ~ 'assort'"))
        ui.materialize("acme/catalog", "default")
        ask = """{ assetNodeOrError(assetKey: {path: ["assortment"]}) { ... on AssetNode {
            assetMaterializations { metadataEntries { ... on IntMetadataEntry { intValue } } } } } }"""
        assert wait_for(lambda: ui.ask(ask)["assetMaterializations"]) == [{"metadataEntries": [{"intValue": 2}]}]
