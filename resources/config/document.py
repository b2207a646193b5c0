"""Reads YAML as it was typed: scalars stay text, so `007` and `no` reach the models unchanged.

A mistake is reported with its file, its line, its key and the likely fix, but never its value.
"""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails
from yaml.reader import ReaderError

from resources.errors import ConfigError
from resources.redaction import printable
from resources.settings.common import KeyPath, Unquoted, suggest

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 20
MAX_VALUES = 200_000

_MAPPING = "must be a mapping. Write `key: value` pairs, indented under it"
_PROBLEMS = {
    "missing": "is missing. Add it",
    "extra_forbidden": "is not a known key. Check its spelling",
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


class ConfigDocument:
    """A config file's values, and the line of each. Its errors never quote a value: it may be a secret."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[KeyPath, int] = {}
        root = self._compose()
        self.values: Any = {} if root is None else self._convert(root, ())

    def _compose(self) -> yaml.Node | None:
        try:
            with self.path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise ConfigError(f"{self.path} is over 1 MiB, the limit for a config. Is it the right file?")
            node: yaml.Node | None = yaml.compose(content, yaml.SafeLoader)
            return node
        except FileNotFoundError:
            problem = " does not exist. Run `ingest init` to write one, or set INGEST_CONFIG."
        except OSError as error:
            problem = f" cannot be read: {error.strerror}. Check the path and its permissions."
        except ReaderError:
            problem = " is not UTF-8 text. Save it as UTF-8."
        except RecursionError:
            problem = f" is nested more than {MAX_DEPTH} levels deep. Is it the right file?"
        except yaml.MarkedYAMLError as error:
            problem = _explain_syntax(error)
        raise ConfigError(f"{self.path}{problem}")

    def _convert(self, node: yaml.Node, keys: KeyPath) -> Any:
        line = self.lines.setdefault(keys, node.start_mark.line + 1)
        if len(keys) > MAX_DEPTH or len(self.lines) > MAX_VALUES:
            raise ConfigError(
                f"{self.path}, line {line}: more than {MAX_DEPTH} levels or {MAX_VALUES:,} values. "
                "Look for an alias that contains itself or multiplies."
            )
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*keys, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, keys)
        if node.tag.endswith(":null"):
            return None
        return node.value if getattr(node, "style", None) else Unquoted(node.value)

    def _convert_mapping(self, node: yaml.MappingNode, keys: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise ConfigError(f"{self.path}, line {line}: a key is not text. Put the value in quotes.")
            if key.value in own:
                raise ConfigError(
                    f"{self.path}, line {line}: this key repeats the one on line "
                    f"{self.lines[(*keys, key.value)]}. Remove or rename one."
                )
            self.lines[(*keys, key.value)] = line
            converted = self._convert(value, (*keys, key.value))
            if key.value != "<<":
                own[key.value] = converted
                continue
            for defaults in converted if isinstance(converted, list) else [converted]:
                if not isinstance(defaults, dict):
                    raise ConfigError(f"{self.path}, line {line}: << takes the alias of a mapping.")
                merged = defaults | merged
        return merged | own


def _explain_syntax(error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark or error.context_mark
    where = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
    if "'\\t'" in (error.problem or ""):
        return f"{where}: YAML does not allow a tab here. Use spaces."
    # PyYAML names an unknown alias or tag, which is how it reads a password that starts with * or !.
    problem = re.sub(r"(alias|handle) .*", r"\1", error.problem or "")
    return (
        f"{where}: not valid YAML ({problem}). Check the indentation and any pasted spaces, and put quotes around "
        'values that hold ${...}, *, @ or ": ".'
    )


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
