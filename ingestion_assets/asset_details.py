"""What the UI shows beside each of our assets: its owners, its kinds, its code and its columns."""

import json
import warnings
from functools import cache
from typing import cast

import dagster as dg

from resources.config.document import ConfigDocument
from resources.config.loaded import Config
from resources.database.queries import SQL_DIRECTORY

_SCHEMA = "dagster/column_schema"
_TABLE = "dagster/table_name"
_VIEWS_OF_MARKING = {
    dg.AssetKey(["marking", "imported"]): "ingest.marking_codes",
    dg.AssetKey(["marking", "new"]): "ingest.marking_codes",
    dg.AssetKey(["marking", "repeat"]): "ingest.marking_code_history",
}


def add_details(definitions: dg.Definitions, config: Config) -> dg.Definitions:
    lines = ConfigDocument(config.environment.config_path).lines

    def describe(spec: dg.AssetSpec) -> dg.AssetSpec:
        line = lines.get(_find_block(spec.key), 1)
        declared = dg.LocalFileCodeReference(
            file_path=str(config.environment.config_path), line_number=line, label="Config"
        )
        return spec.merge_attributes(
            owners=config.owners,
            # The comparisons are views. The rest is fetched and stored by Python.
            kinds={"postgres", "sql" if len(spec.key.path) == 1 else "python"},
            metadata={
                "dagster/code_references": dg.CodeReferencesMetadataValue(code_references=[declared]),
                **_describe_view(spec),
            },
        )

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.BetaWarning)  # Code references are in beta, which is no news to a user.
        described = dg.map_asset_specs(describe, cast(list[dg.AssetsDefinition], definitions.assets or []))
        assets = dg.with_source_code_references(described)
    return dg.Definitions(
        assets=assets,
        asset_checks=definitions.asset_checks,
        jobs=definitions.jobs,
        schedules=definitions.schedules,
        sensors=definitions.sensors,
        resources=definitions.resources,
    )


def _find_block(key: dg.AssetKey) -> tuple[str, ...]:
    """The part of the config that an asset comes from."""
    if key in _VIEWS_OF_MARKING:
        return ("marking",)
    return ("offers",) if len(key.path) == 1 else ("sources", key.path[0])


def _describe_view(spec: dg.AssetSpec) -> dict[str, object]:
    view = spec.metadata.get(_TABLE) or _VIEWS_OF_MARKING.get(spec.key)
    if _SCHEMA in spec.metadata or view not in _read_views():
        return {}
    return {_TABLE: view, _SCHEMA: dg.TableSchema([dg.TableColumn(*column) for column in _read_views()[view]])}


@cache
def _read_views() -> dict[str, list[tuple[str, str, str]]]:
    """Each column's name, type and comment. Definitions load with no database, so `make schema` writes them down."""
    views: dict[str, list[tuple[str, str, str]]] = json.loads((SQL_DIRECTORY / "views.json").read_bytes())
    return views
