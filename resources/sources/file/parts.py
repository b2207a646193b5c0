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

_DAY, _MONTH = "(?:[0-2][0-9]|3[01])", "(?:0[1-9]|1[0-2])"
_DAY_IN_NAME = re.compile(
    rf"(?<!\d)(?P<day>20\d\d[-_.]?{_MONTH}(?:[-_.]?{_DAY})?|{_DAY}[-_.]?{_MONTH}[-_.]?20\d\d|{_DAY}\.{_MONTH}(?:\.\d\d)?)"
    r"(?:[-_ T]?\d\d(?:[-_.:]?\d\d){1,2})?(?!\d)(?=[^/]*$)"
)


class Part(msgspec.Struct, frozen=True, omit_defaults=True):
    """It is stored in the cursor."""

    copy: Copy
    member: str | None = None
    """Its path in a ZIP. If None, the settings choose the members."""
    is_context: bool = False
    """It only explains the other parts' records, as a 1C classifier does."""
    outdated: tuple[str, ...] = ()
    """The sorts of its rows, such as `prices`, that a later file has replaced."""

    @property
    def name(self) -> str:
        return f"{self.copy.name}/{self.member}" if self.member else self.copy.name

    @property
    def key(self) -> str:
        """The same attachment in a later message is a new file. Elsewhere, a file's time may change for no reason."""
        sent_at = self.copy.modified_at if self.name.startswith(("imap://", "imaps://")) else None
        identity = (self.name, self.copy.digest, *([sent_at.timestamp()] if sent_at else []))
        return sha256(ascii(identity).encode()).hexdigest()[:20]


def differ_by_day(name: str, other: str) -> bool:
    """Whether the names are the same but for their dates, as those of one list's versions are."""
    one, two = _DAY_IN_NAME.search(name), _DAY_IN_NAME.search(other)
    return bool(one and two and one["day"] != two["day"] and name.replace(one[0], "") == other.replace(two[0], ""))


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
        openers = [PartOpener(partial(self.open, part), part.is_context, part.outdated, part.key) for part in parts]
        return reader.read_parts(openers, notes)

    def close(self) -> None:
        self._cleanup.close()
        self._copy = None
