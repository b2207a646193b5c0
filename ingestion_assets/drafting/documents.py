"""Drafts the block for XML or JSON that is in none of the named formats."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import IO, Any

from ingestion_assets.drafting.columns import ColumnSample, add_catalog, add_commerce, assign_roles
from ingestion_assets.drafting.draft import Block, Key
from resources.errors import ConfigError
from resources.formats import xml
from resources.formats.documents import Keys
from resources.formats.json import JsonError, JsonStream
from resources.formats.text import open_text
from resources.redaction import shorten

_SAMPLE_RECORDS = 1000
_HEAD_BYTES = 2 * 1024 * 1024
_DEEPEST_LIST = 6
_MOST_LISTS = 20
_PLAIN_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def draft_xml(source: Block, name: str, file: IO[bytes], encoding: str | None) -> None:
    source.add("format", "xml")
    lists = {}
    for path in _list_repeated_paths(file, encoding):
        file.seek(0)
        lists[path] = list(islice(xml.read_records(file, path, encoding), _SAMPLE_RECORDS))
    draft_records(source, name, lists)


def draft_json(source: Block, name: str, file: IO[bytes], encoding: str | None) -> None:
    source.add("format", "json")
    lists: dict[Keys, list[Any]] = defaultdict(list)
    with open_text(name, file, encoding) as text, suppress(JsonError):  # The first sweep reports a flaw.
        for record in (stream := JsonStream(text, None)):
            if len(lists[stream.path]) < _SAMPLE_RECORDS:
                lists[stream.path].append(record)
            if len(lists) > _MOST_LISTS or (len(lists[stream.path]) == _SAMPLE_RECORDS and file.tell() > _HEAD_BYTES):
                break
    draft_records(source, name, lists)


def draft_records(source: Block, name: str, lists: dict[Keys, list[Any]]) -> None:
    """`lists` are the first records of each list in the document. The one that looks most like products is taken."""
    judged = [(assign_roles(_sample_keys(records)), path) for path, records in lists.items()]
    keyed = [(roles, path) for roles, path in judged if roles.sku]
    if not keyed:
        found = shorten(", ".join(map(format_path, lists))) or "none"
        raise ConfigError(
            f"{name} has no list whose keys have the usual names. Its lists: {found}. "
            "Declare the source by hand, with `records` and `fields`."
        )
    roles, path = max(keyed, key=lambda pair: (bool(pair[0].prices), len(pair[0].others), len(lists[pair[1]])))
    roles = roles._replace(sku=roles.sku[-1:])  # Only a table can join several.
    records = Key("records", format_path(path))
    add_catalog(source, roles, records)
    add_commerce(source, roles, [], records, has_warehouses=False)


def _sample_keys(records: list[Any]) -> list[ColumnSample]:
    cells: dict[str, list[str]] = defaultdict(lambda: [""] * len(records))
    for number, record in enumerate(records):
        for key, value in record.items() if isinstance(record, dict) else ():
            if not isinstance(value, dict | list | bool | None) and "${" not in key:
                cells[key][number] = str(value).strip()
    return [ColumnSample(key, format_path([key]), values) for key, values in cells.items()]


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
