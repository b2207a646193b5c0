"""Notes what makes a sweep due, besides its cron: a file that has arrived, or a run that asks for it.

Nothing here marks work as done. `status` compares these notes with the last completed sweep.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from sqlalchemy import Engine

from ingestion_assets.runs.failures import (
    Account,
    clear_failures,
    find_rejected,
    name_poll,
    note_failure,
    read_failures,
)
from ingestion_assets.sweeps.status import Reason, read_statuses
from ingestion_assets.sweeps.summary import make_safe
from resources.config.loader import Config
from resources.cursors.store import PartitionLock, register_partition
from resources.database.queries import query
from resources.errors import ConfigError, SupplierUnavailableError, is_rejection
from resources.files.local import keep_closed
from resources.redaction import explain_error
from resources.settings.source import Partition, Source
from resources.sources.file.arrivals import Arrival, find_poll_seconds, look
from resources.sources.file.settings import FileSettings
from resources.threads import run_in_background

POLL_LIMIT_SECONDS = 20
"""Dagster gives a sensor's tick a minute."""


def request_sweeps(engine: Engine, partitions: Iterable[Partition], at: datetime) -> None:
    with engine.begin() as connection:
        ids = [register_partition(connection, partition) for partition in sorted(partitions, key=str)]
        connection.execute(query("demand/request"), {"partition_ids": ids, "requested_at": at})


def note_look(source: Source, locks: Sequence[PartitionLock]) -> None:
    """A sweep calls this just before it fetches a file, with the lock of each kind that it reads it for."""
    arrival = None
    with suppress(SupplierUnavailableError, OSError):  # The fetch tries again, and explains a lasting fault.
        arrival = look(source, locks[0].partition)
    with locks[0].transaction() as connection:
        values = {"partition_ids": [lock.partition_id for lock in locks], "arrival": arrival and arrival.state}
        connection.execute(query("demand/note_look"), values)


def list_watched(config: Config) -> dict[Partition, float]:
    """Each with the seconds between two looks. Of a file's two kinds only the first, whose run sweeps both."""
    return {
        partition: seconds
        for partition in config.partitions
        if partition == config.list_twins(partition)[0]
        and (seconds := find_poll_seconds(config.sources[partition.source], partition.kind)) is not None
    }


def poll_files(engine: Engine, config: Config, partitions: Iterable[Partition]) -> dict[Partition, Arrival | None]:
    """Look for the files of those whose turn it is, and note what is new. Returns what each look found."""
    watched, now = list_watched(config), datetime.now(UTC)
    statuses, rejected = read_statuses(engine, config), find_rejected(engine, config)
    chosen = {
        status.partition: status
        for status in (statuses[partition] for partition in partitions if partition in watched)
        if not (status.is_paused or str(status.partition) in rejected)
        and not (status.polled_at and 0 <= (now - status.polled_at).total_seconds() < watched[status.partition])
    }
    looks = {p: run_in_background(partial(look, config.sources[p.source], p)) for p in chosen}
    wait(looks.values(), POLL_LIMIT_SECONDS)
    failing, found = {failure.subject for failure in read_failures(engine)}, {}
    for partition, future in looks.items():
        source, status, is_remote = config.sources[partition.source], chosen[partition], bool(watched[partition])
        state = status.arrival
        if error := _find_error(future):
            _note_failed_poll(engine, source, partition, error)
        else:
            arrival = found[partition] = future.result()
            state = arrival.state if arrival else None
            if is_remote or name_poll(partition) in failing:
                account = Account.at_supplier(source, partition.credential) if is_remote else None
                clear_failures(engine, name_poll(partition), account)
        if is_remote or any(statuses[twin].arrival != state for twin in config.list_twins(partition)):
            with engine.begin() as connection:
                ids = [register_partition(connection, twin) for twin in config.list_twins(partition)]
                values = {"partition_ids": ids, "arrival": state, "unread_since": status.due_times.get(Reason.ARRIVAL)}
                connection.execute(query("demand/note_poll"), values)
                if status.polled_at is None and (first := found.get(partition)):
                    connection.execute(query("demand/credit_earlier_sweep"), values | {"changed_at": first.at})
    return found


def keep_whole(config: Config, arrivals: Mapping[Partition, Arrival | None]) -> list[Partition]:
    """Without those whose local files have not stood still for `settle_seconds`, or are open for writing."""
    settled: dict[Partition, tuple[Path, ...]] = {}
    for partition, arrival in arrivals.items():
        settings = config.sources[partition.source].settings if partition.source in config.sources else None
        if not (arrival and arrival.paths and isinstance(settings, FileSettings)):
            settled[partition] = ()
        elif time.time() - arrival.at.timestamp() >= settings.settle_seconds:
            settled[partition] = arrival.paths
    closed = set(keep_closed([path for paths in settled.values() for path in paths]))
    return [partition for partition, paths in settled.items() if closed.issuperset(paths)]


def _find_error(future: Future[Arrival | None]) -> Exception | None:
    try:
        future.result(timeout=0)
    except Exception as error:
        return error if future.done() else SupplierUnavailableError(f"There was no answer in {POLL_LIMIT_SECONDS} s.")
    return None


def _note_failed_poll(engine: Engine, source: Source, partition: Partition, error: Exception) -> None:
    try:
        credential = source.get_credential(partition.credential)
        message = make_safe(credential, explain_error(error, credential.secrets))
    except ConfigError as unset:
        message = str(unset)
    if is_rejection(error):
        seal = Account.at_supplier(source, partition.credential).make_seal()
        note_failure(engine, str(partition), "rejection", message, None, seal=seal)
    else:
        note_failure(engine, name_poll(partition), "error", message, None)
