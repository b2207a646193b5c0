"""Finds the codes in JSON: a bare list, the order station's `{"codes": [...]}`, or objects, in a list or one a line."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Any

from ingestion_assets.marking.importing.entries import Entry
from ingestion_assets.marking.importing.tables import SAMPLE_ROWS, CodeTableReader
from resources.errors import ConfigError

MAX_JSON_CHARACTERS = 100_000_000

_SPACE = re.compile(r"\s*")
# Not strict, because a code's GS is often written raw. Numbers stay as they are spelt.
_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)

_KeyPath = tuple[str, ...]


def read_json_list(name: str, file: IO[str], table: CodeTableReader) -> Iterator[Entry]:
    """The values under one key make a column. An entry's line is its position in that column."""
    text = file.read(MAX_JSON_CHARACTERS + 1)
    if len(text) > MAX_JSON_CHARACTERS:
        raise ConfigError(f"{name} is JSON of over {MAX_JSON_CHARACTERS:,} characters. Split it.")
    columns: dict[_KeyPath, list[str]] = defaultdict(list)
    try:
        for document in _decode_documents(text):
            _collect(document, (), columns)
    except json.JSONDecodeError as error:
        raise ConfigError(f"{name}, line {error.lineno} is not valid JSON ({error.msg}). Save it again.") from None
    except RecursionError:
        raise ConfigError(f"{name} is JSON that is nested too deeply to be a list of codes.") from None
    for position, value in enumerate(_choose_column(name, columns, table), 1):
        yield Entry(name, position, value)


def _decode_documents(text: str) -> Iterator[Any]:
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        document, position = _DECODER.raw_decode(text, space.end())
        yield document


def _collect(value: Any, path: _KeyPath, columns: dict[_KeyPath, list[str]]) -> None:
    if isinstance(value, dict):
        for key, inner in value.items():
            _collect(inner, (*path, key), columns)
    elif isinstance(value, list):
        for inner in value:
            _collect(inner, path, columns)
    else:
        columns[path].append(value if isinstance(value, str) else json.dumps(value))


def _choose_column(name: str, columns: dict[_KeyPath, list[str]], table: CodeTableReader) -> list[str]:
    paths = list(columns)
    chosen = [paths[index] for index in table.choose_by_name([path[-1] if path else "" for path in paths])]
    if table.column_name and not chosen:
        raise ConfigError(f"{name} has no key `{table.column_name}`. Check --column.")
    chosen = chosen or [path for path in paths if any(map(table.is_code, columns[path][:SAMPLE_ROWS]))]
    if len(chosen) > 1:
        first, second = (".".join(path) for path in chosen[:2])
        raise ConfigError(f"{name} has codes under both `{first}` and `{second}`. Name the right key with --column.")
    if not chosen and len(paths) > 1:
        raise ConfigError(f"{name} is JSON with no codes under any key. Name the right key with --column.")
    return columns[(chosen or paths)[0]] if paths else []
