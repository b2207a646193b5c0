"""Takes files out of gzip and ZIP, within limits. An xlsx or an ods is a ZIP too."""

import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from functools import partial
from pathlib import PurePath
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from resources.formats.content import Content, UnreadableFileError, identify

GIB = 1024**3
MAX_UNPACKED_BYTES = 4 * GIB

_MAX_PACKING_RATIO = 200
_MAX_MEMBERS = 10_000
_READ_BYTES = 1024 * 1024
_MAX_NAMES_SHOWN = 20


class PackedFile(NamedTuple):
    name: str
    """For messages, such as `prices.zip/list.csv`."""
    path: str | None
    """Within a ZIP. None for the content of a gzip, and for a file that is no archive."""
    size: int
    open: Callable[[], IO[bytes]]


def open_archive(name: str, file: IO[bytes], limit: int, cleanup: ExitStack) -> list[PackedFile]:
    """The files in a ZIP or a gzip, or else the file itself. Read them under `explain_damage`."""
    content = identify(name, file)
    if content is Content.ZIP:
        archive = cleanup.enter_context(zipfile.ZipFile(file))
        return [
            PackedFile(f"{name}/{member.filename}", member.filename, member.file_size, partial(archive.open, member))
            for member in list_members(name, archive, limit)
        ]
    size = file.seek(0, 2)
    file.seek(0)
    if content is Content.GZIP:  # It does not state its size, so it is unpacked to be measured.
        file, size = _copy(name, gzip.GzipFile(fileobj=file, mode="rb"), size, limit, cleanup)
    return [PackedFile(name, None, size, lambda: file)]


def unpack(name: str, file: IO[bytes], patterns: Sequence[str], cleanup: ExitStack) -> tuple[str, IO[bytes]]:
    """The name and the content of the one file that is meant."""
    with explain_damage(name):
        members = open_archive(name, file, MAX_UNPACKED_BYTES, cleanup)
    (member,) = members if members and members[0].path is None else choose_members(name, members, patterns)
    return member.name, extract(member, cleanup)


def extract(member: PackedFile, cleanup: ExitStack) -> IO[bytes]:
    """At its start. A member of a ZIP is unpacked whole, so that damage shows at once."""
    with explain_damage(member.name):
        file = member.open()
        if member.path is not None:
            file, _ = _copy(member.name, file, member.size, MAX_UNPACKED_BYTES, cleanup)
    file.seek(0)
    return file


def choose_members(
    name: str, members: list[PackedFile], patterns: Sequence[str], *, takes_all: bool = False
) -> list[PackedFile]:
    """The matches of the first of `patterns` that has any. A pattern may have alternatives, as in `*.xls|*.csv`."""
    matches: list[PackedFile] = []
    for pattern in patterns:
        matches = matches or [member for member in members if _is_match(str(member.path).lower(), pattern.lower())]
    if not matches or (len(matches) > 1 and not takes_all):
        listed = ", ".join(str(member.path) for member in (matches or members)[:_MAX_NAMES_SHOWN]) or "nothing"
        problem = "several files that may be meant" if matches else f"no file like {patterns[0]}. It holds"
        more = ", or set `files: all` if they are parts of one list" if matches else ""
        raise UnreadableFileError(f"{name} holds {problem}: {listed}. Name one with `member`{more}.")
    return matches


def list_members(name: str, archive: zipfile.ZipFile, limit: int) -> list[zipfile.ZipInfo]:
    """Its files, without what an archiver adds. The sizes that it states hold, since zipfile reads no further."""
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    check_size(name, unpacked, limit)
    _check_packing(name, unpacked, sum(member.compress_size for member in members))
    if len(members) > _MAX_MEMBERS:
        raise UnreadableFileError(f"{name} has over {_MAX_MEMBERS:,} files. Unpack it first.")
    if any(member.flag_bits & 1 for member in members):
        raise UnreadableFileError(f"{name} has a password. Unpack it first.")
    return [member for member in members if not _is_litter(member.filename)]


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise UnreadableFileError(f"{name} is over the limit of {limit / GIB:g} GiB, unpacked. Split it.")


@contextmanager
def explain_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError) as error:
        raise UnreadableFileError(f"{name} is damaged or cut off ({error}). Get it again.") from None


def _copy(
    name: str, packed: gzip.GzipFile | IO[bytes], packed_size: int, limit: int, cleanup: ExitStack
) -> tuple[IO[bytes], int]:
    """To a temporary file. Returns that, at its start, and its size."""
    copy, size = cleanup.enter_context(TemporaryFile()), 0  # noqa: SIM115 - `cleanup` closes it.
    with packed:
        while chunk := packed.read(_READ_BYTES):
            size += copy.write(chunk)
            check_size(name, size, limit)
            _check_packing(name, size, packed_size)
    copy.seek(0)
    return copy, size


def _check_packing(name: str, unpacked: int, packed: int) -> None:
    if unpacked > _MAX_PACKING_RATIO * packed + GIB // 100:
        raise UnreadableFileError(
            f"{name} unpacks to over {_MAX_PACKING_RATIO} times its size. If it really holds data, unpack it first."
        )


def _is_litter(member: str) -> bool:
    path = PurePath(member)
    return member.endswith("/") or path.name.startswith(".") or "__MACOSX" in path.parts


def _is_match(path: str, pattern: str) -> bool:
    return any(fnmatchcase(name, option) for option in pattern.split("|") for name in (path, PurePath(path).name))
