"""Sorts the files of a format that has files of changes: the parts of the newest whole list, and the changes to it.

1C leaves the files of earlier exports beside those of the last, so a file's name does not prove it current.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import PurePath
from typing import Any

import msgspec

from resources.files.transport import Entry, Transport
from resources.sources.file.feeds.feed import Outline
from resources.sources.file.parts import Part, sort_key_of_name

EXPORT_TIME = timedelta(hours=1)
"""The most that passes between two files of one export."""

_STEMS = ("import", "goods", "offer", "prices", "rests", "pricelists", "units", "storages", "groups", "properties")
_GUID = r"[0-9a-f]{8}-[0-9a-f-]{27}"
_USUAL_NAME = re.compile(rf"(?P<stem>{'|'.join(_STEMS)})(s|goods|offers)?(?P<suffix>[\d_]*({_GUID})?)\.xml")
_NUMBERED = re.compile(rf"[a-z]+(?:(\d\d?)_(\d{{1,4}})|_(\d+)_(\d+)_{_GUID})\.xml")
_NAMED_BY_1C = re.compile(rf"{_NUMBERED.pattern}|[a-z]+_+{_GUID}\.xml")
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def list_siblings(transport: Transport, matches: Sequence[Entry]) -> list[Entry]:
    """The other files of a 1C export that lie beside those that `url` matches."""
    usual = {entry: match for entry in matches if (match := _USUAL_NAME.fullmatch(_get_name(entry.path)))}
    stems, suffixes = ({match[group] for match in usual.values()} for group in ("stem", "suffix"))
    beside = {
        sibling: match
        for entry in {PurePath(entry.path).parent: entry for entry in usual}.values()
        for sibling in transport.list_beside(entry, [f"{stem}*.xml" for stem in _STEMS])
        if (match := _USUAL_NAME.fullmatch(_get_name(sibling.path)))
    }
    matched = {entry.path for entry in matches}
    others = {entry: match for entry, match in beside.items() if entry.path not in matched}
    is_split = any(map(is_named_as_part, matched))
    rivals = [
        e for e, match in others.items() if match["stem"] in stems and not (is_split and is_named_as_part(e.path))
    ]
    # If `url` picks offers1.xml and leaves offers2.xml, then import2.xml belongs to another list too.
    return [
        entry for entry, match in others.items() if not rivals or (entry not in rivals and match["suffix"] in suffixes)
    ]


def is_named_as_part(path: str) -> bool:
    return bool(_NAMED_BY_1C.fullmatch(_get_name(path)))


def find_stem(path: str) -> str:
    """Such as `prices`, if the name is one that 1C gives."""
    return next((stem for stem in _STEMS if _get_name(path).startswith(stem)), "")


def _get_name(path: str) -> str:
    return PurePath(path).name.lower()


@dataclass(frozen=True, eq=False)
class ExportFile:
    part: Part
    outline: Outline
    message: str | None = None
    """The one that it came in, if it came by mail."""

    @property
    def is_whole(self) -> bool:
        return bool(self.outline.contents) and not self.outline.has_only_changes

    @property
    def is_change(self) -> bool:
        return bool(self.outline.contents) and self.outline.has_only_changes

    @property
    def has_products(self) -> bool:
        return "products" in self.outline.contents

    @property
    def time(self) -> datetime:
        return self.outline.stated_at or self.part.copy.modified_at or _LONG_AGO

    @cached_property
    def rank(self) -> tuple[Any, ...]:
        """Its place in the order in which the files were made."""
        modified_at = self.part.copy.modified_at or _LONG_AGO
        return self.time, not self.has_products, modified_at, self.is_change, sort_key_of_name(self.part.name)

    @cached_property
    def series(self) -> str:
        """Only files of one series can be versions of each other."""
        stem = find_stem(self.part.name)
        return "products" if self.has_products else stem if stem in ("prices", "rests") else "offers"

    @cached_property
    def numbers(self) -> tuple[int, ...]:
        """Of its catalog and its part, as in `import0_1.xml`."""
        match = _NUMBERED.fullmatch(_get_name(self.part.name))
        return tuple(int(number) for number in match.groups() if number) if match else ()

    def replaces(self, other: "ExportFile") -> bool:
        """As to the sorts of rows that both have. So a priced `offers.xml` replaces last month's `prices.xml`."""
        if other.is_change:
            return self.rank > other.rank
        return self.series != other.series and self.time - other.time > EXPORT_TIME

    def repeats(self, keys: set[str]) -> bool:
        return bool(keys) and len(self.outline.keys & keys) * 2 >= min(len(self.outline.keys), len(keys))


def choose_parts(files: Iterable[ExportFile]) -> list[ExportFile]:
    """The whole files that no later one replaces."""
    by_series = defaultdict(list)
    for file in sorted(files, key=lambda file: file.rank, reverse=True):
        by_series[file.series].append(file)
    parts = []
    for series in by_series.values():
        if wholes := [file for file in series if file.is_whole]:
            are_numbered = all(file.numbers for file in wholes)
            parts += _choose_by_numbers(wholes) if are_numbered else _choose_by_rows(series[series.index(wholes[0]) :])
    return parts


def _choose_by_numbers(newest_first: list[ExportFile]) -> list[ExportFile]:
    """Catalogs and their parts are written in order, so one much older than a first is left from a longer export."""
    newest = {file.numbers: file for file in reversed(newest_first) if file.message == newest_first[0].message}
    firsts = {numbers[0]: file for numbers, file in sorted(newest.items(), key=lambda item: item[0], reverse=True)}
    starts = {catalog: max(file.time for each, file in firsts.items() if each <= catalog) for catalog in firsts}
    return [file for numbers, file in newest.items() if starts[numbers[0]] - file.time <= EXPORT_TIME]


def _choose_by_rows(newest_first: list[ExportFile]) -> list[ExportFile]:
    """The list ends before the export in which a file repeats its rows, or at a change to an earlier list."""
    parts: list[ExportFile] = []
    keys: set[str] = set()
    before_pause = None
    for file in newest_first:
        if parts and parts[-1].time - file.time > EXPORT_TIME:
            before_pause = len(parts)
        if file.repeats(keys):
            return parts[:before_pause]
        if file.is_change or file.message != newest_first[0].message:
            break
        if file.is_whole:
            parts.append(file)
            keys |= file.outline.keys
    return parts


def drop_outdated(files: Iterable[ExportFile], parts: Iterable[ExportFile]) -> list[ExportFile]:
    """In order, the files that later parts leave something of. Each says which sorts of its rows those replace."""
    newest = {(content, part.series): part for part in _sort_by_rank(parts) for content in part.outline.contents}
    if all(content != "offers" for content, _ in newest):  # With no names, the prices say which offers there are.
        newest |= {("offers", series): part for (content, series), part in newest.items() if content == "prices"}
    kept = []
    for file in _sort_by_rank(files):
        shared = [(content, part) for (content, _), part in newest.items() if content in file.outline.contents]
        outdated = {content for content, part in shared if part.replaces(file)}
        if not outdated or outdated != {content for content, _ in shared}:
            kept.append(replace(file, part=msgspec.structs.replace(file.part, outdated=tuple(sorted(outdated)))))
    return kept


def _sort_by_rank(files: Iterable[ExportFile]) -> list[ExportFile]:
    return sorted(files, key=lambda file: file.rank)


def sort_parts(parts: Sequence[ExportFile]) -> list[ExportFile]:
    """Products come first. Then the newest series, as of two prices for one key the first stands."""
    times = {part.series: part.time for part in _sort_by_rank(parts)}
    by_name = sorted(parts, key=lambda part: sort_key_of_name(part.part.name))
    return sorted(by_name, key=lambda part: (part.has_products, times[part.series]), reverse=True)
