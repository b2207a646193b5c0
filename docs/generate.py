"""Writes the manual's tables of config keys, commands and views, between the markers in `reference/`.

`make docs` runs it. To change a row, edit the field's docstring, the command's docstring or the view's comment.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import typer

from ingestion_assets.cli.main import app
from resources.config.schema import write_schema

ROOT = Path(__file__).resolve().parent.parent
MARKED = re.compile(r"(?s)(?P<start><!-- generated: (?P<name>\w+) -->\n).*?(?P<end><!-- end -->)")
# These blocks have tables of their own. That of `fields` is written by hand, in mapping.md.
LISTED_APART = {"sources", "catalog", "commerce", "offers", "marking", "fields"}
# The value of such a key chooses among several blocks.
TAG_KEYS = ("type", "kind")

Node = dict[str, Any]
Row = Sequence[str]


class Key(NamedTuple):
    name: str
    meaning: str
    default: str


class KeyTables:
    """Walks the JSON Schema. A key that several blocks share is listed in the first table that meets it."""

    def __init__(self) -> None:
        self._schema: Node = json.loads(write_schema())
        self._listed: set[Key] = set()

    def write(self) -> dict[str, str]:
        top = [self._schema]
        sources = {block["title"]: [block] for block in self._open(top, "sources")}
        rest, file, plug_in = sources.pop("rest"), sources.pop("file"), sources.pop("plug_in")
        common = {name: node for name, node in plug_in[0]["properties"].items() if name != "options"}
        tables = {
            "top": self._list_rows(top),
            "source": self._list_rows([plug_in[0] | {"properties": common}]),
            "kind": self._list_rows(self._open(plug_in, "catalog", "commerce")),
            "rest": self._list_rows(rest),
            "listing": self._list_rows(self._open(rest, "catalog", "commerce")),
            "file": self._list_rows(file) + self._list_rows(self._open(file, "catalog", "commerce")),
            "suppliers": [
                (f"{key} ({name})", *cells)
                for name, blocks in {**sources, "plug-in": plug_in}.items()
                for key, *cells in self._list_rows(blocks)
            ],
            "offers": self._list_rows(self._open(top, "offers")),
            "marking": self._list_rows(self._open(top, "marking")),
        }
        return {name: format_table(("Key", "Meaning", "Default"), rows) for name, rows in tables.items()}

    def _list_rows(self, blocks: list[Node], prefix: str = "") -> list[Row]:
        """The keys that are not listed yet, each followed by the keys inside it."""
        tags_by_key: dict[Key, list[str]] = {}
        for block in blocks:
            tags = list_tags(block)
            for name in sorted(block["properties"], key=lambda name: name not in TAG_KEYS):
                key = describe_key(block, name, is_alternative=len(blocks) > 1 and name not in LISTED_APART)
                # Blocks that no tag tells apart mean the same by one name.
                is_repeat = not tags and any(other.name == name for other in tags_by_key)
                if key not in self._listed and not is_repeat:
                    tags_by_key.setdefault(key, []).extend(tags)
        self._listed.update(tags_by_key)

        every_tag = [tag for block in blocks for tag in list_tags(block)]
        rows: list[Row] = []
        for key, tags in sorted(tags_by_key.items(), key=lambda item: item[1] == every_tag):
            if key.name in TAG_KEYS:
                title = f"`{prefix}{key.name}: {'`, `'.join(tags)}`"
            else:
                title = f"`{prefix}{key.name}`" + (f" ({', '.join(tags)})" if tags != every_tag else "")
            rows.append((title, key.meaning, key.default))
            if key.name not in LISTED_APART:
                rows += self._list_rows(self._open(blocks, key.name), f"{prefix}{key.name}.")
        return rows

    def _open(self, blocks: Iterable[Node], *names: str) -> list[Node]:
        nodes = [block["properties"][name] for block in blocks for name in names if name in block["properties"]]
        return list({block["title"]: block for node in nodes for block in self._find_blocks(node)}.values())

    def _find_blocks(self, node: Node) -> list[Node]:
        """The blocks that a value may be, or may be a list or a map of."""
        if "$ref" in node:
            return [self._schema["$defs"][node["$ref"].rpartition("/")[2]]]
        inner = [*node.get("anyOf", ()), *node.get("oneOf", ()), node.get("items"), node.get("additionalProperties")]
        return [block for each in inner if isinstance(each, dict) for block in self._find_blocks(each)]


def list_tags(block: Node) -> list[str]:
    nodes = [block["properties"][name] for name in TAG_KEYS if name in block["properties"]]
    return [tag for node in nodes for tag in node.get("enum") or [node["const"]]]


def describe_key(block: Node, name: str, *, is_alternative: bool) -> Key:
    node = block["properties"][name]
    if "description" not in node:
        raise SystemExit(f"{block['title']}.{name} has no docstring. Say what the key means, under its field.")
    default = node.get("default")
    if name in block.get("required", ()):
        chooses_the_block = name in TAG_KEYS or (is_alternative and block["required"] == [name])
        shown = "" if chooses_the_block else "required"
    elif default in (None, "", []) or isinstance(default, dict):
        shown = ""
    elif isinstance(default, float):
        shown = f"{default:g}"
    else:
        shown = json.dumps(default).replace('"', "`").strip("[]")
    return Key(name, node["description"], shown)


def list_commands(command: Any, words: str = "ingest") -> Iterator[tuple[str, Any]]:
    """Every command that can be run, with the words that run it."""
    is_group = hasattr(command, "list_commands")
    if words != "ingest" and (not is_group or command.invoke_without_command):
        yield words, command
    if is_group:
        context = typer.Context(command)
        for name in command.list_commands(context):
            yield from list_commands(command.get_command(context, name), f"{words} {name}")


def format_usage(words: str, command: Any) -> str:
    parts = [words]
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            word = (parameter.metavar or parameter.name.upper()).strip("[]")
        else:
            word = parameter.opts[0]
        parts.append(word if parameter.required else f"[{word}]")
    return " ".join(parts)


def write_commands() -> str:
    commands = list_commands(typer.main.get_command(app))
    rows = [(f"`{format_usage(words, command)}`", command.help) for words, command in commands]
    return format_table(("Command", "Does"), rows)


def write_views() -> str:
    """`views.json` has the columns, and `schema.sql` the views' own comments."""
    views = json.loads((ROOT / "sql/views.json").read_bytes())
    schema = (ROOT / "sql/schema.sql").read_text(encoding="utf-8")
    comments = dict(re.findall(r"(?m)^COMMENT ON VIEW (\S+) IS '(.*)';$", schema))
    rows = [
        (
            f"`{view.removeprefix('ingest.')}`",
            comments[view].replace("''", "'").removeprefix("One row per "),
            ", ".join(f"`{column[0]}`" for column in columns),
        )
        for view, columns in views.items()
    ]
    return format_table(("View", "One row per", "Columns"), rows)


def format_table(titles: Row, rows: Iterable[Row]) -> str:
    def format_row(row: Row) -> str:
        return " ".join(("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |").split())

    return "\n".join([format_row(titles), "|---" * len(titles) + "|", *map(format_row, rows)]) + "\n"


def render_pages() -> dict[Path, str]:
    """The reference pages as they should be."""
    tables = KeyTables().write() | {"commands": write_commands(), "views": write_views()}
    pages = {
        page: MARKED.sub(lambda at: at["start"] + tables.pop(at["name"]) + at["end"], page.read_text(encoding="utf-8"))
        for page in sorted(ROOT.glob("docs/reference/*.md"))
    }
    if tables:
        raise SystemExit(f"No page has a marker for: {', '.join(tables)}.")
    return pages


if __name__ == "__main__":
    for page, text in render_pages().items():
        page.write_text(text, encoding="utf-8")
