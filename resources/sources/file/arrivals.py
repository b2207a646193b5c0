"""Tells whether a watched source has a new file, without fetching it."""

from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from resources.errors import SupplierError
from resources.files.local import LocalTransport, identify_state
from resources.settings.common import Kind
from resources.settings.source import Partition, Source
from resources.sources.file.settings import FileSettings
from resources.sources.file.transports import build_mail_transport
from resources.sources.file.versions import list_entries


class Arrival(NamedTuple):
    state: str
    """It changes whenever there is something new to read. It is stored."""
    at: datetime
    paths: tuple[Path, ...] = ()
    """Its files on this machine, which may still be being written."""


def find_poll_seconds(source: Source, kind: Kind) -> float | None:
    """The least time between two looks: 0 for a local file, and None for one that is not watched."""
    if not isinstance(source.settings, FileSettings) or not (place := source.settings.find_location(kind)):
        return None
    mail = source.settings.get_options(kind).mail
    return mail.poll_seconds if mail and place.is_mail else 0 if place.is_local else None


def look(source: Source, partition: Partition) -> Arrival | None:
    """None if nothing is there, or the source is not watched."""
    settings = source.settings
    if not isinstance(settings, FileSettings) or not (place := settings.find_location(partition.kind)):
        return None
    if place.is_mail:
        mailbox = build_mail_transport(settings, source.get_credential(partition.credential), partition.kind)
        with mailbox.connect():
            newest = mailbox.find_newest()
        if newest and newest.modified_at:
            return Arrival(sha256(newest.path.encode()).hexdigest(), newest.modified_at)
    if place.is_local:
        with suppress(SupplierError):  # No file matches.
            entries = list_entries(settings, partition.kind, LocalTransport(settings.locate("."), place.path))
            return _look_at([Path(entry.path) for entry in entries])
    return None


def _look_at(paths: list[Path]) -> Arrival | None:
    found = {}
    for path in paths:
        with suppress(FileNotFoundError):
            found[path] = path.stat()
    if not found:
        return None
    states = sorted((path.name, *identify_state(status)) for path, status in found.items())
    changed_at = datetime.fromtimestamp(max(status.st_ctime for status in found.values()), UTC)
    return Arrival(sha256(ascii(states).encode()).hexdigest(), changed_at, tuple(found))
