"""Tells which local files have finished arriving."""

from contextlib import suppress
from pathlib import Path

from resources.config.loaded import Config
from resources.files.local import LocalTransport, has_settled, identify_state, keep_closed
from resources.settings.source import Partition
from resources.sources.file.settings import FileSettings


def list_watched(config: Config) -> dict[Partition, tuple[LocalTransport, float]]:
    """The partitions whose file is on this machine, each with the seconds for which it must stand still."""
    watched = {}
    for partition in config.partitions:
        settings = config.sources[partition.source].settings
        if partition != config.list_twins(partition)[0]:  # Its twin's run sweeps it.
            continue
        if isinstance(settings, FileSettings) and (place := settings.find_location(partition.kind)) and place.is_local:
            watched[partition] = (LocalTransport(settings.locate("."), place.path), settings.settle_seconds)
    return watched


def find_arrivals(config: Config, known: dict[Partition, str]) -> dict[Partition, str]:
    """The partitions whose newest file is whole and is not in its `known` state, each with its state."""
    settled: dict[Partition, tuple[Path, str]] = {}
    for partition, (transport, seconds) in list_watched(config).items():
        with suppress(OSError):
            if (path := transport.find_newest()) and has_settled(path, seconds):
                state = ascii((str(path), *identify_state(path.stat())))
                if state != known.get(partition):
                    settled[partition] = (path, state)
    closed = keep_closed([path for path, _ in settled.values()])
    return {partition: state for partition, (path, state) in settled.items() if path in closed}
