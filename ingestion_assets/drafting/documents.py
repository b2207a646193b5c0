"""Drafts the block for XML or JSON that is in none of the named formats."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import IO, Any

from ingestion_assets.drafting.blocks import add_blocks
from ingestion_assets.drafting.columns import ColumnSample
from ingestion_assets.drafting.draft import Draft, Key
from ingestion_assets.drafting.roles import Roles, assign_roles
from resources.errors import ConfigError
from resources.formats import xml
from resources.formats.documents import Keys
from resources.formats.json import JsonError, JsonStream
from resources.formats.tables.vocabulary import rank_title
from resources.formats.text import open_text
from resources.redaction import shorten

_SAMPLE_RECORDS = 50_000
_DEEPEST_LIST = 6
_DEEPEST_MEMBER = 5
_MOST_KEYS = 200
_MOST_LISTS = 20
_PLAIN_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def draft_xml(draft: Draft, name: str, file: IO[bytes], encoding: str | None) -> None:
    draft.source.add("format", "xml")
    lists = {}
    for path in _list_repeated_paths(file, encoding):
        file.seek(0)
        lists[path] = list(islice(xml.read_records(file, path, encoding), _SAMPLE_RECORDS))
    _draft_records(draft, name, lists)


def draft_json(draft: Draft, name: str, file: IO[bytes], encoding: str | None) -> None:
    draft.source.add("format", "json")
    lists: dict[Keys, list[Any]] = defaultdict(list)
    for keys in ((), None):  # A list or lines at the top, or else the lists inside.
        with open_text(name, file, encoding) as text, suppress(JsonError):  # The first sweep reports a flaw.
            for record in (stream := JsonStream(text, keys, lines=True)):
                lists[stream.path].append(record)
                if len(lists) > _MOST_LISTS or len(lists[stream.path]) == _SAMPLE_RECORDS:
                    break
        if lists:
            break
    _draft_records(draft, name, lists)


def _draft_records(draft: Draft, name: str, lists: dict[Keys, list[Any]]) -> None:
    path, roles = choose_records(name, lists)
    add_blocks(draft, roles, shared=[Key("records", format_path(path))])


def choose_records(name: str, lists: dict[Keys, list[Any]]) -> tuple[Keys, Roles]:
    """`lists` are the first records of each list in the document. The one that looks most like products is taken."""
    judged = [(assign_roles(_sample_keys(records)), path) for path, records in lists.items()]
    keyed = [(roles, path) for roles, path in judged if roles.key]
    if not keyed:
        found = shorten(", ".join(map(format_path, lists))) or "none"
        raise ConfigError(
            f"{name} has no list whose keys have the usual names. Its lists: {found}. "
            "Declare the source by hand, with `records` and `fields`."
        )
    roles, path = max(keyed, key=lambda pair: (bool(pair[0].prices), len(pair[0].others), len(lists[pair[1]])))
    assert roles.identifier
    # Only a table can join several columns, or has one to stand in.
    return path, replace(roles, key=[roles.identifier], key_remark="", stand_in=None, fills_down=False)


def _sample_keys(records: list[Any]) -> list[ColumnSample]:
    """A key that is inside another is titled by both, as under a header of two rows."""
    cells: dict[Keys, list[str]] = defaultdict(lambda: [""] * len(records))
    for number, record in enumerate(records):
        for path, value in list_members(record) if isinstance(record, dict) else ():
            if not isinstance(value, list | bool | None) and (path in cells or len(cells) < _MOST_KEYS):
                cells[path][number] = str(value).strip()
    samples = []
    for path, values in sorted(cells.items(), key=lambda pair: len(pair[0])):
        *above, key = [key for key in path if key not in ("#text", "value", "amount")] or path
        # The name or the id of a brand or a category is not the product's.
        is_of_other = above and (rank_title(key, "name"), rank_title(key, "sku")) != (None, None)
        samples.append(
            ColumnSample([" ".join([*above, key])] if is_of_other else [*above, key], format_path(path), values)
        )
    return samples


def list_members(value: Any, path: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """The values of nested objects, each with its path."""
    if not isinstance(value, dict):
        yield path, value
    elif len(path) < _DEEPEST_MEMBER:
        for key, item in value.items():
            yield from list_members(item, (*path, key)) if "${" not in key else ()


def format_path(keys: Iterable[str]) -> str:
    return ".".join(key if _PLAIN_KEY.fullmatch(key) else json.dumps(key, ensure_ascii=False) for key in keys) or "@"


def _list_repeated_paths(file: IO[bytes], encoding: str | None) -> list[Keys]:
    """The paths at which an element comes more than once. Each pass through the file goes one level deeper."""
    repeated: list[Keys] = []
    parents: list[Keys] = [()]
    for _ in range(_DEEPEST_LIST):
        file.seek(0)
        counts: dict[Keys, int] = defaultdict(int)
        # No element has an empty name, so nothing is built, and the children of `parents` come as they open.
        for path, _attributes in islice(xml.read_elements(file, [(*p, "") for p in parents], encoding), 100_000):
            counts[path] += path[:-1] in parents
        repeated += [path for path, count in counts.items() if count > 1]
        if not (parents := [path for path, count in counts.items() if count == 1][:100]):
            break
    return repeated[:_MOST_LISTS]
