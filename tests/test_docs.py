"""The manual's examples work."""

import json
import re

import pytest
import typer
import yaml
from jsonschema import Draft202012Validator

from docs.generate import render_pages
from ingestion_assets.cli.main import app
from ingestion_assets.offers.refresh import refresh_offers
from ingestion_assets.operations.problems.review import review_problems
from resources.config.schema import write_schema
from resources.errors import ConfigError
from resources.packaged import PACKAGED_FILES
from tests.support.codes import INTRODUCED, RETIRED, make_codes

PAGES = [PACKAGED_FILES / f"{name}.md" for name in ("README", "CONTRIBUTING", "CHANGELOG")]
PAGES += sorted(PACKAGED_FILES.glob("docs/**/*.md"))
PLUG_INS = PACKAGED_FILES / "docs/how-to/write-a-plug-in.md"


def list_examples(language, pages=PAGES):
    return [block for page in pages for block in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())]


def test_every_config_loads(project):
    for example in list_examples("yaml"):
        project.config_path.write_text(example)
        assert project.config.sources.keys() == yaml.safe_load(example).get("sources", {}).keys()


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def fill_every_view(project, codes):
    """Five suppliers of one article for over a week, a near miss, a quarantined record, and a retired code."""
    (code,) = codes.add(make_codes(1))
    for state in (INTRODUCED, RETIRED):
        codes.states[code] = state
        codes.check()
        codes.pass_time()
    fields = {"sku": "art", "name": "title", "brand": "brand", "article": "article", "unit": "unit"}
    lamp = {"art": "1", "title": "Lamp", "brand": "Acme", "article": "L-1", "unit": "шт", "stock": 3}
    lookalikes = [lamp | {"art": "3", "article": article} for article in ("1-25", "12-5")]
    for price in (10, 12):
        for number in range(5):
            project.declare(f"shop{number}", {"fields": fields}, {"currency": "RUB", "vat_included": True})
            project.supplier.serve(
                [lamp | {"price": price + number}, {"art": "2", "price": "NaN"}, *lookalikes[number:][:1]]
            )
            project.sweep("catalog", f"shop{number}"), project.sweep("commerce", f"shop{number}")
        if price == 10:
            project.sql("UPDATE price_row SET changed_at = changed_at - interval '8 days'")
    refresh_offers(project.engine, project.config)
    review_problems(project.engine, project.config)


@pytest.mark.slow
def test_every_query_finds_rows(project, codes):
    fill_every_view(project, codes)
    examples = [*re.findall(r'(?s)db shell -c "(.*?)"', PAGES[0].read_text()), *list_examples("sql")]
    assert len(examples) >= 6
    assert [example for example in examples if project.sql(example) == []] == []


def test_every_link_leads_somewhere():
    def is_found(page, path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in list_anchors(target))

    links = [(page, *link) for page in PAGES for link in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)", page.read_text())]
    assert [link for link in links if not is_found(*link)] == []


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


def test_schema_accepts_every_config_and_refuses_mistakes():
    validator = Draft202012Validator(json.loads(write_schema()))
    shipped = [(PACKAGED_FILES / f"ingestion_assets/{folder}/ingest.yaml").read_text() for folder in ("cli", "demo")]
    for example in (*list_examples("yaml"), *shipped):
        validator.validate(yaml.safe_load(example))
    for mistake in ("timezon: UTC", "sources: {a: {connector: etm, page_size: many}}", "sources: {a: {connector: x}}"):
        assert not validator.is_valid(yaml.safe_load(mistake))


def test_generated_tables_are_up_to_date():
    behind = [page.name for page, text in render_pages().items() if page.read_text(encoding="utf-8") != text]
    assert behind == [], "Run `make docs`."


def test_mapping_reference_names_every_field():
    blocks = json.loads(write_schema())["$defs"]
    nodes = [block["properties"]["fields"] for block in blocks.values() if "fields" in block.get("properties", ())]
    names = re.findall(r'"#/\$defs/(.+?)"', json.dumps(nodes))
    page = (PACKAGED_FILES / "docs/reference/mapping.md").read_text(encoding="utf-8")
    table = page.partition("\n## Fields\n")[2].partition("\n## ")[0]

    listed = {field for cell in re.findall(r"(?m)^\| (.+?) \|", table) for field in re.findall(r"`(\w+)`", cell)}

    assert listed == {field for name in names for field in blocks[name]["properties"]}


def test_schema_tells_editors_what_each_key_means():
    etm = json.loads(write_schema())["$defs"]["etm"]["properties"]
    assert "price call" in etm["batch_size"]["description"]
    assert etm["rate_rps"]["description"] == "Requests a second.", "A field that is declared again keeps its meaning."


@pytest.mark.slow
def test_every_command_and_flag_exists():
    text = "\n".join(page.read_text() for page in PAGES)
    mentions = re.findall(r"(?m)(?:^|`|\$\()ingest ([a-z][^`#\n)]*)", text)
    assert len(mentions) > 50
    for mention in mentions:
        command, words = typer.main.get_command(app), mention.replace("[", "").split()
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            command = command.get_command(typer.Context(command), words.pop(0))
            assert command, mention
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word.rstrip("]") for word in words if word.startswith("--")} <= flags, mention
    targets = re.findall(r"(?m)^([a-z-]+):", (PACKAGED_FILES / "Makefile").read_text())
    assert set(re.findall(r"(?m)(?:^|`)make ([a-z-]+)", text)) <= set(targets)
