"""Takes the one file that is wanted out of gzip or ZIP."""

import gzip
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import PurePath
from tempfile import TemporaryFile
from typing import IO

from resources.formats.archives import GIB, check_packing, check_size, explain_damage, list_members
from resources.formats.content import Content, UnreadableFileError, identify

MAX_UNPACKED_BYTES = 4 * GIB

_READ_BYTES = 1024 * 1024
_MAX_NAMES_SHOWN = 20


def unpack(name: str, file: IO[bytes], patterns: Sequence[str], cleanup: ExitStack) -> tuple[str, IO[bytes]]:
    """The name and the content of what is packed, or of the file itself if it is no archive.

    A ZIP's member is the only match of the first of `patterns` that has any. A pattern may have alternatives, as
    in `*.xls|*.csv`. All of it is unpacked before any is read, so that damage shows before a row is stored.
    """
    content = identify(name, file)
    if content not in (Content.GZIP, Content.ZIP):
        return name, file
    packed_size = file.seek(0, 2)
    file.seek(0)
    unpacked = cleanup.enter_context(TemporaryFile())  # noqa: SIM115 - `cleanup` closes it.
    with explain_damage(name), ExitStack() as opened:
        packed: gzip.GzipFile | IO[bytes]
        if content is Content.GZIP:
            packed = opened.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))
        else:
            archive = opened.enter_context(zipfile.ZipFile(file))
            member = _choose_member(name, list_members(name, archive, MAX_UNPACKED_BYTES), patterns)
            name, packed = f"{name}/{member.filename}", opened.enter_context(archive.open(member))
        while chunk := packed.read(_READ_BYTES):
            unpacked.write(chunk)
            check_size(name, unpacked.tell(), MAX_UNPACKED_BYTES)
            check_packing(name, unpacked.tell(), packed_size)
    unpacked.seek(0)
    return name, unpacked


def _choose_member(name: str, members: list[zipfile.ZipInfo], patterns: Sequence[str]) -> zipfile.ZipInfo:
    matches: list[zipfile.ZipInfo] = []
    for pattern in patterns:
        matches = matches or [member for member in members if _is_match(member.filename.lower(), pattern.lower())]
    if len(matches) != 1:
        listed = ", ".join(member.filename for member in (matches or members)[:_MAX_NAMES_SHOWN]) or "nothing"
        problem = "several files that may be meant" if matches else f"no file like {patterns[0]}. It holds"
        raise UnreadableFileError(f"{name} holds {problem}: {listed}. Name one with `member`.")
    return matches[0]


def _is_match(path: str, pattern: str) -> bool:
    return any(fnmatchcase(name, option) for option in pattern.split("|") for name in (path, PurePath(path).name))
