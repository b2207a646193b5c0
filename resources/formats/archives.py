"""Takes files out of gzip and ZIP, within limits. An xlsx or an ods is a ZIP too."""

import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from gzip import BadGzipFile
from pathlib import PurePath
from tempfile import TemporaryFile
from typing import IO

from resources.formats.content import Content, UnreadableFileError, identify

GIB = 1024**3
MAX_PACKING_RATIO = 200
MAX_MEMBERS = 10_000


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise UnreadableFileError(f"{name} is over the limit of {limit / GIB:g} GiB, unpacked. Split it.")


def check_packing(name: str, unpacked: int, packed: int) -> None:
    if unpacked > MAX_PACKING_RATIO * packed + GIB // 100:
        raise UnreadableFileError(
            f"{name} unpacks to over {MAX_PACKING_RATIO} times its size. If it really holds data, unpack it first."
        )


def list_members(name: str, archive: zipfile.ZipFile, limit: int) -> list[zipfile.ZipInfo]:
    """Its files, without what an archiver adds. The sizes that it states hold, since zipfile reads no further."""
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    check_size(name, unpacked, limit)
    check_packing(name, unpacked, sum(member.compress_size for member in members))
    if len(members) > MAX_MEMBERS:
        raise UnreadableFileError(f"{name} has over {MAX_MEMBERS:,} files. Unpack it first.")
    if any(member.flag_bits & 1 for member in members):
        raise UnreadableFileError(f"{name} has a password. Unpack it first.")
    return [member for member in members if not _is_litter(member.filename)]


@contextmanager
def explain_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, BadGzipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError) as error:
        raise UnreadableFileError(f"{name} is damaged or cut off ({error}). Get it again.") from None


def _is_litter(member: str) -> bool:
    path = PurePath(member)
    return member.endswith("/") or path.name.startswith(".") or "__MACOSX" in path.parts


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
