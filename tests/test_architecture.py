"""docs/architecture.md describes the code as it is."""

import re
import tomllib

from resources.packaged import PACKAGED_FILES

PAGE = (PACKAGED_FILES / "docs/architecture.md").read_text()


def test_layout_is_the_order_that_import_linter_enforces():
    contracts = tomllib.loads((PACKAGED_FILES / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (layers,) = (contract["layers"] for contract in contracts if contract["type"] == "layers")
    layout = PAGE.partition("\n## Layout\n")[2].partition("\n## ")[0]

    rows = [re.findall(r"`(.+?)`", cell) for cell in re.findall(r"(?m)^\| (`.+?) \|", layout)]

    assert rows == [layer.split(" | ") for layer in layers]


def test_every_path_exists():
    paths = re.findall(r"`((?:ingestion_assets|resources|sql|tests|docs)/[^`]*)`", PAGE)
    assert len(paths) > 20
    assert [path for path in paths if not (PACKAGED_FILES / path).exists()] == []
