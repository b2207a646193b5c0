"""docs/contributors/architecture.md describes the code as it is."""

import re

from resources.packaged import PACKAGED_FILES

PAGE = (PACKAGED_FILES / "docs/contributors/architecture.md").read_text()


def test_every_path_exists():
    paths = re.findall(r"`((?:ingestion_assets|resources|sql|tests|docs)/[^`]*)`", PAGE)
    assert len(paths) > 20
    assert [path for path in paths if not (PACKAGED_FILES / path).exists()] == []
