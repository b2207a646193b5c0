"""Owners, kinds, code references and columns."""

import warnings
from pathlib import Path

import dagster as dg
import pytest

from ingestion_assets import build_definitions
from resources.database.queries import query
from resources.errors import ConfigError
from resources.packaged import PACKAGED_FILES


@pytest.fixture
def specs(project):
    """Of the demo's config, which has the marking block and sources of many connectors, and of a plug-in."""
    text = (PACKAGED_FILES / "ingestion_assets/demo/ingest.yaml").read_text().replace("SIMULATOR", "127.0.0.1:1")
    plug_in = "\nsources:\n  own: {connector: 'own.py:Own', base_url: 'http://127.0.0.1:1', catalog: {}}\n"
    project.config_path.write_text(text.replace("\nsources:\n", plug_in) + "owners: [team:data, ann@shop.example]\n")
    with warnings.catch_warnings():
        warnings.simplefilter("error", dg.BetaWarning)
        warnings.simplefilter("error", dg.PreviewWarning)
        return {spec.key.to_user_string(): spec for spec in build_definitions().resolve_all_asset_specs()}


def test_every_asset_has_owners_and_kinds(specs):
    assert {tuple(spec.owners) for spec in specs.values()} == {("team:data", "ann@shop.example")}
    assert all("postgres" in spec.kinds and len(spec.kinds) > 1 for spec in specs.values())
    assert [specs[key].kinds - {"postgres"} for key in ("own/catalog", "marking/new", "offers")] == [
        {"python"},
        {"python"},
        {"sql"},
    ]


def test_every_asset_points_at_its_block_and_its_function(specs):
    for key, spec in specs.items():
        block, function = (
            Path(reference.file_path).read_text().splitlines()[reference.line_number - 1].strip()
            for reference in spec.metadata["dagster/code_references"].code_references
        )
        assert "/" not in key or block.startswith(f"{spec.key.path[0]}:")
        assert function.startswith(("@", "def "))


def test_every_asset_lists_the_columns_of_its_views(project, specs):
    with project.engine.connect() as connection:
        columns = connection.execute(query("database/list_view_columns")).all()
    for key, spec in specs.items():
        views = spec.metadata["dagster/table_name"].replace("ingest.", "").split(", ")
        shown = spec.metadata["dagster/column_schema"].columns
        real = {(name, kind) for view, name, kind, _ in columns if view in views}
        assert {(column.name.rpartition(".")[2], column.type) for column in shown} == real != set(), key
        assert all(column.description for column in shown), key


@pytest.mark.parametrize(
    "owner",
    [
        "team:data",
        "team:Отдел закупок",
        "a.b+c@x.example",
        "data",
        "team:",
        "a@b",
        ".a@b.ru",
        "я@b.ru",
        "a@b.photography",
    ],
)
def test_an_owner_is_refused_at_load_if_and_only_if_dagster_would_refuse_it(project, owner):
    project.configure(owners=owner)
    try:
        dg.AssetSpec("any", owners=[owner])
    except dg.DagsterInvalidDefinitionError:
        with pytest.raises(ConfigError, match="owners takes e-mail addresses and teams"):
            build_definitions()
    else:
        assert build_definitions().resolve_all_asset_specs()[0].owners == [owner]
