"""A proposed source, and how it is added to the config's text without disturbing comments or layout."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent
from typing import Any, NamedTuple

import yaml

from resources.config.document import ConfigDocument
from resources.config.loader import load_config
from resources.errors import ConfigError
from resources.files.local import replacing
from resources.redaction import printable
from resources.settings.environment import Environment
from resources.settings.source import Source, make_identifier


class Key(NamedTuple):
    name: str
    value: Any
    """A `Block` is written a key to a line, a tuple an item to a line, and anything else on one line."""
    remark: str = ""
    is_choice: bool = False
    """The sample does not settle it, so it is written as a comment."""


class Block(list[Key]):
    def add(self, name: str, value: Any, remark: str = "") -> None:
        self.append(Key(name, value, remark))

    def offer(self, name: str, value: Any, remark: str) -> None:
        self.append(Key(name, value, remark, is_choice=True))


Ask = Callable[[str, Sequence[str]], str | None]
"""Puts a question, with its possible answers if they can be listed. None if it gets no answer."""


@dataclass
class Draft:
    """A source's block, and what its reader must be told beside it."""

    ask: Ask
    sheet: str | None = None
    """The only one that the user wants."""
    source: Block = field(default_factory=Block)
    doubts: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """The columns that no field reads."""
    unread_rows: int = 0
    """The rows with amounts that the source would not read."""

    @property
    def is_usable(self) -> bool:
        return any(key.name in ("format", "catalog") and not key.is_choice for key in self.source)

    def settle(self, question: str, answers: Sequence[str], meanwhile: str) -> str | None:
        """The user's answer. Without one, the question is kept as a doubt, with what holds `meanwhile`."""
        if (answer := self.ask(question, answers)) is None:
            self.doubts.append(f"{question} {meanwhile}")
        return answer


def write_yaml(name: str, block: Block) -> str:
    return "".join(f"{line}\n" for line in _write_key(Key(name, block)))


def _write_key(key: Key) -> Iterator[str]:
    start = f"{'# ' * key.is_choice}{_write_value(key.name)}:"
    remark = f"  # {' '.join(printable(key.remark).split())}" if key.remark else ""
    if isinstance(key.value, Block):
        lines = [line for inner in key.value for line in _write_key(inner)]
    elif isinstance(key.value, tuple):
        lines = [f"- {_write_value(item)}" for item in key.value]
    else:
        start, lines = f"{start} {_write_value(key.value)}", []
    yield start + remark
    yield from (f"{'# ' * key.is_choice}  {line}" for line in lines)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _write_value(value: Any) -> str:
    """As an item of a flow list, where YAML puts quotes around the most."""
    text = yaml.dump([value], Dumper=_Dumper, default_flow_style=True, allow_unicode=True, sort_keys=False, width=10**9)
    return text.strip()[1:-1]


def check_name(path: Path, name: str) -> None:
    config = ConfigDocument(path).values if path.exists() else {}
    for other in (config.get("sources") if isinstance(config, dict) else None) or ():
        if make_identifier(str(other)).upper() == make_identifier(name).upper():
            raise ConfigError(f"{path} already has the source `{other}`. Choose another name.")


def load_draft(environment: Environment, name: str, source: str) -> Source:
    """As it would be loaded from the config, whatever mistakes the rest of that has."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "draft.yaml"
        path.write_text(f"sources:\n{indent(source, '  ')}", encoding="utf-8")
        try:
            return load_config(replace(environment, config_path=path)).get_source(name)
        except ConfigError as error:
            raise ConfigError(str(error).replace(str(path), "The proposed source")) from None


def append_source(path: Path, source: str) -> None:
    """`source` is the YAML of one name and its block. The file is replaced whole, or not at all."""
    path = path.resolve()
    before = ConfigDocument(path).values if path.exists() else {}
    with suppress(OSError):  # If it cannot be made, `replacing` says that the file cannot be written.
        path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, "Paste the source in.") as draft:
        try:
            text = path.read_bytes().decode() if path.exists() else ""
        except UnicodeDecodeError:
            raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        line_end = "\r\n" if "\r\n" in text else "\n"
        draft.write_bytes(_insert(text.replace(line_end, "\n"), source).replace("\n", line_end).encode())
        if path.exists():
            shutil.copymode(path, draft)
        if not _has_gained_only(before, draft, next(iter(yaml.load(source, yaml.BaseLoader)))):
            raise ConfigError(f"{path} was left as it is: its `sources` is not a plain block. Paste the source in.")


def _insert(text: str, source: str) -> str:
    lines = (text if text.endswith("\n") or not text else f"{text}\n").splitlines(keepends=True)
    root = yaml.compose(text, yaml.SafeLoader)
    entries = root.value if isinstance(root, yaml.MappingNode) else []
    names = [key.value for key, _ in entries]
    if "sources" not in names:
        return "".join([*lines, "sources:\n", indent(source, "  ")])
    (key, sources), *later = entries[names.index("sources") :]
    start = key.start_mark.line
    lines[start] = re.sub(r":\s*(\{\s*\}|null|~)", ":", lines[start], count=1)
    end = later[0][0].start_mark.line if later else len(lines)
    # Blank lines and comments at the margin belong to what follows.
    while end > start + 1 and (not lines[end - 1].strip() or lines[end - 1].startswith("#")):
        end -= 1
    has_sources = isinstance(sources, yaml.MappingNode) and sources.value
    margin = " " * (sources.value[0][0].start_mark.column if has_sources else 2)
    return "".join([*lines[:end], "\n" * (end > start + 1), indent(source, margin), *lines[end:]])


def _has_gained_only(before: object, draft: Path, name: str) -> bool:
    try:
        after = ConfigDocument(draft).values
    except ConfigError:
        return False
    if not (isinstance(before, dict) and after["sources"] and after["sources"].pop(name, None)):
        return False
    return bool(after == before | {"sources": before.get("sources") or {}})
