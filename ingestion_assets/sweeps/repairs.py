"""What an operator can do to a source between runs: reset, replay, approve and reject."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import Engine

from ingestion_assets.sweeps.records import read_records, sort_rows
from ingestion_assets.sweeps.storage.audit import Audit
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, ENTITY_BY_ROW_TYPE, STOCK, Entity
from ingestion_assets.sweeps.storage.ledger import Ledger, add_counts
from ingestion_assets.sweeps.storage.publisher import Batch
from ingestion_assets.sweeps.storage.quarantine import Quarantine, name_row
from ingestion_assets.sweeps.storage.stage import SeenRows, land_rows
from ingestion_assets.sweeps.summary import Hold, make_safe
from resources.connectors import open_connector
from resources.cursors.store import CursorStore, PartitionLock
from resources.database.budget import HostBudget
from resources.database.queries import query
from resources.errors import ConfigError, SweepError
from resources.formats.json import DECODER
from resources.settings.common import suggest
from resources.settings.source import Partition, Source
from resources.sources.connector import Connector
from resources.sources.rows import Row
from resources.text import format_count

Repair = Callable[[Source, Partition, Engine, str], str]

_RECORDS_AT_A_TIME = 500


def choose_partitions(source: Source, kind: str | None, credential: str | None) -> list[Partition]:
    """With no kind, or no credential, all of them."""
    if not (kinds := [each for each in source.kinds if kind is None or each == kind.lower()]):
        raise ConfigError(f"{source.name} has no `{kind}` block. {suggest(str(kind), source.kinds)}")
    return [partition for each in kinds for partition in source.list_partitions(each, credential)]


def add_twins(source: Source, partitions: Sequence[Partition]) -> list[Partition]:
    """In the order in which sweeps lock them."""
    return sorted({twin for partition in partitions for twin in source.list_twins(partition)}, key=str)


def repair_each(
    repair: Repair,
    source: Source,
    kind: str | None,
    credential: str | None,
    engine: Engine,
    holder: str,
    say: Callable[[str], None],
) -> None:
    """A partition that is busy does not keep the others from being repaired. It is reported at the end."""
    refusals = []
    # A reset discards work, so with no kind it takes the first alone.
    for partition in choose_partitions(
        source, kind or (source.kinds[0] if repair is reset_sweep else None), credential
    ):
        try:
            say(repair(source, partition, engine, holder))
        except SweepError as error:
            refusals.append(str(error))
    if refusals:
        raise SweepError(" ".join(refusals))


def reset_sweep(source: Source, partition: Partition, engine: Engine, holder: str) -> str:
    """Drop an unfinished sweep's cursor, so that the next run starts a full sweep, even of a refused file."""
    cursors = CursorStore(engine)
    with cursors.lock_all(source.list_twins(partition), holder) as locks, locks[0].transaction():
        HostBudget(engine, source.settings.host, source.rate_rps).end_cool_down()
        values = {"partition_ids": [lock.partition_id for lock in locks]}
        has_refused = locks[0].connection.execute(query("sweeps/forget_refusals"), values).rowcount
        has_given_up = [lock for lock in locks if Ledger(cursors, lock).give_up_unfinished("An operator reset it.")]
        if not (has_given_up or has_refused):
            return f"{partition} has no unfinished sweep."
    return f"{partition} will start again from page 1."


def approve_changes(
    source: Source,
    partitions: Sequence[Partition],
    engine: Engine,
    holder: str,
    number: int | None = None,
    *,
    only_absences: bool = False,
) -> str:
    """Publish what the audit has held. With the hold's number, it refuses a hold that has grown since."""
    with _open_holds(source, partitions, engine, holder, number) as holds:
        if not holds:
            return f"{source.name} has nothing held."
        if only_absences and any(finding.sort != "absence" for _, hold in holds for finding in hold.findings):
            raise SweepError(f"{source.name} holds more than missing rows. Nothing was changed. Use `approve_changes`.")
        batch, effects = Batch(holds[0][0].connection), []
        for lock, hold in holds:
            if source.settings.connector == "file":  # It would take the approved rows for its own, and never miss them.
                Ledger(CursorStore(engine), lock).give_up_unfinished("An earlier version was approved meanwhile.")
            batch.take_staged(lock, None, is_held=True)
            effects += [f"{lock.partition}: {effect.describe()}." for effect in batch.summarize(lock)]
            add_counts(batch.connection, hold.sweep_id, batch.write(lock, None))
            end_hold(lock, "approved")
        batch.tell_feed()
    return "\n".join([f"Published {_count_changes(holds)} of {source.name}.", *effects])


def reject_changes(
    source: Source, partitions: Sequence[Partition], engine: Engine, holder: str, number: int | None = None
) -> str:
    """Drop what the audit has held. The published values stay, unconfirmed."""
    is_file = source.settings.connector == "file"
    with _open_holds(source, partitions, engine, holder, number) as holds:
        for lock, hold in holds:
            end_hold(lock, "rejected")
            if is_file:
                values = {"partition_id": lock.partition_id, "sweep_id": hold.sweep_id}
                lock.connection.execute(query("sweeps/drop_quarantine"), values)
    if not holds:
        return f"{source.name} has nothing held."
    outlook = (
        "That version of the file is not taken again until it or its mapping changes."
        if is_file
        else "If the supplier sends them again, they are held again."
    )
    return f"Dropped {_count_changes(holds)} of {source.name}. The old values stay, unconfirmed. {outlook}"


@contextmanager
def _open_holds(
    source: Source, partitions: Sequence[Partition], engine: Engine, holder: str, number: int | None
) -> Iterator[list[tuple[PartitionLock, Hold]]]:
    """Only those that have a hold are locked, so that a long sweep of another does not stand in the way."""
    with engine.connect() as connection:
        held = {Partition(*row) for row in connection.execute(query("audit/list_held_partitions"))}
    if not (chosen := [partition for partition in add_twins(source, partitions) if partition in held]):
        yield []
        return
    with CursorStore(engine).lock_all(chosen, holder) as locks, locks[0].transaction():
        holds = [(lock, hold) for lock in locks if (hold := read_hold(lock))]
        newest = max((hold.number for _, hold in holds), default=0)
        if number is not None and newest > number:
            findings = " ".join(finding.describe() for _, hold in holds for finding in hold.findings)
            raise SweepError(
                f"The hold of {source.name} has grown since it was number {number}, so nothing was changed. "
                f"It is number {newest} now. {findings} Look in the view ingest.held_changes, and give that number."
            )
        yield holds


def read_hold(lock: PartitionLock) -> Hold | None:
    hold = lock.connection.scalar(query("audit/get_hold"), {"partition_id": lock.partition_id})
    return msgspec.convert(hold, Hold) if hold else None


def end_hold(lock: PartitionLock, verdict: str | None) -> None:
    lock.connection.execute(query("audit/unhold"), {"partition_id": lock.partition_id})
    lock.connection.execute(query("audit/end_hold"), {"partition_id": lock.partition_id, "verdict": verdict})


def _count_changes(holds: list[tuple[PartitionLock, Hold]]) -> str:
    return format_count(sum(hold.rows for _, hold in holds), "held change")


def replay_quarantine(source: Source, partition: Partition, engine: Engine, holder: str) -> str:
    """Store the quarantined records that today's mapping can read. No newer value is overwritten."""
    cursors = CursorStore(engine)
    with (
        open_connector(source, partition, engine) as connector,
        cursors.lock(partition, holder) as lock,
        lock.transaction() as connection,
    ):
        if cursors.get(partition):
            raise SweepError(f"{partition} has an unfinished sweep. Nothing was changed. Let it finish, or reset it.")
        if read_hold(lock):
            raise SweepError(f"{partition} has held changes. Nothing was changed. Approve or reject them first.")
        replay = _Replay(connector, lock, Batch(connection))
        statement = query("stage/list_replayable").execution_options(yield_per=_RECORDS_AT_A_TIME)
        for rows in connection.execute(statement, {"partition_id": lock.partition_id}).partitions(_RECORDS_AT_A_TIME):
            for _, alike in groupby(rows, lambda row: (row.listing, row.precedence > 0)):
                replay.land(list(alike))
        held = replay.publish(Ledger(cursors, lock)) if replay.counts["released"] else ""
    released, bad, waiting = (replay.counts[name] for name in ("released", "bad", "waiting"))
    rest = f" {waiting:,} cannot be replayed safely, and wait for the next full sweep." if waiting else ""
    return f"{partition}: {released:,} records left quarantine, and {bad:,} are still bad.{rest}{held}"


class _Replay:
    """Takes the records newest first, so the first to give a row has the last word on it."""

    def __init__(self, connector: Connector, lock: PartitionLock, batch: Batch) -> None:
        self.counts: Counter[str] = Counter()
        self._connector = connector
        self._lock = lock
        self._batch = batch
        self._quarantine = Quarantine(lock)
        self._unread_in_sweep: dict[str | None, int] = {}
        """For each SKU with a record that stays in quarantine, that record's sweep."""
        self._replaced: dict[str | None, set[str]] = defaultdict(set)
        """For each SKU, the entities of which a replayed record held all its rows."""
        self._withdrawn: dict[Entity, list[int]] = defaultdict(list)

    def land(self, entries: list[Any]) -> None:
        """All are of one listing, and all or none from a feed."""
        listing, is_from_feed = entries[0].listing, entries[0].precedence > 0
        rules = self._connector.get_mapper(listing).rules
        whole = tuple(ENTITY_BY_ROW_TYPE[row_type] for row_type in rules.whole) if is_from_feed else ()
        records = [DECODER.decode(entry.payload) for entry in entries]
        reading = read_records(self._connector, records, listing, adds_lots=rules.adds_up_stock)
        stored = self._list_stored(reading.skus)
        mended, rows_by_record = [], []
        for place, (entry, sku) in enumerate(zip(entries, reading.skus, strict=True)):
            # A newer record that cannot be read may be about the same rows.
            unread_in_sweep = self._unread_in_sweep.get(sku)
            may_be_outdated = unread_in_sweep is not None and (is_from_feed or entry.sweep_id < unread_in_sweep)
            is_one_of_many_lots = rules.adds_up_stock and STOCK not in whole
            if place in reading.bad or may_be_outdated or is_one_of_many_lots or not entry.is_replayable:
                self.counts["bad" if place in reading.bad else "waiting"] += 1
                if entry.sku or sku:
                    self._unread_in_sweep.setdefault(entry.sku or sku, entry.sweep_id)
                continue
            mended.append(place)
            rows_by_record.append(self._choose_rows(entry, sku, reading.rows[place], stored[sku], whole))
        places = self.counts["released"] + 1 + np.arange(len(mended))
        for rows in sort_rows(rows_by_record):
            land_rows(self._lock, rows, places, page=0, listing=0, last_wins=False, is_a_share=False)
        self._quarantine.note_given(reading, whole, mended)
        self._quarantine.release([entries[place].digest for place in mended])
        self.counts["released"] += len(mended)

    def publish(self, ledger: Ledger) -> str:
        """It is audited like a sweep. Returns a sentence on what is held, if anything is."""
        lock, batch = self._lock, self._batch
        batch.take_landed(lock, 0, None, SeenRows())
        for entity, ids in self._withdrawn.items():
            batch.withdraw(lock, entity, ids, "withdrawn")
        audit = Audit(batch.connection, lock, self._connector.source, None)
        findings = audit.examine(partial(make_safe, self._connector.credential))
        audit.hold(ledger.get().sweep_id, findings)
        batch.write(lock, None)
        batch.tell_feed()
        return "".join(f" Held: {finding.describe()}" for finding in findings)

    def _list_stored(self, skus: list[str | None]) -> dict[str | None, list[tuple[Entity, Any]]]:
        stored: dict[str | None, list[tuple[Entity, Any]]] = defaultdict(list)
        for entity in ENTITIES_BY_KIND[self._lock.partition.kind]:
            for row in self._batch.list_rows(self._lock, entity, set(filter(None, skus))):
                stored[row.sku].append((entity, row))
        return stored

    def _choose_rows(
        self, entry: Any, sku: str | None, rows: list[Row], stored: list[tuple[Entity, Any]], whole: tuple[Entity, ...]
    ) -> list[Row]:
        """Those that the supplier has not given, withdrawn or confirmed since."""
        outdated = {*entry.outdated, *self._replaced[sku]}
        for entity, row in stored:
            is_in_doubt = row.last_confirmed_at or (entry.given_up_since and row.changed_at < entry.given_up_since)
            if not is_in_doubt:
                outdated.add(entity.name_row(row.sku, row.part, row.min_quantity))
            elif entity in whole and entity.name not in outdated:
                self._withdrawn[entity].append(row.id)
        self._replaced[sku].update(map(attrgetter("name"), whole))
        return [row for row in rows if outdated.isdisjoint((ENTITY_BY_ROW_TYPE[type(row)].name, name_row(row)))]
