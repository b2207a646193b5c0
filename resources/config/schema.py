"""The config's JSON Schema, for editors. It describes the usual spelling; the loader forgives more."""

import ast
import inspect
import json
import sys
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, Literal, Union

from pydantic import Field, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from resources.config.loader import TopLevel
from resources.registry.settings import MarkingSettings
from resources.sources.discovery import SHIPPED, PlugInSettings, find_settings

_VARIABLE = {"type": "string", "pattern": r"\$\{\w+\}"}


def _read_meanings(model: type) -> dict[str, str]:
    """The docstring under each field, its own or inherited.

    pydantic's `use_attribute_docstrings` would parse the source at the start of every command.
    """
    meanings: dict[str, str] = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith("resources."):
            meanings |= _read_docstrings(base.__module__).get(base.__name__, {})
    return meanings


@cache
def _read_docstrings(module: str) -> dict[str, dict[str, str]]:
    """By class and field."""
    docstrings: dict[str, dict[str, str]] = {}
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(node, ast.ClassDef):
            for pair in pairwise(node.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                        docstrings.setdefault(node.name, {})[name] = " ".join(text.split())
    return docstrings


class _AsTyped(GenerateJsonSchema):
    """An editor reads `14` as a number where we keep the text, and any number may be a `${NAME}`."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {"anyOf": [super().int_schema(schema), _VARIABLE]}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return {"anyOf": [super().float_schema(schema), _VARIABLE]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        for name, meaning in _read_meanings(schema["cls"]).items():
            key = getattr(schema["cls"].model_fields.get(name), "alias", None) or name
            if key in described["properties"]:
                described["properties"][key]["description"] = meaning
        return described | {"additionalProperties": False}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def write_schema() -> str:
    connectors: dict[str, tuple[Any, Any]] = {
        **{name: (find_settings(name), Literal[name]) for name in SHIPPED},
        "plug_in": (PlugInSettings, Annotated[str, Field(pattern=":")]),
    }
    sources = tuple(create_model(name, __base__=model, connector=tag) for name, (model, tag) in connectors.items())
    fields: dict[str, Any] = {
        "sources": (dict[str, Union[sources]] | None, None),  # type: ignore[valid-type]  # noqa: UP007
        "marking": (MarkingSettings | None, None),
    }
    model = create_model("ingest.yaml", __base__=TopLevel, **fields)
    described = model.model_json_schema(schema_generator=_AsTyped)
    return json.dumps({"$schema": _AsTyped.schema_dialect, **described}, ensure_ascii=False, indent=2) + "\n"
