"""Which files a sweep reads: the newest whole list, in all its parts, and then each later file of changes.

Each of those is a version, and has a sweep of its own. `Progress` says which have had theirs.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from hashlib import sha256
from itertools import islice
from typing import Any

import msgspec

from resources.errors import BadRecordError, SupplierError, SupplierUnavailableError
from resources.files.copies import Copies, Copy
from resources.files.transport import Entry, Transport, sort_by_age
from resources.formats.archives import choose_members
from resources.formats.dates import find_earliest
from resources.formats.xml import find_root
from resources.settings.common import Kind
from resources.sources.file.exports import (
    EXPORT_TIME,
    ExportFile,
    choose_parts,
    drop_outdated,
    find_stem,
    is_named_as_part,
    list_siblings,
    sort_parts,
)
from resources.sources.file.feeds import Feed
from resources.sources.file.feeds.feed import FORMAT_BY_ROOT
from resources.sources.file.parts import Part, Unpacker, differ_by_day, sort_key_of_name
from resources.sources.file.readers import Notes, Reader
from resources.sources.file.settings import FileSettings

MAX_FILES = 10_000

_SKUS_AT_A_TIME = 1000
_HEAD_BYTES = 64 * 1024
_ENTITY_BY_CONTENT = {"products": "product", "offers": "product", "prices": "price", "stock": "stock"}


@dataclass(frozen=True)
class Version:
    file: Copy
    """It stands for all the parts. With one copy, it is that copy."""
    parts: list[Part]
    changed_kinds: Sequence[Kind] = ()
    """Those for which it is known to be no whole list."""
    is_change: bool = False
    contents: dict[str, frozenset[str]] = field(default_factory=dict)
    """By the key of each part, the sorts of its rows that no later file replaces. Only an export has these."""

    def list_contents(self, keys: Iterable[str]) -> set[str]:
        return {content for key in keys for content in self.contents.get(key, ())}

    @classmethod
    def of(cls, parts: list[Part]) -> "Version":
        """It is as old as its oldest part."""
        own = [part.copy for part in parts if not part.is_context]
        digests = {part.copy.digest for part in parts}
        digest = own[0].digest if len(digests) == 1 else _join_digests(sorted(digests))
        return cls(Copy(own[0].name, digest, find_earliest(*(copy.modified_at for copy in own))), parts)

    @property
    def keys(self) -> list[str]:
        return [part.key for part in self.parts if not part.is_context]


class Progress(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a completed sweep leaves for the next."""

    applied: dict[str, datetime | None] | None = None
    """By the key of each part that has been read, when a dated price in it next begins or ends."""
    last_change: str | None = None
    """The key of the file of changes that was applied last, if no whole list has been read since."""
    amended: list[str] = []
    """The sorts of rows that files of changes may have changed since a part of the whole list last brought them."""
    declarations: dict[str, dict[str, Any]] = {}
    contents: list[str] = []
    """These two are as in `Notes`."""
    last_digest: str | None = None
    """Of the last file, which is all that an earlier release kept."""


class Reading(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one sweep reads. It is stored in the cursor, so that a later run reads the same bytes in the same way."""

    parts: list[Part]
    now: datetime
    since: datetime | None = None
    """These two are as in `Clock`."""
    changed_kinds: Sequence[Kind] = ()
    earlier: dict[str, datetime | None] = {}
    """What stays of `Progress.applied`."""
    last_change: str | None = None
    has_more: bool = False
    """Whether files of changes wait behind it."""
    elsewhere: list[str] = []
    """The members of its ZIP that other versions have."""
    passed_over: int = 0
    passed_over_names: list[str] = []
    """The first few of the files that `url` matches and no version has."""
    amended: list[str] = []
    """What `Progress.amended` becomes."""
    kept_entities: list[str] = []
    keeps_variants: bool = False
    """These two are as in `SweptFile`."""


def choose_next(
    versions: Sequence[Version], progress: Progress, watermark: str | None, now: datetime
) -> tuple[Version, Reading]:
    """The first version that is new, or has a date that has passed. If it need not be read, the reading has no parts.

    Every version after it is then applied again, so that one which comes late cannot undo them.
    """
    applied = progress.applied
    if applied is None:  # An earlier release may have read less of a file. But to go back would undo its changes.
        digests = [version.file.digest if version.is_change else "" for version in versions]
        read = versions[: digests.index(progress.last_digest) + 1] if progress.last_digest in digests else []
        applied, watermark = dict.fromkeys(key for each in read for key in each.keys), watermark if read else None
    for place, version in enumerate(versions):
        is_new = any(key not in applied for key in version.keys)
        due_at = find_earliest(*(applied.get(key) for key in version.keys))
        is_due, has_more = bool(due_at and due_at <= now), place + 1 < len(versions)
        if is_new or is_due:
            break
    # To read it all again would undo changes, whose files may be gone.
    is_overlaid = not is_new and (has_more or progress.last_change not in (None, *version.keys))
    is_same = version.file.digest == watermark and not (is_new and any(applied.values()))
    is_same = is_same or (not is_new and progress.last_change in version.keys)
    last_change = progress.last_change if is_overlaid else version.keys[0] if version.is_change else None
    earlier = {key: applied.get(key) for each in versions[: place + 1] for key in each.keys}
    parts = [] if not is_due and (is_same or is_overlaid) else version.parts
    since = due_at if is_overlaid else None
    reading = Reading(parts, now, since, version.changed_kinds, earlier, last_change, has_more)
    if version.is_change:
        amended = {*progress.amended, *version.list_contents(version.keys), "offers", "prices", "stock"}
    elif is_new and any(key in applied for key in version.keys):
        return version, _keep_changes(reading, versions, progress)
    else:
        amended = set(progress.amended if since or not parts else ())
    return version, msgspec.structs.replace(reading, amended=sorted(amended))


def _keep_changes(reading: Reading, versions: Sequence[Version], progress: Progress) -> Reading:
    """Only some parts of the whole list are new, such as `rests.xml`. The others must not take back the changes."""
    (whole, *changes), applied = versions, progress.applied or {}
    renewed = whole.list_contents(key for key in whole.keys if key not in applied)
    others = {
        content for each in versions for content in each.list_contents(key for key in each.keys if key in applied)
    }
    amended = set(progress.amended) - renewed
    # Beside a catalog, offers make no products but variants.
    ignored = {"offers"} if "products" in renewed else set()
    kept = {_ENTITY_BY_CONTENT[content] for content in (amended & (others | {"offers"})) - ignored}
    has_variants = "offers" in amended and "variants" in {*amended, *progress.contents}
    amended = amended | {"variants"} if has_variants else amended - {"variants"}
    earlier = dict(reading.earlier)
    for change in changes:
        entities = {_ENTITY_BY_CONTENT[content] for content in change.list_contents(change.keys) - ignored}
        if not (entities <= kept and change.keys[0] in applied):
            break
        earlier[change.keys[0]] = applied[change.keys[0]]
    return msgspec.structs.replace(
        reading,
        earlier=earlier,
        last_change=progress.last_change if kept else None,
        amended=sorted(amended),
        kept_entities=sorted(kept),
        keeps_variants=has_variants,
    )


def list_entries(settings: FileSettings, kind: Kind, transport: Transport) -> list[Entry]:
    """Every file that a sweep of the kind considers at its own `url`, from the oldest."""
    matches = transport.list_matches()
    return sort_by_age(matches + list_siblings(transport, matches)) if settings.joins_exports(kind) else matches


class VersionFinder:
    """Fetches the files that may matter, and sorts them into versions."""

    def __init__(
        self,
        settings: FileSettings,
        kind: Kind,
        transports: dict[Kind, Transport],
        copies: Copies,
        build_reader: Callable[[], Reader],
    ) -> None:
        """`transports` has the other kind's too if that reads the rest of a 1C export."""
        self._settings = settings
        self._kind = kind
        self._kinds: list[Kind] = ["catalog", "commerce"] if settings.has_twins else [kind]
        self._options = settings.get_options(kind)
        self._transports = transports
        self._copies = copies
        self._build_reader = build_reader
        self._unpacker = Unpacker(copies)
        self._is_listing_refused = False
        self._rival: Part | None = None
        """A whole file that is taken for the version before the newest."""
        self.passed_over: list[str] = []

    def find(self, *, trusts_stamps: bool) -> list[Version]:
        """With `trusts_stamps`, a file that the server calls unchanged is not downloaded."""
        self._rival, self.passed_over = None, []
        reader = self._build_reader()
        has_one_member = len({self._settings.get_options(kind).member for kind in self._kinds}) == 1
        with closing(self._unpacker), self._copies.refreshing(trusts_stamps=trusts_stamps):
            if isinstance(reader, Feed) and reader.has_files_of_changes and has_one_member:
                return self._find_in_export(reader)
            return [self._find_whole_list()]

    def check_is_whole(self, version: Version, read_sku: Callable[[Any], Any]) -> None:
        """Unless `files` or their names say so, the newest file must prove to be a version of the one before it."""
        rival, place = self._rival, self._settings.find_location(self._kind)
        if not rival or version.is_change or differ_by_day(version.file.name, rival.name):
            return
        if (
            rival.copy.digest == version.file.digest
            or (share := self._compare(version.parts[-1], rival, read_sku)) is None
        ):
            return
        if share < 0.5:
            raise SupplierError(
                f"{version.file.name} and {rival.name} both match `url`, but they share {'few' if share else 'no'} "
                "SKUs. Set `files: all` if they are parts of one list, or `files: newest` if only the newest counts."
            )
        if place and place.is_mail:  # Neither is the newer. They may be for retail and for dealers.
            raise SupplierError(
                f"{version.file.name} and {rival.name} came in one message, and list the same SKUs. "
                "Name the one to read in `mail.attachment`."
            )

    def _compare(self, one: Part, other: Part, read_sku: Callable[[Any], Any]) -> float | None:
        """What share of the shorter's SKUs both have. It stops at a half. None if either has no SKUs."""
        with closing(self._read_skus(one, read_sku)) as ones, closing(self._read_skus(other, read_sku)) as others:
            first, second, step, share = set[str](), set[str](), _SKUS_AT_A_TIME, 0.0
            while share < 0.5 and any(more := [list(islice(skus, step)) for skus in (ones, others)]):
                first, second, step = first.union(more[0]), second.union(more[1]), step * 2
                if not (first and second):
                    break
                share = len(first & second) / min(len(first), len(second))
        return share if first and second else None

    def _read_skus(self, part: Part, read_sku: Callable[[Any], Any]) -> Generator[str, None, None]:
        """A file that cannot be read has none. If it is the newest, its sweep says why."""
        reader = self._build_reader()
        with closing(Unpacker(self._copies)) as unpacker, suppress(SupplierError):
            for record in unpacker.read(unpacker.resolve([part], reader, self._options)[0], reader, Notes()):
                with suppress(BadRecordError):
                    if isinstance(record, dict) and (sku := read_sku(record)) is not None:
                        yield str(sku).strip()

    def _find_whole_list(self) -> Version:
        transport, files = self._transports[self._kind], self._options.files
        with transport.connect():
            entries = _check_count(transport.list_matches())
            current = [entry for entry in entries if self._find_message(entry) == self._find_message(entries[-1])]
            wanted = current if files == "all" else current[-1 if files else -2 :]
            parts = [Part(self._copies.fetch(transport, entry)) for entry in wanted]
        if files == "all":
            return Version.of(sorted(parts, key=lambda part: sort_key_of_name(part.name)))
        self._rival = parts[0] if len(parts) > 1 else None
        self.passed_over = [entry.path for entry in reversed(current[:-1])]
        return Version.of(parts[-1:])

    def _find_message(self, entry: Entry, kind: Kind | None = None) -> str | None:
        location = self._settings.find_location(kind or self._kind)
        return entry.path.partition("/")[0] if location and location.is_mail else None

    def _find_in_export(self, feed: Feed) -> list[Version]:
        files = self._outline_own(feed)
        if isinstance(files, Part):
            return [Version.of([files])]
        passed_over = list(self.passed_over)
        files += self._outline_other_kinds(feed, {file.part.copy.digest for file in files})
        parts = self._choose_parts(files)
        changes = drop_outdated((file for file in files if file.is_change), parts)
        contexts = sorted((file for file in files if not file.outline.contents), key=lambda file: file.rank)
        if parts or changes:
            contexts = [file for file in contexts if file.outline.has_declarations]
        current = {file.part.key for file in (*parts, *changes, *contexts)}
        self.passed_over = [file.part.name for file in files if file.part.key not in current] + passed_over
        if self._kinds == ["commerce"]:  # Of products it needs only their rates of VAT.
            described = [f for f in parts + changes if f.outline.contents == {"products"} or f.part.is_context]
            parts, changes = ([file for file in some if file not in described] for some in (parts, changes))
            contexts += described
        elif self._kinds == ["catalog"] and any("offers" in file.outline.contents for file in parts):
            parts = [file for file in parts if file.outline.contents & {"products", "offers"}]
        if not (parts or changes):  # The reader says what they lack.
            return [Version.of([Part(file.part.copy, file.part.member) for file in contexts])]
        return _list_versions(sort_parts(parts), changes, contexts)

    def _choose_parts(self, files: list[ExportFile]) -> list[ExportFile]:
        wholes = sorted((file for file in files if file.is_whole), key=lambda file: file.rank)
        current = [file for file in wholes if file.message == wholes[-1].message]
        if self._options.files == "all":
            return current
        if self._settings.format == "commerceml":
            of_newest = [file for file in wholes if file.part.copy == wholes[-1].part.copy]
            parts = choose_parts(files) if self._options.files is None else _choose_newest(wholes, of_newest)
            return drop_outdated(parts, parts)
        if len(current) > 1 and current[-1].part.copy == current[-2].part.copy:
            self._unpacker.resolve([Part(current[-1].part.copy)], self._build_reader(), self._options)  # It raises.
        self._rival = current[-2].part if len(current) > 1 and not self._options.files else None
        return wholes[-1:]

    def _outline_own(self, feed: Feed) -> list[ExportFile] | Part:
        """A lone file needs no outline."""
        transport, is_listing = self._transports[self._kind], False
        try:
            with transport.connect():
                entries = matches = transport.list_matches()
                if self._settings.joins_exports(self._kind) and not self._is_listing_refused:
                    is_listing = True
                    entries, is_listing = sort_by_age(matches + list_siblings(transport, matches)), False
                if len(entries) == len(self._transports) == 1:
                    parts = self._list_parts(self._copies.fetch(transport, entries[0]), feed, self._kind)
                    if len(parts) == 1:
                        return parts[0]
                return self._outline(_check_count(entries), matches[-1], feed, self._kind)
        except SupplierError as error:
            if not is_listing or isinstance(error, SupplierUnavailableError):
                raise
        self._is_listing_refused = True  # An account may be allowed to read one file, and not to list its folder.
        return self._outline_own(feed)

    def _outline_other_kinds(self, feed: Feed, known: set[str]) -> list[ExportFile]:
        """Products for commerce, and offers for the catalog. That kind's own sweep reports a lasting fault."""
        files = []
        for kind in self._transports.keys() - {self._kind}:
            try:
                with self._transports[kind].connect():
                    files = self._outline(_check_count(self._transports[kind].list_matches()), None, feed, kind)
            except SupplierUnavailableError:
                raise
            except SupplierError:
                continue
        is_commerce = self._kind == "commerce"
        return [
            replace(file, part=Part(file.part.copy, file.part.member, is_context=is_commerce))
            for file in files
            if file.part.copy.digest not in known and (file.has_products == is_commerce or not file.outline.contents)
        ]

    def _outline(self, entries: list[Entry], required: Entry | None, feed: Feed, kind: Kind) -> list[ExportFile]:
        """From the newest, until the export before the last. The `required` file must be of the format."""
        files: list[ExportFile] = []
        keys: dict[str, set[str]] = defaultdict(set)
        ends: dict[str, datetime | None] = {}
        """By stem, the time of a whole file before which all is out of date."""
        for entry in reversed(entries):
            stem = find_stem(entry.path)
            if (end := ends.get(stem)) and entry.modified_at and end - entry.modified_at > EXPORT_TIME:
                self.passed_over.append(entry.path)
                continue
            copy = self._copies.fetch(self._transports[kind], entry, "" if kind == self._kind else kind)
            try:
                found = list(self._outline_copy(copy, feed, kind, is_required=entry == required))
            except SupplierError:
                if not keys[stem] or is_named_as_part(entry.path) or self._options.files == "all":
                    raise
                found = []  # A later whole file has replaced it.
            wholes = [file for file in found if file.is_whole]
            if self._options.files != "all" and any(self._options.files or file.repeats(keys[stem]) for file in wholes):
                ends.setdefault(stem, entry.modified_at)
            keys[stem].update(*(file.outline.keys for file in wholes))
            files += [replace(file, message=self._find_message(entry, kind)) for file in found]
            self.passed_over += [] if found else [entry.path]
        return files

    def _outline_copy(self, copy: Copy, feed: Feed, kind: Kind, *, is_required: bool) -> Iterator[ExportFile]:
        parts = self._list_parts(copy, feed, kind)
        for part in parts:
            with self._unpacker.open(part) as (name, file):
                root = find_root(file.read(_HEAD_BYTES))
                is_last_hope, is_required = is_required and part is parts[-1], is_required and not _is_of(feed, root)
                if root is None or _is_of(feed, root) or is_last_hope:
                    file.seek(0)
                    yield ExportFile(part, feed.outline(name, file))

    def _list_parts(self, copy: Copy, feed: Feed, kind: Kind) -> list[Part]:
        members, member = self._unpacker.list_members(copy), self._settings.get_options(kind).member
        if not members or members[0].path:
            members = choose_members(copy.name, members, [member] if member else feed.any_members, takes_all=True)
        return [Part(copy, member.path) for member in members]


def _is_of(feed: Feed, root: str | None) -> bool:
    return FORMAT_BY_ROOT.get(root or "") == feed.name


def _choose_newest(wholes: list[ExportFile], of_newest: list[ExportFile]) -> list[ExportFile]:
    """The newest file or ZIP, and the newest of each series that it lacks."""
    lacking = {file.series: file for file in wholes if all(file.series != part.series for part in of_newest)}
    return [*of_newest, *lacking.values()]


def _list_versions(parts: list[ExportFile], changes: list[ExportFile], contexts: list[ExportFile]) -> list[Version]:
    """A file that only declares goes with the first version that follows it. Later ones find that in `Progress`."""

    def join(own: list[ExportFile], explaining: list[ExportFile]) -> list[Part]:
        return [Part(file.part.copy, file.part.member, is_context=True) for file in explaining] + [
            msgspec.structs.replace(file.part, is_context=False) for file in own
        ]

    def list_contents(own: list[ExportFile]) -> dict[str, frozenset[str]]:
        return {file.part.key: file.outline.contents - set(file.part.outdated) for file in own}

    versions = []
    if parts:
        end = max(file.time for file in parts)
        first = [file for file in contexts if file.time <= end or file.is_whole or not changes]
        contexts = [file for file in contexts if file not in first]
        version = Version.of(join(parts, first + [file for file in changes if file.has_products and file.time <= end]))
        has, follows = ({content for file in some for content in file.outline.contents} for some in (parts, changes))
        needs: dict[Kind, set[str]] = {"catalog": {"products"}, "commerce": {"prices", "stock"}}
        changed_kinds = [kind for kind in needs if needs[kind] & (follows - has)]
        versions.append(replace(version, changed_kinds=changed_kinds, contents=list_contents(parts)))
    for change in changes:
        first = [file for file in contexts if file.time <= change.time or change is changes[-1]]
        contexts = [file for file in contexts if file not in first]
        version = Version(change.part.copy, join([change], first), ["catalog", "commerce"], is_change=True)
        versions.append(replace(version, contents=list_contents([change])))
    # Versions from one ZIP must not pass for each other.
    uses = Counter(version.file.digest for version in versions)
    return [
        replace(version, file=msgspec.structs.replace(version.file, digest=_join_digests(version.keys)))
        if uses[version.file.digest] > 1 and version.parts[-1].member
        else version
        for version in versions
    ]


def _join_digests(digests: Sequence[str]) -> str:
    return sha256("".join(digests).encode()).hexdigest()


def _check_count(entries: list[Entry]) -> list[Entry]:
    if len(entries) > MAX_FILES:
        raise SupplierError(f"`url` matches more than the limit of {MAX_FILES:,} files. Remove the old ones.")
    return entries
