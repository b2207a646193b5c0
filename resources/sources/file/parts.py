"""The parts of a list, each a file or a member of a ZIP, and one pass through them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from hashlib import sha256
from typing import IO, Any

import msgspec

from resources.files.copies import Copies, Copy
from resources.formats import archives
from resources.formats.archives import (
    PackedFile,
    choose_members,
    explain_damage,
    extract,
    open_archive,
)
from resources.sources.file.readers import Notes, PartOpener, Reader
from resources.sources.file.settings import FileOptions


class Part(msgspec.Struct, frozen=True, omit_defaults=True):
    """It is stored in the cursor."""

    copy: Copy
    member: str | None = None
    """Its path in a ZIP. If None, the settings choose the members."""
    is_context: bool = False
    """It only explains the other parts' records, as a 1C classifier does."""

    @property
    def name(self) -> str:
        return f"{self.copy.name}/{self.member}" if self.member else self.copy.name

    @property
    def key(self) -> str:
        return sha256(ascii((self.name, self.copy.digest)).encode()).hexdigest()[:20]


def sort_key_of_name(name: str) -> list[Any]:
    """Puts `2` before `10`."""
    return [(len(piece), piece) if place % 2 else piece for place, piece in enumerate(re.split(r"(\d+)", name.lower()))]


class Unpacker:
    """Opens parts. It keeps the last archive open, as the next part is most often in it."""

    def __init__(self, copies: Copies) -> None:
        self._copies = copies
        self._cleanup = ExitStack()
        self._copy: Copy | None = None
        self._members: dict[str | None, PackedFile] = {}

    def list_members(self, copy: Copy) -> list[PackedFile]:
        """A file that is no ZIP is its own one member."""
        if copy != self._copy:
            self.close()
            with explain_damage(copy.name):
                file = self._cleanup.enter_context(self._copies.locate(copy).open("rb"))
                members = open_archive(copy.name, file, archives.MAX_UNPACKED_BYTES, self._cleanup)
            self._copy, self._members = copy, {member.path: member for member in members}
        return list(self._members.values())

    @contextmanager
    def open(self, part: Part) -> Iterator[tuple[str, IO[bytes]]]:
        self.list_members(part.copy)
        with ExitStack() as cleanup:
            yield part.name, extract(self._members[part.member], cleanup)

    def resolve(self, parts: Sequence[Part], reader: Reader, options: FileOptions) -> tuple[list[Part], list[str]]:
        """The parts with their members chosen, and the names of the other files in their ZIPs."""
        patterns = [options.member] if options.member else reader.member_patterns
        resolved, packed = [], {}
        for part in parts:
            members = self.list_members(part.copy)
            packed[part.copy] = members
            if part.member or (members and members[0].path is None):
                resolved.append(part)
            else:
                chosen = choose_members(part.copy.name, members, patterns, takes_all=options.files == "all")
                chosen.sort(key=lambda member: sort_key_of_name(member.name))
                resolved += [Part(part.copy, member.path, part.is_context) for member in chosen]
        read = {part.name for part in resolved}
        return resolved, [member.name for members in packed.values() for member in members if member.name not in read]

    def read(self, parts: Sequence[Part], reader: Reader, notes: Notes) -> Iterator[Any]:
        """The parts must be resolved."""
        return reader.read_parts([PartOpener(partial(self.open, part), part.is_context) for part in parts], notes)

    def close(self) -> None:
        self._cleanup.close()
        self._copy = None
