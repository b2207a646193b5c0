"""Words a mistake in the config: the file, the line, the key and the likely fix, but never the value."""

import re
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from resources.config.document import ConfigDocument
from resources.redaction import printable
from resources.settings.common import suggest
from resources.settings.scalars import KeyPath

_MAPPING = "must be a mapping. Write `key: value` pairs, indented under it"
_PROBLEMS = {
    "missing": "is missing. Add it",
    "model_type": _MAPPING,
    "model_attributes_type": _MAPPING,
    "dict_type": _MAPPING,
    "list_type": "must be a list. Write it as [a, b]",
    "string_type": "must be text. Give it one value, in quotes",
    "int_parsing": "must be a whole number. Write digits only, with no unit",
    "float_parsing": "must be a number. Write it like 0.5, with a point and no unit",
    "bool_parsing": "must be true or false",
}
_MISSING_TAGS = {
    "kind": "needs a `kind`: page_offset, opaque, iso_date or revision",
    "type": "needs a `type`: none, basic, bearer, header, query, login or oauth2",
}


def describe_mistake(document: ConfigDocument, keys: KeyPath, problem: str, *, last_key: str | None = None) -> str:
    line = next(document.lines[keys[:n]] for n in range(len(keys), -1, -1) if keys[:n] in document.lines)
    shown = [*keys[:-1], last_key] if last_key else keys
    name = printable(".".join(map(str, shown))) or "the top level"
    return f"{document.path}, line {line}: {name} {problem}{'' if problem.endswith(('.', '?')) else '.'}"


def describe_errors(document: ConfigDocument, keys: KeyPath, block: Any, error: ValidationError) -> list[str]:
    """One line for each key that is wrong in the block at `keys`."""
    lines: dict[KeyPath, str] = {}
    for details in error.errors():
        path = (*keys, *_find_keys(block, details))
        lines.setdefault(path, _describe_error(document, path, details))
    return list(lines.values())


def _find_keys(block: Any, details: ErrorDetails) -> list[str | int]:
    """The parts of pydantic's location that the user wrote. The others name members of a union."""
    keys = []
    for key in details["loc"]:
        if (isinstance(block, dict) and key in block) or (isinstance(block, list) and isinstance(key, int)):
            keys.append(key)
            block = block[key]  # type: ignore[index]
    if details["type"] == "missing" and keys[-1:] != [details["loc"][-1]]:
        keys.append(details["loc"][-1])
    return keys


def _describe_error(document: ConfigDocument, keys: KeyPath, details: ErrorDetails) -> str:
    context = details.get("ctx", {})
    tag = context.get("discriminator", "").strip("'")
    match details["type"]:
        case "unknown_key":
            # `{token:abc}` and `{abc}` both turn a secret into a key, so a key is cut down or withheld.
            key, colon, _ = context["key"].partition(":")
            fix = "Put a space after the colon." if colon else context["fix"]
            if {"credentials", "auth"} & set(keys) and not re.fullmatch(r"[A-Za-z_]{1,16}", key):
                key = "<key>"
            return describe_mistake(document, (*keys, context["key"]), f"is not a known key. {fix}", last_key=key)
        case "union_tag_invalid":
            kinds = re.findall(r"\w+", context["expected_tags"])
            return describe_mistake(document, (*keys, tag), f"is unknown. {suggest(context['tag'], kinds)}")
        case "union_tag_not_found":
            problem = "needs a `type`: token, gateway or signer" if keys[0] == "marking" else _MISSING_TAGS[tag]
        case "value_error":
            problem = str(context["error"])
        case other:
            problem = _PROBLEMS.get(other, details["msg"].removeprefix("Input "))
    return describe_mistake(document, keys, problem)
