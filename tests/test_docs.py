"""The manual's examples work."""

import re

import pytest
import yaml

from resources.errors import ConfigError
from resources.packaged import PACKAGED_FILES

PAGES = [PACKAGED_FILES / "README.md", *sorted(PACKAGED_FILES.glob("docs/**/*.md"))]
PLUG_INS = PACKAGED_FILES / "docs/connectors/plug-ins.md"


def list_examples(language, pages=PAGES):
    return [block for page in pages for block in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())]


def test_every_config_loads(project):
    for example in list_examples("yaml"):
        project.config_path.write_text(example)
        assert project.config.sources.keys() == yaml.safe_load(example).get("sources", {}).keys()


def test_every_query_runs(project):
    (first_query,) = re.findall(r'(?s)db shell -c "(.*?)"', PAGES[0].read_text())
    assert [project.sql(example) for example in (first_query, *list_examples("sql"))].count(None) == 0


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"]\((?!http)([^)#]+)", page.read_text())]
    assert [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("connector", ["acme.py:Acme", "acme:Acme", "installed.acme:Acme"])
def test_plug_in_example(project, supplier, monkeypatch, connector):
    (code,) = list_examples("python", [PLUG_INS])
    assert len(code.splitlines()) < 40
    (project.folder / "site/installed").mkdir(parents=True)
    (project.folder / ("site/installed/acme.py" if "installed" in connector else "acme.py")).write_text(code)
    monkeypatch.syspath_prepend(project.folder / "site")
    monkeypatch.setenv("ACME_TOKEN", "hunter22")
    (example,) = list_examples("yaml", [PLUG_INS])
    project.declare_exactly(
        "acme", **yaml.safe_load(example)["sources"]["acme"] | {"base_url": supplier.url, "connector": connector}
    )
    goods = [{"code": "007", "title": "Лампа", "price": "10,50", "watts": 9}]
    supplier.answer = lambda request: {"goods": goods if request.page == 1 else []}

    project.sweep(), project.sweep("commerce")

    assert (supplier.requests[0].headers["X-Key"], supplier.requests[0].params["region"]) == ("hunter22", "77")
    assert project.sql("SELECT sku, name, attributes, amount FROM products JOIN prices USING (sku)") == [
        ("007", "Лампа", {"watts": 9}, 10.5)
    ]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import nothing_of_the_kind", "ModuleNotFoundError"),
        ("class Acme: ...", "is not a connector"),
        ("from ingestion_assets import Connector\nclass Acme(Connector): ...", "fetch, parse, read_sku"),
    ],
)
def test_broken_plug_in_says_what_is_wrong(project, supplier, code, expected):
    (project.folder / "acme.py").write_text(code)
    project.declare_exactly("acme", connector="acme.py:Acme", base_url=supplier.url)
    with pytest.raises(ConfigError, match=expected):
        project.sweep()
