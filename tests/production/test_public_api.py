"""What a user's program may rely on. A line may be added to `public_api.txt`, but none may ever leave it."""

import dataclasses
import hashlib
import inspect
import json
from pathlib import Path

import pytest
import typer

import ingestion_assets
from ingestion_assets.cli.main import app
from resources.config.schema import write_schema
from resources.database.queries import SQL_DIRECTORY, query

pytestmark = pytest.mark.slow

PINNED = Path(__file__).with_name("public_api.txt")


def list_parameters(name, function):
    yield name
    for number, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else number
        if parameter.name != "self":
            yield f"{name}({place}: {parameter.name}{'' if parameter.default is parameter.empty else '='})"


def list_python_names():
    for name in ingestion_assets.__all__:
        value = getattr(ingestion_assets, name)
        if not inspect.isclass(value):
            yield from list_parameters(name, value)
            continue
        has_fields = dataclasses.is_dataclass(value) or hasattr(value, "__struct_fields__") or hasattr(value, "_fields")
        yield from list_parameters(name, value) if has_fields else [name]
        for member, method in vars(value).items():
            if inspect.isfunction(method) and not member.startswith("_"):
                yield from list_parameters(f"{name}.{member}", method)


def list_commands(command, path):
    yield path
    for parameter in command.params:
        yield f"{path} {parameter.opts[0]}{' (required)' * parameter.required}"
    for name, child in getattr(command, "commands", {}).items():
        yield from list_commands(child, f"{path} {name}")


def list_config_keys(node, definitions, path=""):
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]]
    for variant in node.get("anyOf", []) + node.get("oneOf", []):
        yield from list_config_keys(variant, definitions, path)
    properties = node.get("properties", {})
    tags = [properties[tag].get("const", "other") for tag in ("connector", "type", "kind") if tag in properties]
    for key, child in properties.items():
        name = f"{path}{''.join(f'[{tag}]' for tag in tags)}.{key}".lstrip(".")
        yield name + " (required)" * (key in node.get("required", ()))
        yield from list_config_keys(child, definitions, name)
    if isinstance(node.get("additionalProperties"), dict):
        yield from list_config_keys(node["additionalProperties"], definitions, f"{path}.*")


def list_definitions():
    repository = ingestion_assets.build_definitions().get_repository_def()
    yield from (f"asset {key.to_user_string()}" for key in repository.asset_graph.get_all_asset_keys())
    yield from (f"check {key.to_user_string()}" for key in repository.asset_graph.asset_check_keys)
    yield from (f"job {name}" for name in repository.job_names if not name.startswith("__"))
    yield from (f"automation {each.name}" for each in [*repository.schedule_defs, *repository.sensor_defs])


def test_public_api_is_as_pinned(project):
    project.declare(catalog={"cron": "@daily"}, commerce={"cron": "@hourly"})
    blocks = {"catalog": {"fields": {"sku": "Article"}}, "commerce": {"fields": {"sku": "Article", "price": "Price"}}}
    project.declare_exactly("lists", connector="file", url="list.csv", max_file_age_days=7, **blocks)
    marking = {"auth": {"type": "token", "token": "unused"}, "own_inns": ["7700000000"], "drop_folder": "drop"}
    project.configure(marking=marking)
    schema = json.loads(write_schema())
    with project.engine.connect() as connection:
        columns = connection.execute(query("database/list_view_columns")).all()
    found = {
        *(f"python {name}" for name in list_python_names()),
        *list_commands(typer.main.get_command(app), "command ingest"),
        *(f"config {key}" for key in list_config_keys(schema, schema["$defs"])),
        *list_definitions(),
        *(f"view {view}.{column} {kind}" for view, column, kind, _ in columns),
        *(
            f"migration {path.name} {hashlib.sha256(path.read_bytes()).hexdigest()[:16]}"
            for path in (SQL_DIRECTORY / "migrations").glob("*.sql")
        ),
    }
    pinned = set(PINNED.read_text().splitlines())
    assert sorted(pinned - found) == [], "These were released, and must stay."
    (project.folder / PINNED.name).write_text("\n".join(sorted(found)) + "\n")
    assert sorted(found - pinned) == [], f"If these are meant to be public, copy {project.folder / PINNED.name} here."
