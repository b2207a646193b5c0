"""Drafts a `file` source from the file itself, and reads its first records as that source would."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ingestion_assets.drafting.columns import start_block
from ingestion_assets.drafting.documents import draft_json, draft_xml
from ingestion_assets.drafting.draft import Block, Key
from ingestion_assets.drafting.tables import draft_table
from resources.errors import ConfigError, SupplierError
from resources.files.copies import Copies
from resources.files.transport import Location
from resources.formats.archives import unpack
from resources.formats.content import Content, identify
from resources.http.auth import Auth
from resources.http.client import HttpClient
from resources.http.pacing import Budget
from resources.http.recording import Recording
from resources.http.replies import Dialect
from resources.redaction import Secrets
from resources.settings.common import KINDS, Kind
from resources.settings.environment import Environment
from resources.settings.source import Credential, make_identifier
from resources.sources.file.connector import PAGE_RECORDS, build_reader, open_records
from resources.sources.file.feeds import detect
from resources.sources.file.feeds.commerceml import CommerceMlFeed
from resources.sources.file.readers import Notes
from resources.sources.file.settings import FileSettings
from resources.sources.file.table import MEMBER_PATTERNS
from resources.sources.file.transports import build_transport

_EXCHANGE_FILE = re.compile(r"(import|offers)(?=[^/]*$)")
_HEAD_BYTES = 64 * 1024


@dataclass(frozen=True)
class Download:
    name: str
    path: Path
    location: Location
    headers: dict[str, str]
    """Of the reply, if it came by HTTP."""


@contextmanager
def download(url: str, environment: Environment, headers: dict[str, str]) -> Iterator[Download]:
    """A relative path starts at the working folder, as on any command line."""
    try:
        location = Location.parse(url)
    except ValueError as error:
        raise ConfigError(f"FILE_OR_URL {error}.") from None
    url = str(Path(location.path).expanduser().absolute()) if location.is_local else url
    # It is fetched as a `file` source would fetch it. Any named format will do, as only those need no `fields`.
    block = {"connector": "file", "format": "yml", "url": url, "max_attempts": 2}
    settings = FileSettings.model_validate(block, context=environment)
    secrets = {f"header_{number}": text.split()[-1] for number, text in enumerate(headers.values(), 1)}
    credential = Credential("default", {}, Secrets(secrets), "")
    http = HttpClient(settings, auth=Auth(headers), dialect=Dialect(), secrets=credential.secrets, budget=Budget())
    http.recording = recording = Recording()
    with closing(http), TemporaryDirectory() as folder:
        copies = Copies(Path(folder))
        copy = copies.refresh(build_transport(settings, credential, url, http), trusts_stamp=False)
        exchanges = recording.redact(credential.secrets)
        yield Download(copy.name, copies.locate(copy), location, exchanges[-1]["headers"] if exchanges else {})


def draft_file(name: str, url: str, sample: Download, environment: Environment, encoding: str | None) -> Block:
    source = Block([Key("connector", "file")])
    url = _add_address(source, name, url, sample.location, environment.config_path.parent)
    if encoding:
        source.add("encoding", encoding)
    with ExitStack() as cleanup:
        packed = cleanup.enter_context(sample.path.open("rb"))
        patterns = ("import*.xml", MEMBER_PATTERNS[0], "*.xml|*.yml|*.json", "*.txt", "*")
        file_name, file = unpack(sample.name, packed, patterns, cleanup)
        content = identify(file_name, file)
        feed = detect(file.read(_HEAD_BYTES)) if content is Content.XML else None
        file.seek(0)
        if feed:
            _draft_feed(source, feed, url, environment.config_path.parent, encoding)
        else:
            draft = {Content.XML: draft_xml, Content.JSON: draft_json}.get(content, draft_table)
            draft(source, file_name, file, encoding)
    source.offer("max_file_age_days", 7, "to be told when the supplier stops renewing it")
    return source


def read_first_records(settings: FileSettings, kind: Kind, sample: Download, config_folder: Path) -> list[Any]:
    """From the sample, unless the kind has a file of its own beside it."""
    options, reader = settings.get_options(kind), build_reader(settings, kind, None)
    path = config_folder / str(options.url) if settings.get_block(kind).url else sample.path
    with ExitStack() as cleanup:
        records = open_records(sample.name, path, reader, options.member, Notes(), cleanup)
        return list(islice(records, PAGE_RECORDS))


def _add_address(source: Block, name: str, url: str, location: Location, config_folder: Path) -> str:
    """A password stays out of the config."""
    if location.is_local:
        path = Path(os.path.normpath(Path(location.path).expanduser().absolute()))
        url = f"./{path.relative_to(config_folder)}" if path.is_relative_to(config_folder) else str(path)
    elif location.login:
        url = re.sub(r"://[^/]*@", "://", url, count=1)
    source.add("url", url, 'if it holds a key, write that as "${NAME}" and put it in .env' if "?" in url else "")
    if location.login:
        variable = f"{make_identifier(name).upper()}_PASSWORD"
        account = {"login": location.login} | ({"password": f"${{{variable}}}"} if location.password else {})
        source.add("credentials", {"main": account}, f"put {variable} in .env" if location.password else "")
    return url


def _draft_feed(source: Block, feed: str, url: str, config_folder: Path, encoding: str | None) -> None:
    """A CommerceML exchange is two files, `import` and `offers`. If both are there, each kind gets its own."""
    source.add("format", feed)
    products, offers = _EXCHANGE_FILE.sub("import", url), _EXCHANGE_FILE.sub("offers", url)
    paths = [config_folder / products, config_folder / offers]
    if feed != "commerceml" or products == offers or not all(map(Path.is_file, paths)):
        for kind in KINDS:
            (cron,) = start_block(kind)
            source.offer(kind, {"cron": cron.value}, cron.remark)
        return
    catalog = Key("url", products)
    if not _describes_variants(paths[0], encoding) and _describes_variants(paths[1], encoding):
        remedy = "" if url == offers else ". Give that file here too, or those prices will have no product"
        remark = f"only the offers' file has the variants, product#variant, that the prices are for{remedy}"
        catalog = Key("url", url, remark)
    source[:] = [key for key in source if key.name != "url"]
    source.add("catalog", Block([*start_block("catalog"), catalog]))
    source.add("commerce", Block([*start_block("commerce"), Key("url", offers)]))


def _describes_variants(path: Path, encoding: str | None) -> bool:
    """Judged by its first records. An unreadable file gives False, and the preview then names its fault."""
    with suppress(SupplierError), path.open("rb") as file:
        records = islice(CommerceMlFeed("catalog", encoding, None).read(path.name, file, Notes()), PAGE_RECORDS)
        return any("#" in (CommerceMlFeed.read_sku(record) or "") and record.get("Наименование") for record in records)
    return False
