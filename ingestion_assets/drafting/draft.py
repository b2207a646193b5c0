"""A proposed block of the config, and its YAML."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from resources.redaction import printable


class Key(NamedTuple):
    name: str
    value: Any
    """A `Block` is written a key to a line, and anything else on one line."""
    remark: str = ""
    is_choice: bool = False
    """The sample does not settle it, so it is written as a comment."""


class Block(list[Key]):
    def add(self, name: str, value: Any, remark: str = "") -> None:
        self.append(Key(name, value, remark))

    def offer(self, name: str, value: Any, remark: str) -> None:
        self.append(Key(name, value, remark, is_choice=True))


def write_yaml(name: str, block: Block) -> str:
    return "".join(f"{line}\n" for line in _write_key(Key(name, block)))


def _write_key(key: Key) -> Iterator[str]:
    start = f"{'# ' * key.is_choice}{_write_value(key.name)}:"
    remark = f"  # {' '.join(printable(key.remark).split())}" if key.remark else ""
    if not isinstance(key.value, Block):
        yield f"{start} {_write_value(key.value)}{remark}"
        return
    yield start + remark
    yield from (f"{'# ' * key.is_choice}  {line}" for inner in key.value for line in _write_key(inner))


def _write_value(value: Any) -> str:
    """As an item of a flow list, where YAML puts quotes around the most."""
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=10**9)
    return text.strip()[1:-1]
