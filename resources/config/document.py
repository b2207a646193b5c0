"""Reads YAML as it was typed: scalars stay text, so `007` and `no` reach the models unchanged."""

import re
from pathlib import Path
from typing import Any

import yaml
from yaml.reader import ReaderError

from resources.errors import ConfigError
from resources.settings.scalars import KeyPath, Unquoted

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 20
MAX_VALUES = 200_000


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
