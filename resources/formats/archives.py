"""The limits on a ZIP archive, which an xlsx or an ods is too."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import PurePath

from resources.formats.content import UnreadableFileError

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
