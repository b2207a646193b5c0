"""Drafts a `file` source from the file itself, and reads it as that source would."""

from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any, cast

from ingestion_assets.drafting.address import Address
from ingestion_assets.drafting.blocks import start_block
from ingestion_assets.drafting.documents import draft_json, draft_xml
from ingestion_assets.drafting.draft import Block, Draft, Key, load_draft, write_yaml
from ingestion_assets.drafting.tables import draft_table
from ingestion_assets.drafting.tally import Tally
from resources.errors import IngestError, SupplierError
from resources.files.copies import Copies, Copy
from resources.files.local import LocalTransport
from resources.files.transport import Transport
from resources.formats.archives import PackedFile, choose_members
from resources.formats.content import Content, UnreadableFileError, identify
from resources.http.client import HttpClient
from resources.http.pacing import Budget
from resources.http.recording import Recording
from resources.http.replies import Dialect
from resources.redaction import Secrets
from resources.settings.common import KINDS, Kind
from resources.settings.environment import Environment
from resources.settings.source import Source
from resources.sources.file.connector import build_mapper, build_reader
from resources.sources.file.feeds import detect
from resources.sources.file.parts import Part, Unpacker
from resources.sources.file.readers import Notes
from resources.sources.file.settings import FileSettings
from resources.sources.file.table import MEMBER_PATTERNS
from resources.sources.file.transports import build_transport
from resources.sources.file.versions import VersionFinder
from resources.sources.rest.auth import build_rest_auth
from resources.text import format_first_few

_HEAD_BYTES = 64 * 1024
_MEMBER_PATTERNS = ("import*.xml", MEMBER_PATTERNS[0], "*.xml|*.yml|*.json", "*.txt", "*")
_PARTS = Key("files", "all", "they are parts of one list")


@dataclass(frozen=True)
class Download:
    """The newest file at an address, and the way to the others there."""

    copy: Copy
    copies: Copies
    transport: Transport
    environment: Environment
    secrets: Secrets
    headers: dict[str, str]
    """Of the reply, if it came by HTTP."""

    @property
    def name(self) -> str:
        return self.copy.name


@contextmanager
def download(address: Address, environment: Environment, encoding: str | None) -> Iterator[Download]:
    """As a `file` source would fetch it. Any named format will do, as only those need no `fields`."""
    if "://" not in address.url and not address.url.startswith("${"):
        address = replace(address, url=str(environment.config_path.parent / address.url))
    block = Block([*_start_source(address, encoding), Key("format", "yml"), Key("max_attempts", 2)])
    source = load_draft(environment, address.source, write_yaml(address.source, block))
    settings, credential = source.settings, source.get_credential(next(iter(source.settings.credentials)))
    assert isinstance(settings, FileSettings)
    auth = build_rest_auth(settings, credential, lambda *a, **k: None)
    http = HttpClient(settings, auth=auth, dialect=Dialect(), secrets=credential.secrets, budget=Budget())
    http.recording = recording = Recording()
    with closing(http), TemporaryDirectory() as folder:
        copies = Copies(Path(folder))
        try:
            transport = build_transport(settings, credential, str(settings.url), http)
            copy = copies.refresh(transport, trusts_stamp=False)
            exchanges = recording.redact(credential.secrets)
            if exchanges:  # A server may make the file anew for each request, or allow only a few.
                (link := Path(folder, "sample", PurePath(copy.name).name or "list")).parent.mkdir()
                link.hardlink_to(copies.locate(copy))
                transport = LocalTransport(link.parent, link.name)
            headers = exchanges[-1]["headers"] if exchanges else {}
            yield Download(copy, copies, transport, environment, credential.secrets, headers)
        except IngestError as error:
            error.args = (credential.secrets.conceal(str(error)),)
            raise


def _start_source(address: Address, encoding: str | None) -> Block:
    keys = [Key("connector", "file"), Key("url", address.url), *address.access]
    return Block([*keys, *([Key("encoding", encoding)] if encoding else [])])


def draft_file(draft: Draft, address: Address, sample: Download, encoding: str | None) -> None:
    draft.source += _start_source(address, encoding)
    with closing(Unpacker(sample.copies)) as unpacker:
        members = unpacker.list_members(sample.copy)
        if not members or members[0].path:
            members = choose_members(sample.name, members, _MEMBER_PATTERNS, takes_all=True)
        largest = max(members, key=lambda member: member.size)
        with unpacker.open(Part(sample.copy, largest.path)) as (name, file):
            content = identify(name, file)
            feed = detect(file.read(_HEAD_BYTES)) if content is Content.XML else None
            file.seek(0)
            if feed:
                draft.source.add("format", feed)
            else:
                draft_content = {Content.XML: draft_xml, Content.JSON: draft_json}.get(content, draft_table)
                draft_content(draft, name, file, encoding)
    if draft.is_usable and feed != "commerceml":  # A sweep knows the parts of an export by their names.
        _choose_members(draft, address, sample, members, largest)
        _choose_files(draft, address, sample)
    if feed:
        _choose_kinds(draft, address, sample)
    draft.source.offer("max_file_age_days", 7, "to be told when the supplier stops renewing it")


def tally_file(source: Source, sample: Download) -> Tally:
    settings, tally = cast(FileSettings, source.settings), Tally()
    for kind in source.kinds:
        notes = Notes()
        tally.add(build_mapper(settings, kind), _read_list(settings, kind, sample, notes))
        tally.skipped |= notes.skipped + Counter({"marked as deleted": len(set(notes.deleted_skus))})
    return tally


def _load(block: Block, address: Address, sample: Download) -> Source:
    return load_draft(sample.environment, address.source, write_yaml(address.source, block))


def _build_finder(settings: FileSettings, kind: Kind, sample: Download) -> VersionFinder:
    build = partial(build_reader, settings, kind, None)
    return VersionFinder(settings, kind, {kind: sample.transport}, sample.copies, build)


def _read_list(settings: FileSettings, kind: Kind, sample: Download, notes: Notes) -> Generator[Any, None, None]:
    """The records of the first version that a sweep would read, from all its parts."""
    version = _build_finder(settings, kind, sample).find(trusts_stamps=True)[0]
    reader, notes.has_only_changes = build_reader(settings, kind, None), kind in version.changed_kinds
    with closing(Unpacker(sample.copies)) as unpacker:
        parts, _ = unpacker.resolve(version.parts, reader, settings.get_options(kind))
        yield from unpacker.read(parts, reader, notes)


def _choose_members(
    draft: Draft, address: Address, sample: Download, members: list[PackedFile], largest: PackedFile
) -> None:
    """Those of a ZIP are parts of one list if all have its columns, and their products differ."""
    if len(members) < 2:
        return
    with suppress(SupplierError):
        if tally_file(_load(Block([*draft.source, _PARTS]), address, sample), sample).has_distinct_keys:
            draft.source.insert(2, _PARTS)
            return
    draft.source.insert(2, Key("member", largest.path))
    others = format_first_few([str(member.path) for member in members if member is not largest], ", ")
    draft.doubts.append(
        f"Only {largest.path} is read. These do not go on with it, and need their own sources: {others}."
    )


def _choose_files(draft: Draft, address: Address, sample: Download) -> None:
    """A pattern's matches are versions of one list if they share their products, and else its parts."""
    source = _load(draft.source, address, sample)
    settings, kind = cast(FileSettings, source.settings), source.kinds[0]
    finder = _build_finder(settings, kind, sample)
    version = finder.find(trusts_stamps=True)[0]
    try:
        finder.check_is_whole(version, build_mapper(settings, kind).read_sku)
    except SupplierError:
        question = "The files that match share few products. Are they parts of one list?"
        answer = draft.settle(question, ("yes", "no"), "All are read. If not, set `files: newest`.")
        draft.source.insert(2, Key("files", "newest") if answer == "no" else _PARTS)
    else:
        if finder.passed_over:
            listed = format_first_few([PurePath(name).name for name in finder.passed_over], ", ")
            draft.doubts.append(
                f"Only the newest file is read, and not {listed}. If they are its parts, set `files: all`."
            )


def _choose_kinds(draft: Draft, address: Address, sample: Download) -> None:
    """A feed has both, unless it is a lone part of an export, such as 1C's products without their offers."""
    settings, faults = cast(FileSettings, _load(draft.source, address, sample).settings), {}
    for kind in KINDS:
        try:
            with closing(_read_list(settings, kind, sample, Notes())) as records:
                next(records, None)
        except UnreadableFileError as error:
            faults[kind] = error
    if len(faults) == 1:
        (kind,) = set(KINDS) - set(faults)
        draft.source.add(kind, Block([*start_block(kind), draft.source.pop(1)]))
        draft.doubts += [f"It gets no `{lacking}`. {error}" for lacking, error in faults.items()]
        return
    for kind in KINDS:
        (cron,) = start_block(kind)
        draft.source.offer(kind, {"cron": cron.value}, cron.remark)
